"""Runs the hooks that match an occasion: in the box, in their declared order, and on the record."""

import asyncio
import posixpath
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from time import perf_counter

from msgspec import Struct
from msgspec.structs import replace

from lcode_box.box.commands import Command, Finished, Place, Runner
from lcode_box.errors import BoxLost, LcodeBoxError, ToolError
from lcode_box.hooks.events import AfterTool, BeforeTool, Call, Occasion, Outcome, PromptSubmit, ToolOccasion
from lcode_box.hooks.faults import fault
from lcode_box.hooks.hook import MATCH_SECONDS, Asked, Hook, Json, Launch, NoVerdict, Scene
from lcode_box.hooks.needs import unmet
from lcode_box.hooks.transcript import Transcript
from lcode_box.policy.judge import Policy
from lcode_box.policy.modes import Mode
from lcode_box.store.audit import Audit
from lcode_box.store.workspace import relative

GRACE = 3.0
"""Seconds that background hooks get when the session ends."""
OUTPUT = 30_000
_STARTING_PROGRAMS = ("bash", "glob", "grep")


class Run(Struct):
    """One hook's run, as far as it got."""

    hook: Hook
    stdin: bytes = b""
    place: Place | None = None
    finished: Finished | None = None
    fault: str | None = None
    outcome: Outcome | None = None


