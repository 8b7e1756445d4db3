"""A `Model` served by /v1/chat/completions, as in llama.cpp, vLLM and LM Studio.

The server decides how large the context is, so the user's `context` can only lower it.
"""

from collections.abc import Callable, Sequence

from lcode_box.models.catalogue import DEFAULT_CONTEXT
from lcode_box.models.chat import Delta, Message, Reply, ToolSchema
from lcode_box.models.draft import Draft, count
from lcode_box.models.failures import ContextOverflow, Unusable
from lcode_box.models.ollama import retrying
from lcode_box.models.openai_listed import choose
from lcode_box.models.openai_server import OpenAIServer
from lcode_box.models.openai_wire import Assembly, wire
from lcode_box.models.prompt import PromptEncoder


class OpenAI:
    """`name` and `context` are final once `prepare` has returned."""

    def __init__(self, base_url: str, name: str | None, context: int | None, *, api_key: str | None) -> None:
        self.name = name or ""
        self.context = context or DEFAULT_CONTEXT
        self._server = OpenAIServer(base_url, api_key)
        self.url = self._server.url + self._server.api
        self.limit = context
        """The context size, unless it is only a guess."""
        self._encoder = PromptEncoder(wire)
        self._prepared = False

    async def prepare(self) -> None:
        if not self._prepared:
            self.name, served = await choose(self._server, self.name)
            self.limit = min(filter(None, (self.limit, served)), default=None)
            self.context = self.limit or self.context
            self._prepared = True

    async def chat(
        self, messages: Sequence[Message], tools: Sequence[ToolSchema], on_delta: Callable[[Delta], None]
    ) -> Reply:
        await self.prepare()
        settings = {"model": self.name, "stream": True, "stream_options": {"include_usage": True}}
        prompt = self._encoder.encode(settings, messages, tools)
        if self.limit and prompt.least_tokens > self.limit:
            raise self._overflow()
        return await retrying(lambda: self._attempt(prompt.body, tools, on_delta), on_delta)

    async def aclose(self) -> None:
        await self._server.aclose()

    async def _attempt(self, body: bytes, tools: Sequence[ToolSchema], on_delta: Callable[[Delta], None]) -> Reply:
        draft = Draft(self.url, on_delta)
        try:
            last = await self._server.complete(body, Assembly(draft))
        except Unusable as error:
            return draft.rejected(error)
        except ContextOverflow:
            raise self._overflow() from None
        if self.limit and count(last, "prompt_eval_count") >= self.limit:
            raise self._overflow()
        return draft.reply(last, tools)

    def _overflow(self) -> ContextOverflow:
        size = f" of {self.limit:,} tokens" if self.limit else ""
        return ContextOverflow(
            f"The conversation does not fit in the context{size}. Start the server with a larger one (and raise "
            "--context, if you set it), or start a new session with a smaller task."
        )
