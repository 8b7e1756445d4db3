"""What the loop and a model server exchange, whichever server it is."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol

from msgspec import Struct


class ToolSchema(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: dict[str, Any]


class Message(Struct, frozen=True):
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    thinking: str = ""
    calls: tuple[ToolCall, ...] = ()
    answers: ToolCall | None = None
    """For a tool message, the call whose result it is."""


class Reply(Struct, frozen=True):
    message: Message
    """The assistant's message, with any calls that it left in its text moved to `calls`."""
    prompt_tokens: int
    output_tokens: int
    fault: str | None = None
    """If the reply is neither an answer nor usable calls: what to tell the model before it tries again."""


class Delta(Struct, frozen=True):
    """A piece of a reply under way. `retry` gives the reason why the pieces so far are void."""

    kind: Literal["text", "thinking", "retry"]
    text: str


class Model(Protocol):
    name: str
    context: int

    async def prepare(self) -> None:
        """Check that the server has the model and that it can call tools, and begin to load it."""

    async def chat(
        self, messages: Sequence[Message], tools: Sequence[ToolSchema], on_delta: Callable[[Delta], None]
    ) -> Reply:
        """One whole reply, or `ModelError`."""

    async def aclose(self) -> None: ...