class Hooks:
    def __init__(
        self,
        hooks: Sequence[Hook],
        runner: Runner,
        audit: Audit,
        *,
        root: str,
        session: str,
        mode: Callable[[], Mode],
        policy: Policy,
        tell: Callable[[str], None],
    ) -> None:
        self._hooks = hooks
        self._runner = runner
        self._audit = audit
        self._root = root
        self._session = session
        self._mode = mode
        self._policy = policy
        self._tell = tell
        self._by_occasion: dict[type[Occasion], list[Hook]] = defaultdict(list)
        for hook in hooks:
            self._by_occasion[hook.occasion].append(hook)
        self._background: set[asyncio.Task[None]] = set()
        self._context: list[str] = []
        self._transcript = Transcript(session)
        self._env_files: set[str] = set()
        self.watch: Callable[[Run], None] = lambda run: None
        """Called with each run that has ended."""
        if files := {path: content for hook in hooks for path, content in hook.files.items()}:
            runner.provide(files)

    async def fire(self, occasion: Occasion) -> Outcome:
        """Each hook sees what the one before it rewrote. A block ends the chain."""
        total = Outcome()
        hooks = self._by_occasion[type(occasion)]
        for position, hook in enumerate(hooks, 1):
            if not self._applies(hook, occasion):
                continue
            if hook.background:
                task = asyncio.create_task(self._run_behind(hook, occasion))
                self._background.add(task)
                task.add_done_callback(self._background.discard)
                await asyncio.sleep(0)  # Lets it get on the record, in its place in the order.
                continue
            self._runner.expect(partial(self._foresee, occasion, hooks[position:], during_tool=False))
            outcome = await self._run(hook, occasion)
            total.add(outcome)
            if total.decision == "deny" or total.halt is not None:
                break
            if outcome.arguments is not None and isinstance(occasion, ToolOccasion):
                occasion = replace(occasion, call=_rewritten(occasion.call, outcome.arguments))
            if outcome.prompt is not None:
                occasion = PromptSubmit(outcome.prompt)
        if isinstance(occasion, BeforeTool) and occasion.call.tool in _STARTING_PROGRAMS:
            self._runner.expect(partial(self._foresee, occasion, [], during_tool=True))
        return total

    def note(self, role: str, text: str, calls: Sequence[Asked] = ()) -> None:
        """Keep a message for the hooks that read the conversation."""
        if self._hooks:
            self._transcript.note(role, text, calls)

    def take_context(self) -> list[str]:
        """What background hooks have had to say to the model since the last call."""
        context, self._context = self._context, []
        return context

    async def check(self) -> list[str]:
        """What the hooks need and the box lacks. It costs one command, and none without hooks."""
        return await unmet(self._hooks, self._runner, self._root)

    async def aclose(self, grace: float | None = GRACE) -> None:
        """Wait a little for the background hooks, then cancel them."""
        if self._background:
            try:
                await asyncio.wait(self._background, timeout=grace)
            finally:
                for task in self._background:
                    task.cancel()
                await asyncio.gather(*self._background, return_exceptions=True)

    def _applies(self, hook: Hook, occasion: Occasion) -> bool:
        if not hook.format.fires(hook, occasion):
            return False
        if not isinstance(occasion, ToolOccasion):
            return True
        call = occasion.call
        if hook.paths:
            rel = relative(self._root, call.path)
            if rel is None or not hook.paths.covers(rel, is_dir=call.tool in ("list_dir", "glob", "grep")):
                return False
        if not (condition := hook.condition):
            return True
        return call.tool in condition.tools or (
            call.action is not None
            and any(self._policy.matches(rule, call.action, call.cwd) for rule in condition.rules)
        )

    def _foresee(self, occasion: Occasion, rest: Sequence[Hook], during_tool: bool) -> Command | None:
        """The next process, if that is a hook's. The next call is taken to be like this one."""
        turns = [(hook, occasion) for hook in rest]
        if isinstance(occasion, ToolOccasion):
            before, after = BeforeTool(occasion.call), AfterTool(occasion.call, "", True)
            later: list[Occasion] = [before, after] if isinstance(occasion, AfterTool) else [after, before]
            if occasion.call.tool in _STARTING_PROGRAMS and not during_tool:
                del later[later.index(after) :]
            turns += [(hook, each) for each in later for hook in self._by_occasion[type(each)]]
        for hook, each in turns:
            if self._applies(hook, each):
                with suppress(NoVerdict):
                    return self._command(hook, self._launch(hook, each))
        return None

    def _launch(self, hook: Hook, occasion: Occasion) -> Launch:
        if hook.stalled:
            raise NoVerdict(f"its matcher took over {MATCH_SECONDS:g} s. Write one without nested repeats")
        return hook.format.launch(hook, occasion, Scene(self._root, self._session, self._mode()))

    async def _run_behind(self, hook: Hook, occasion: Occasion) -> None:
        try:
            outcome = await self._run(hook, occasion)
        except LcodeBoxError as error:
            outcome = Outcome(messages=[f"The {hook.name} did not run. {error}"])
        self._context += outcome.context
        for message in outcome.messages:
            self._tell(message)

    async def _run(self, hook: Hook, occasion: Occasion) -> Outcome:
        run, began = Run(hook), perf_counter()
        entry = self._audit.begin("hook", **self._fields(run, occasion))

        def started(place: Place) -> None:
            run.place = place
            entry.record.update(self._fields(run, occasion))
            self._audit.write(entry.record)

        try:
            launch = self._launch(hook, occasion)
            run.stdin = launch.stdin
            with suppress(ToolError):  # A command that spoils these files must not stop the hook itself.
                await self._prepare(launch)
            run.finished = await self._runner.run(self._command(hook, launch), on_start=started)
            if reason := fault(hook, run.finished):
                raise NoVerdict(reason)
            run.outcome = hook.format.read(hook, occasion, run.finished)
            _sign(hook, run.outcome)
        except (NoVerdict, BoxLost, ToolError) as error:
            run.fault = str(error).removesuffix(".")
            run.outcome = _broken(hook, occasion, run.fault)
        except asyncio.CancelledError:
            run.fault = "it was cancelled"
            raise
        finally:
            duration = run.finished.duration_ms if run.finished else (perf_counter() - began) * 1000
            entry.finish(**self._fields(run, occasion) | {"duration_ms": round(duration, 1)})
            self.watch(run)
        return run.outcome

    async def _prepare(self, launch: Launch) -> None:
        if launch.transcript:
            await self._transcript.flush(self._runner, launch.transcript)
        if launch.env_file and launch.env_file not in self._env_files:
            await self._runner.append(launch.env_file, b"# Sourced before each command.\n")
            self._runner.source_before_commands(launch.env_file)
            self._env_files.add(launch.env_file)

    def _command(self, hook: Hook, launch: Launch) -> Command:
        return Command(
            launch.argv,
            self._root,
            hook.timeout,
            role="guard" if hook.guard else "hook",
            env=launch.env,
            stdin=launch.stdin,
            # A rewrite hands the whole input back, and escaping can triple it.
            limit=OUTPUT + (3 * len(launch.stdin) if hook.format.rewrites else 0),
            background=hook.background,
            label=hook.name,
        )

    def _fields(self, run: Run, occasion: Occasion) -> Json:
        hook, finished, outcome = run.hook, run.finished, run.outcome
        return {
            "event": hook.event,
            "command": hook.command,
            "args": list(hook.args or ()),
            "source": hook.source,
            "format": hook.format.name,
            "tool": occasion.call.tool if isinstance(occasion, ToolOccasion) else None,
            "async": hook.background,
            "exit_code": finished.exit_code if finished else None,
            "stdout": finished.stdout if finished else "",
            "stderr": finished.stderr if finished else "",
            "timed_out": bool(finished and finished.timed_out),
            "duration_ms": None,
            "decision": outcome.decision if outcome else None,
            "reason": outcome.reason if outcome else "",
            "fault": run.fault,
            "environment": "docker",
            "container": run.place.container if run.place else None,
            "image": run.place.image if run.place else None,
            "cwd": self._root,
        }


def _sign(hook: Hook, outcome: Outcome) -> None:
    """Whoever is stopped without a reason must at least learn by what."""
    if outcome.decision in ("deny", "ask") and not outcome.reason:
        outcome.reason = f"The {hook.name} gave no reason."


def _broken(hook: Hook, occasion: Occasion, why: str) -> Outcome:
    if hook.guard:
        reason = f"The {hook.name} is broken and gave no verdict: {why}. `lcode-box hooks test` tries it."
        return Outcome("ask", reason, messages=[] if isinstance(occasion, BeforeTool) else [reason])
    return hook.format.failed(hook, occasion, f"The {hook.name} is broken: {why}.")


def _rewritten(call: Call, arguments: Json) -> Call:
    """The call as later filters and hooks see it. Its links are resolved when it is judged again."""
    path, action = call.path, call.action
    if isinstance(given := arguments.get("path"), str) and given not in (call.arguments.get("path"), path):
        path = posixpath.normpath(posixpath.join(call.cwd, given))
    if action and action.kind in ("edit", "read") and path != call.path:
        action = replace(action, target=path)
    if action and action.kind == "bash":
        action = replace(action, target=str(arguments.get("command", "")))
    return replace(call, arguments=arguments, path=path, action=action)
