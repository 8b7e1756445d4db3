"""The conversation as the body of a chat request."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from lcode_box.models.chat import Message, ToolSchema


class Prompt(Struct, frozen=True):
    body: bytes
    least_tokens: int
    """A lower bound, with room to spare."""
    extends_last: bool


class PromptEncoder:
    """Encodes each message once, so that a request costs what is new in it and never rewords what is old."""

    def __init__(self, wire: Callable[[Message], dict[str, Any]] | None = None) -> None:
        """`wire` gives a message another shape than Ollama's."""
        self._wire = wire or _wire
        self._messages: list[Message] = []
        self._encoded: list[bytes] = []
        self._least: list[int] = []
        self._given: object = None
        self._head = b""

    def encode(self, settings: dict[str, Any], messages: Sequence[Message], tools: Sequence[ToolSchema]) -> Prompt:
        extends_last = list(messages[: len(self._messages)]) == self._messages
        if not extends_last:
            self._messages, self._encoded, self._least = [], [], []
        for message in messages[len(self._messages) :]:
            self._messages.append(message)
            self._encoded.append(_json(self._wire(message)))
            self._least.append(_least_tokens(message))
        if self._given != (given := (settings, list(tools))):
            offered = [{"type": "function", "function": asdict(tool)} for tool in tools]
            self._given, self._head = given, _json(settings | {"tools": offered} if offered else settings)
        body = b'%b,"messages":[%b]}' % (self._head[:-1], b",".join(self._encoded))
        return Prompt(body, sum(self._least), extends_last)


def _json(value: Any) -> bytes:
    # ASCII escapes also carry a lone surrogate, which UTF-8 cannot.
    return json.dumps(value, separators=(",", ":")).encode()


def _wire(message: Message) -> dict[str, Any]:
    wire: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.thinking:
        wire["thinking"] = message.thinking
    if message.calls:
        wire["tool_calls"] = [
            {"id": call.id, "function": {"name": call.name, "arguments": call.arguments}} for call in message.calls
        ]
    if message.answers:
        wire |= {"tool_name": message.answers.name, "tool_call_id": message.answers.id}
    return wire


def _least_tokens(message: Message) -> int:
    """No word takes less than a token. Thinking is left out, since templates drop that of earlier turns."""
    texts = [message.content, *(str(value) for call in message.calls for value in call.arguments.values())]
    return sum(max(len(text.split()), len(text) // 16) for text in texts)
