"""Keeps the conversation inside the model's window."""

import json
from contextlib import suppress

from msgspec.structs import asdict

from lcode_box.agent import compaction
from lcode_box.agent.calls import Calls
from lcode_box.agent.conversation import Conversation
from lcode_box.agent.events import FrontEnd, Notice, Progress
from lcode_box.agent.prompt import PLAN_MODE
from lcode_box.hooks.events import PostCompact, PreCompact, SessionStart
from lcode_box.models.chat import Message, Model, Reply
from lcode_box.models.failures import ContextOverflow
from lcode_box.policy.modes import Mode


class Context:
    def __init__(self, conversation: Conversation, calls: Calls, front: FrontEnd) -> None:
        self._conversation = conversation
        self._calls = calls
        self._front = front
        self._counted = (0, 0)
        """How many messages the server has counted, and their tokens."""
        self._floor = 0
        """What was left after the last try, so that a window which stays full is not rewritten at every step."""

    def used(self) -> int:
        """Tokens: the server's count as far as it goes, and an estimate for the rest."""
        messages, tokens = self._counted
        return (tokens or self._of_tools()) + compaction.tokens(self._conversation.messages[messages:])

    def uncounted(self) -> int:
        return self.used() - self._counted[1]

    def count(self, reply: Reply) -> None:
        """Before the reply is added."""
        self._counted = (len(self._conversation.messages), reply.prompt_tokens) if reply.prompt_tokens else (0, 0)

    def is_full(self, model: Model) -> bool:
        return self.used() > max(model.context * compaction.FULL, self._floor + model.context / 20)

    async def compact(self, model: Model, instructions: str | None = None, thorough: bool = False) -> bool:
        """Whether it became shorter. `instructions` are those of a user who asked for it, and may be empty."""
        conversation, before = self._conversation, self.used()
        self._floor = before
        if not any(message.role == "assistant" for message in conversation.messages):
            return False
        trigger = "auto" if instructions is None else "manual"
        outcome = await self._calls.fire(PreCompact(trigger, instructions or ""))
        if outcome.decision == "deny":
            self._front.show(Notice(f"A hook blocked the compaction: {outcome.reason}"))
            return False
        messages, summary = compaction.without_old_output(conversation.messages), ""
        # The server's count corrects the estimate, which may be far off for this text.
        scale = before / (self._of_tools() + compaction.tokens(conversation.messages))
        left = scale * (self._of_tools() + compaction.tokens(messages))
        if thorough or trigger == "manual" or left > model.context * compaction.ROOMY:
            asked = "\n".join(filter(None, [compaction.SUMMARISE, instructions, *outcome.instructions]))
            summary = await self._summary(model, messages, asked)
            tasks = conversation.setting.get("tasks", "")
            standing = [tasks and f"Your task list:\n{tasks}", PLAN_MODE * (self._calls.mode == Mode.PLAN)]
            messages = compaction.summarised(messages, conversation.requests, standing, summary, model.context)
        if compaction.tokens(messages) >= compaction.tokens(conversation.messages):
            return False
        conversation.rewrite(messages)
        self._calls.bench.shown.forget()
        self._counted = (0, 0)
        self._floor = self.used()
        self._front.show(Notice(f"Shortened the conversation from about {before:,} to {self._floor:,} tokens."))
        await self._calls.fire(PostCompact(trigger, summary))
        await self._calls.fire(SessionStart("compact"))
        return True

    async def _summary(self, model: Model, slim: list[Message], asked: str) -> str:
        """Asked as the next turn of the same conversation, which the model has in its cache."""
        self._front.show(Progress("Summarising the conversation"))
        conversation = self._conversation
        for messages in (conversation.messages, slim):
            with suppress(ContextOverflow):
                reply = await model.chat([*messages, Message("user", asked)], conversation.tools, lambda _: None)
                if reply.message.content.strip() and not reply.message.calls:
                    return reply.message.content
                break
        return compaction.calls_so_far(conversation.messages)

    def _of_tools(self) -> int:
        return compaction.tokens([Message("system", json.dumps([asdict(tool) for tool in self._conversation.tools]))])
