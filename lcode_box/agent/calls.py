"""The way of one tool call. Every call takes it, whether the model or the user made it."""

import os
import time
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from lcode_box.agent.events import FrontEnd, Notice
from lcode_box.agent.permissions import Permissions
from lcode_box.agent.subagents import Named
from lcode_box.box.commands import HOME
from lcode_box.errors import BoxLost, ToolError
from lcode_box.hooks.events import AfterTool, BeforeTool, Call, Occasion, Outcome, PermissionRequest
from lcode_box.hooks.runner import Hooks
from lcode_box.models.chat import ToolCall
from lcode_box.policy.modes import Mode
from lcode_box.policy.rules import Action
from lcode_box.policy.verdict import Verdict
from lcode_box.store.audit import Audit
from lcode_box.store.workspace import relative
from lcode_box.tools.catalogue import is_among
from lcode_box.tools.searching import suggesting_paths
from lcode_box.tools.tool import Bench, Result, Target, Tool

_AUDITED_TEXT = 2000


class _Judged(Struct, frozen=True):
    tool: Tool
    call: Call
    target: Target
    verdict: Verdict


class _Refused(ToolError):
    """A rule, a hook or the user said no."""


class Calls:
    def __init__(
        self,
        tools: dict[str, type[Tool]],
        bench: Bench,
        permissions: Permissions,
        hooks: Hooks,
        audit: Audit,
        front: FrontEnd,
    ) -> None:
        self.tools = tools
        self.bench = bench
        self.narrowed: Sequence[str] = ("*",)
        """The tools that the request under way may use. The model's list stays as it is, for its cache's sake."""
        self.halt: str | None = None
        """Set when a hook wants the whole request to end."""
        self._permissions = permissions
        self._hooks = hooks
        self._audit = audit
        self._front = front
        self._context: list[str] = []
        self._read_only = False
        self._who: dict[str, str] = {}

    @property
    def mode(self) -> Mode:
        return Mode.PLAN if self._read_only else self._permissions.mode

    def for_subagent(self, tools: dict[str, type[Tool]], bench: Bench, front: Named, read_only: bool) -> "Calls":
        calls = Calls(tools, bench, self._permissions, self._hooks, self._audit, front)
        calls._read_only, calls._who = read_only, {"agent": front.name}
        return calls

    async def perform(self, request: ToolCall, on_output: Callable[[int, bytes], None] | None = None) -> Result:
        """`on_output` marks a command that the user typed: it is not asked about, and gets no notes for a model."""
        self._permissions.answers.clear()
        try:
            result = await self._way(request, on_output)
        except _Refused as refusal:
            result = Result(str(refusal), ok=False, refused=True)
        except (ToolError, BoxLost) as error:
            result = Result(f"Error: {error}", ok=False)
        added = self.take_context()
        return replace(result, text="\n\n".join([result.text, *added])) if added and not on_output else result

    async def fire(self, occasion: Occasion) -> Outcome:
        """Run the hooks for an occasion, and pass on what they have to say to the user and to the model."""
        outcome = await self._hooks.fire(occasion)
        for message in outcome.messages:
            self._front.show(Notice(message))
        self._context += outcome.context
        if outcome.halt is not None:
            self.halt = outcome.halt or "A hook ended the request."
        return outcome

    def take_context(self) -> list[str]:
        """What hooks and the box have to tell the model."""
        box = self.bench.box
        context = [*box.notes, *self._context, *self._hooks.take_context()]
        box.notes.clear()
        self._context.clear()
        return context

    async def _way(self, request: ToolCall, on_output: Callable[[int, bytes], None] | None) -> Result:
        judged = await self._judge(request, request.arguments, on_output)
        before = Outcome()
        if judged.verdict.effect != "deny":
            judged, before = await self._consult(BeforeTool(judged.call), judged, request)
        verdict = _overlay(judged.verdict, before)
        if verdict.effect == "ask" and on_output and before.decision != "ask":
            verdict = Verdict("allow", "the user typed it")
        if verdict.effect == "ask" and self._front.can_ask:
            judged, asked = await self._consult(PermissionRequest(judged.call), judged, request)
            verdict = _overlay(_overlay(judged.verdict, before), asked)
        diff = await self._approve(judged, verdict)
        result = await self._run(judged)
        result = replace(result, diff=diff) if diff and result.ok else result
        recent = self.bench.box.journal.recent
        own = set(recent)
        recent.clear()
        await self.fire(AfterTool(judged.call, result.text, result.ok))
        if judged.tool.kind == "edit" and result.ok and relative(self.bench.box.root, judged.target.path) in recent:
            self.bench.shown.reformatted(judged.target.path)
        recent |= own
        return result

    async def _judge(
        self, request: ToolCall, arguments: dict[str, Any], on_output: Callable[[int, bytes], None] | None
    ) -> _Judged:
        if request.name not in self.tools:
            offered = (name for name, tool in self.tools.items() if tool.offered)
            raise ToolError(f"There is no tool {request.name!r}. Use one of: {', '.join(offered)}.")
        tool = self.tools[request.name].parse(arguments)
        if inner := tool.stands_for():
            return await self._judge(ToolCall(request.id, *inner), inner[1], on_output)
        if not is_among(tool.name, self.narrowed):
            raise ToolError(f"This request may use only {', '.join(self.narrowed)}.")
        box, cwd, path, spelled = self.bench.box, self.bench.cwd, "", ""
        if tool.kind in ("read", "edit"):
            subject = tool.subject()
            if tool.kind == "edit" and subject.endswith("/"):
                raise ToolError("That is a folder's path. Give a file's: the folders above it are made for it.")
            spelled = os.path.join(cwd, HOME + subject[1:] if subject.partition("/")[0] == "~" else subject)
            path = await box.resolve(spelled)
        action = tool.action(path)
        verdict = Verdict("allow", "it touches nothing")
        if action:
            judge, mode = self._permissions.policy.judge, self.mode
            verdict = judge(action, mode, cwd)
            # A rule against the name holds too, wherever a link of that name leads.
            by_name = judge(Action(action.kind, spelled), mode, cwd) if spelled not in ("", path) else verdict
            if verdict.effect != "deny" and (by_name.effect == "deny" or by_name.binding):
                verdict = by_name
        inside = relative(box.root, path)
        protected = tool.kind == "edit" and inside is not None and box.journal.survey.guards(inside)
        verdict = box.journal.survey.tighten(verdict, tool.kind or "", path)
        call = Call(request.id, tool.name, tool.model_dump(exclude_unset=True), path, action, cwd)
        target = Target(f"{tool.name} {request.id}", path, protected, verdict.effect == "ask", on_output)
        return _Judged(tool, call, target, verdict)

    async def _consult(self, occasion: Occasion, judged: _Judged, request: ToolCall) -> tuple[_Judged, Outcome]:
        outcome = await self.fire(occasion)
        if self.halt or outcome.decision == "deny":
            reason = self.halt or outcome.reason or "It gave no reason."
            self._permissions.record(judged.call.action, Verdict("deny", reason), False, by="hook", call=request.id)
            raise _Refused(f"Blocked by a hook: {reason}")
        arguments = judged.call.arguments if outcome.arguments is None else outcome.arguments
        if outcome.arguments is not None:
            self._context.append(f"A hook changed the call's arguments to {str(arguments)[:_AUDITED_TEXT]}.")
            judged = await self._judge(replace(request, name=judged.tool.name), arguments, judged.target.on_output)
        return judged, outcome

    async def _approve(self, judged: _Judged, verdict: Verdict) -> str:
        """Returns the preview, if anyone wanted one."""
        permissions, call = self._permissions, judged.call
        shown = self._front.can_ask if verdict.effect == "ask" else verdict.effect == "allow" and self._front.detailed
        async with suggesting_paths(self.bench, judged.target):
            detail = await judged.tool.preview(self.bench, judged.target) if shown else ""
        if refusal := await permissions.decide(
            call.action or Action("mcp", call.tool), verdict, detail, self._front, call=call.id, **self._who
        ):
            raise _Refused(refusal)
        # Or the same rule, or the same host, would be asked about again at run time.
        permissions.answers |= dict.fromkeys(filter(None, [judged.verdict.rule, call.action]))
        return detail

    async def _run(self, judged: _Judged) -> Result:
        call, box = judged.call, self.bench.box
        arguments = {
            key: value[:_AUDITED_TEXT] if key != "command" and isinstance(value, str) else value
            for key, value in call.arguments.items()
        }
        await (box.ready() if judged.tool.kind not in ("edit", "bash") else box.prepare())
        entry = self._audit.begin(
            "tool", call=call.id, tool=call.tool, arguments=arguments, cwd=call.cwd, **self._who, **box.place()
        )
        began = time.perf_counter()
        result = Result("Interrupted.", ok=False)
        try:
            async with suggesting_paths(self.bench, judged.target):
                result = await judged.tool.run(self.bench, judged.target)
        except ToolError as error:
            result = Result(f"Error: {error}", ok=False)
        except BoxLost as error:
            result = Result(f"Error: {error} The call may have run in part. Check before you repeat it.", ok=False)
        finally:
            milliseconds = round((time.perf_counter() - began) * 1000, 2)
            entry.finish(ok=result.ok, exit_code=result.exit_code, duration_ms=milliseconds)
        return result


def _overlay(verdict: Verdict, outcome: Outcome) -> Verdict:
    """A hook can always make a verdict stricter. It can lift only an ask that the mode alone caused."""
    if outcome.decision == "ask" and verdict.effect != "deny":
        return Verdict("ask", outcome.reason.removesuffix(".") or "a hook asks for it", binding=True)
    if outcome.decision == "allow" and verdict.effect == "ask" and not verdict.binding:
        return Verdict("allow", f"a hook allowed it{f': {outcome.reason}' if outcome.reason else ''}")
    return verdict
