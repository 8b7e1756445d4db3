"""A `Model` served by Ollama's native API.

Every request of a session carries the same settings, since a change makes Ollama load the model again.
Ollama is told never to drop part of the conversation: what does not fit is a `ContextOverflow`.
"""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from lcode_box.errors import ModelError
from lcode_box.models.address import parse_host
from lcode_box.models.catalogue import DEFAULT_CONTEXT
from lcode_box.models.chat import Delta, Message, Reply, ToolSchema
from lcode_box.models.draft import Draft, count
from lcode_box.models.failures import ContextOverflow, Transient, Unusable
from lcode_box.models.installed import Installed, choose, placements, tagged
from lcode_box.models.prompt import Prompt, PromptEncoder
from lcode_box.models.server import Server

RETRY_PAUSES = (0.1, 0.5, 2.0)
PRELOAD_PAUSE = 0.15
"""Time for the chat of `-p` to come first. Even a loaded model takes Ollama a tenth of a second to preload."""
_HONOURS_TRUNCATE = [0, 12, 6]


async def retrying(attempt: Callable[[], Awaitable[Reply]], on_delta: Callable[[Delta], None]) -> Reply:
    for pause in RETRY_PAUSES:
        try:
            return await attempt()
        except Transient as error:
            on_delta(Delta("retry", str(error)))
            await asyncio.sleep(pause)
    return await attempt()


class Ollama:
    """`name` and `context` are final once `prepare` has returned."""

    def __init__(
        self,
        host: str | None,
        name: str | None,
        context: int | None,
        *,
        think: bool | None = None,
        keep_alive: str | int | None = None,
        fit_context: Callable[[str], Awaitable[int]] | None = None,
        after_load: Callable[["Ollama"], Awaitable[None]] | None = None,
    ) -> None:
        """`fit_context` picks the context for a model's name. `after_load` runs in the background."""
        self._fit_context = fit_context
        self._after_load = after_load
        self.name = name or ""
        self.context = context or DEFAULT_CONTEXT
        self._think = think
        # Ollama takes a number of seconds, but refuses the same number in a string.
        numeric = isinstance(keep_alive, str) and re.fullmatch(r"-?[0-9]+", keep_alive)
        self._keep_alive = int(numeric[0]) if numeric else keep_alive
        self._server = Server(parse_host(host))
        self._encoder = PromptEncoder()
        self._model: Installed | None = None
        self._preload: asyncio.Task[None] | None = None
        self._chatting = False
        self._last_count = 0

    async def prepare(self) -> None:
        if self._model is None:
            self._model = await choose(self._server, self.name)
            self.name = self._model.name
            if self._fit_context:
                self.context = await self._fit_context(self.name)
            # Ollama applies the same cap, without saying so.
            self.context = min(self.context, self._model.trained_context or self.context)
            self._preload = asyncio.create_task(self._load())

    async def chat(
        self, messages: Sequence[Message], tools: Sequence[ToolSchema], on_delta: Callable[[Delta], None]
    ) -> Reply:
        await self.prepare()
        self._chatting = True
        prompt = self._encoder.encode(self._settings(), messages, tools)
        if prompt.least_tokens > self.context:
            raise self._overflow()
        return await retrying(lambda: self._attempt(prompt, tools, on_delta), on_delta)

    async def placement(self) -> str | None:
        """Where the model sits: "GPU", "CPU" or a share such as "60% GPU". `None` unless it is loaded."""
        with suppress(ModelError):
            return (await placements(self._server)).get(tagged(self.name))
        return None

    async def aclose(self) -> None:
        if self._preload:
            self._preload.cancel()
            await asyncio.wait([self._preload])
        await self._server.aclose()

    def _settings(self) -> dict[str, Any]:
        settings = {
            "model": self.name,
            "options": {"num_ctx": self.context},
            "truncate": False,
            "shift": False,
            "think": self._think if self._model and self._model.thinking else None,
            "keep_alive": self._keep_alive,
        }
        return {key: value for key, value in settings.items() if value is not None}

    async def _load(self) -> None:
        await asyncio.sleep(PRELOAD_PAUSE)
        # A chat that came first loads the model itself. One that comes later leaves this request running,
        # so that the load is not abandoned, and reports whatever goes wrong with it.
        if not self._chatting:
            body = json.dumps(self._settings() | {"messages": []}).encode()
            with suppress(ModelError):
                await self._server.stream("/api/chat", body, lambda _: None)
        if self._after_load:
            await self._after_load(self)

    async def _attempt(self, prompt: Prompt, tools: Sequence[ToolSchema], on_delta: Callable[[Delta], None]) -> Reply:
        draft = Draft(self._server.url, on_delta)
        try:
            last = await self._server.stream("/api/chat", prompt.body, draft.add)
        except Unusable as error:
            return draft.rejected(error)
        except ContextOverflow:
            raise self._overflow() from None
        counted = count(last, "prompt_eval_count")
        if counted >= self.context or await self._lost_messages(prompt, counted):
            raise self._overflow()
        self._last_count = counted
        return draft.reply(last, tools)

    async def _lost_messages(self, prompt: Prompt, counted: int) -> bool:
        """An old Ollama drops the oldest messages until the rest fits, and then counts too few tokens."""
        expected = max(prompt.least_tokens, self._last_count + 1 if prompt.extends_last else 0)
        could_overflow = len(prompt.body) > 2 * self.context
        if not (could_overflow and 0 < counted < expected):
            return False
        # A template can shrink a prompt too, so a server that would have refused is believed.
        try:
            version = str((await self._server.ask("/api/version")).get("version"))
        except ModelError:
            return False
        return [0, 0, 0] < [int(part) for part in re.findall("[0-9]{1,9}", version)[:3]] < _HONOURS_TRUNCATE

    def _overflow(self) -> ContextOverflow:
        trained = self._model and self._model.trained_context
        if self.context == trained:
            advice = f"That is all that {self.name} has: pick another model with -m"
        else:
            advice = "Raise --context" + (f" ({self.name} takes up to {trained:,})" if trained else "")
        return ContextOverflow(
            f"The conversation does not fit in the context of {self.context:,} tokens. "
            f"{advice}, or start a new session with a smaller task."
        )
