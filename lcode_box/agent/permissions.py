"""Turns a verdict into a yes or a refusal, asking the user where it says so, and records each decision."""

import asyncio
import shlex
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from lcode_box.agent.events import FrontEnd, Question
from lcode_box.box.deadlines import Deadlines
from lcode_box.policy.judge import Policy
from lcode_box.policy.modes import Mode
from lcode_box.policy.rules import Action, parse_rule
from lcode_box.policy.verdict import Verdict
from lcode_box.store.audit import Audit

_MODE_FLAGS = {"edit": "--auto-edit", "bash": "--yolo", "mcp": "--yolo"}


class Permissions:
    def __init__(
        self,
        policy: Policy,
        mode: Mode,
        front: FrontEnd,
        audit: Audit,
        deadlines: Deadlines,
        save_rule: Callable[[str], None],
    ) -> None:
        self.policy = policy
        self.mode = mode
        self.on_waiting: Callable[[str], Awaitable[object]] | None = None
        self.on_reason: Callable[[str], None] = lambda _: None
        """Gets what the user says with a no."""
        self.answers: dict[object, str | None] = {}
        """For the call under way: each ask rule or host that was asked about, with the refusal if there was one."""
        self._front = front
        self._audit = audit
        self._deadlines = deadlines
        self._save_rule = save_rule
        self._one_at_a_time = asyncio.Lock()

    async def decide(
        self, action: Action, verdict: Verdict, detail: str = "", front: FrontEnd | None = None, **context: Any
    ) -> str | None:
        """The refusal, in words for the model and the user, or `None` for a yes."""
        by, refusal = "rule" if verdict.rule else "mode", None
        if verdict.effect == "deny":
            refusal = f"Denied: {verdict.reason}. Do not try to work around it."
        elif verdict.effect == "ask" and not self._front.can_ask:
            by, refusal = ("nobody", f"Refused, as nobody can be asked: {verdict.reason}. {_mend(action, verdict)}")
        elif verdict.effect == "ask":
            by, refusal = "user", await self._ask(action, verdict, detail, front or self._front)
        self.record(action, verdict, allowed=not refusal, **{"by": by} | context)
        return refusal

    def record(self, action: Action | None, verdict: Verdict, allowed: bool, **context: Any) -> None:
        rule = verdict.rule
        self._audit.record(
            "decision",
            action=action and str(action),
            verdict=verdict.effect,
            decision="allow" if allowed else "deny",
            reason=verdict.reason,
            rule=rule and str(rule),
            source=rule and rule.source,
            **context,
        )

    async def judge_exec(self, programs: Sequence[str], argv: Sequence[str]) -> str | None:
        """For a program that a process in the box is about to start."""
        verdicts = [each for program in {*programs} if (each := self.policy.judge_exec(argv, program))]
        if not verdicts:
            return None
        verdict = max(verdicts, key=lambda each: each.effect == "deny")
        action = Action("bash", shlex.join(argv))
        refusal = await self._decide_in_call(action, verdict, verdict.rule)
        return refusal and f"`{action.target[:200]}` did not run. {refusal}"

    async def judge_connection(self, endpoint: str) -> str | None:
        """For `host:port`, which a process in the box wants to reach."""
        action = Action("web", endpoint)
        return await self._decide_in_call(action, self.policy.judge(action, self.mode, self.policy.root), action)

    async def _decide_in_call(self, action: Action, verdict: Verdict, key: object) -> str | None:
        """One yes or no serves a whole call, however many of its processes ask at once."""
        if verdict.effect != "ask" or not (self._front.can_ask or key in self.answers):
            return await self.decide(action, verdict, during="call")
        async with self._one_at_a_time:
            if action.kind == "web":  # An "always" that was given meanwhile may cover another port of the host.
                verdict = self.policy.judge(action, self.mode, self.policy.root)
            if key in self.answers:
                self.record(action, verdict, allowed=not self.answers[key], during="call", by="earlier answer")
            else:
                self.answers[key] = await self.decide(action, verdict, during="call")
            return self.answers[key]

    async def _ask(self, action: Action, verdict: Verdict, detail: str, front: FrontEnd) -> str | None:
        with self._deadlines.paused():
            if self.on_waiting:
                await self.on_waiting(f"lcode-box needs your approval for {action}")
            answer = await front.ask(Question(str(action), verdict.reason, detail, verdict.suggestions))
        if answer.choice == "no":
            if answer.reason:
                self.on_reason(f"No to {str(action)[:100]}: {answer.reason}")
            return f"The user said no{f': {answer.reason}' if answer.reason else '. Do not try to work around it.'}"
        for text in verdict.suggestions if answer.choice != "once" else ():
            self.policy.add(parse_rule(text, "allow", "your answer", own=True))
            if answer.choice == "project":
                self._save_rule(text)
        return None


def _mend(action: Action, verdict: Verdict) -> str:
    flags = [" ".join(f"--allow {shlex.quote(rule)}" for rule in verdict.suggestions)]
    flags.append("" if verdict.binding else _MODE_FLAGS.get(action.kind, ""))
    if not any(flags):
        return "Only the user's yes in an interactive session allows it."
    # A full stop after a rule would be copied with it.
    return f"The user can allow it with {' or '.join(filter(None, flags))}{'.' if flags[-1] else ''}"
