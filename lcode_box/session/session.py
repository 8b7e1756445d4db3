"""The one place that wires the parts together.

The box takes longest to start, so its parts come first. The others are imported while the engine is at work.
"""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from lcode_box.agent.events import Ending, FrontEnd, HookRan, Notice, Notification, Tail
from lcode_box.agent.permissions import Permissions
from lcode_box.agent.user import User
from lcode_box.box import head_start
from lcode_box.box.box import Box
from lcode_box.box.deadlines import Deadlines
from lcode_box.box.gate.gate import Gate
from lcode_box.box.launch import Limits, is_remote
from lcode_box.box.launcher import ask
from lcode_box.box.starter import BoxSettings, Starter
from lcode_box.config.project import Project
from lcode_box.config.saved import save_rule
from lcode_box.errors import LcodeBoxError, StoreError
from lcode_box.hooks import events as occasions
from lcode_box.policy.modes import Mode
from lcode_box.policy.rules import Action
from lcode_box.session.models import wishes
from lcode_box.store.audit import Audit
from lcode_box.store.git.bridge import Bridge
from lcode_box.store.history import History
from lcode_box.store.journal import Journal
from lcode_box.store.listing import Listing

if TYPE_CHECKING:
    from lcode_box.agent.loop import Agent
    from lcode_box.box.engine import Engine
    from lcode_box.box.recipe import Recipe
    from lcode_box.hooks.runner import Run
    from lcode_box.models.chat import Model
    from lcode_box.models.choice import Wishes
    from lcode_box.tools.tool import Result, Tool

_LEAST_ROOM, _MOST_ROOM = 4_000, 30_000


class Session:
    """Made by `open_session`."""

    def __init__(self, project: Project, front: FrontEnd, stack: AsyncExitStack, audit: Audit | None) -> None:
        self.project = project
        self.stored = stored = project.session
        self.model_name: str | None = None
        self.source = "startup"
        """What a new session tells its hooks that it began with: `startup` or `clear`."""
        self.front = front
        self.user = User(front)
        self.stack = stack
        self._agent: Agent | None = None
        self._resumed = stored.folder.exists()
        self._begun = False
        stored.remote = is_remote(engine := ask("address"))
        if stored.remote and not stored.isolated:
            if self._resumed:
                raise StoreError(f"Session {stored.id} works in this machine's folder. Resume it on a local engine.")
            stored.isolated = True
            self.user.notice("The engine is on another machine, so this session is isolated.")
        config, policy, tree = project.config, project.policy, project.tree

        scratch = stack.enter_context(closing(head_start.scratch_for(stored, tree)))
        self.audit = audit = audit or stack.enter_context(closing(Audit(project.folder, stored.id)))
        audit.record("session", event="start", workspace=tree.root, mode=project.mode, isolated=stored.isolated)
        stack.callback(self._record_end)
        # One core stays free for the model, where the machine has enough.
        limits = Limits(config.memory, config.cpus or max(2, (os.cpu_count() or 1) - 1), config.processes)
        own_image = partial(self._project_image, project.recipe) if project.recipe else None
        self.box_settings = settings = BoxSettings(
            stored.id, engine, project.image, limits, policy.watched_programs, own_image
        )
        self._starter = Starter(settings, tree, scratch, self.user.progress)
        if fresh_copy := stored.isolated and not self._resumed:
            self._make_copy()
        listing = stack.enter_context(closing(Listing(policy, tree, writable=config.writable)))
        self.history = stack.enter_context(closing(History(project.folder)))
        journal = Journal(listing, self.history, audit)
        bridge = stack.enter_context(closing(Bridge(tree.root, tree.location, stored.git, listing.survey.restraints())))
        if fresh_copy:
            listing.catch_up()
            for text in bridge.push():
                self.user.notice(text)
        self.deadlines = Deadlines()
        self.permissions = permissions = Permissions(
            policy, project.mode, front, audit, self.deadlines, partial(save_rule, project.workspace)
        )
        self.box = Box(
            self._starter, scratch, journal, bridge, audit, lambda: permissions.mode != Mode.PLAN, self.user.notice
        )
        stack.push_async_callback(self.box.aclose)
        self.gate = Gate(self.box, policy, permissions.judge_connection, audit, self.user.notice)
        stack.push_async_callback(self.gate.aclose)

    async def launch(self) -> None:
        """Set the box going, and wire the rest meanwhile."""
        self._starting = asyncio.create_task(self.box.ready(early=True))
        self._starting.add_done_callback(lambda task: task.cancelled() or task.exception())
        dispatched = asyncio.create_task(self._starter.dispatched.wait())
        await asyncio.wait([self._starting, dispatched], timeout=0.5, return_when=asyncio.FIRST_COMPLETED)
        dispatched.cancel()

        from lcode_box.agent.calls import Calls
        from lcode_box.box.jobs import Jobs
        from lcode_box.box.runs import Runs
        from lcode_box.hooks.runner import Hooks
        from lcode_box.session.toolbox import optional_tools
        from lcode_box.tools.catalogue import ALWAYS, parse_allowed
        from lcode_box.tools.tool import Bench

        project, permissions, front = self.project, self.permissions, self.front
        self.runs = runs = Runs(
            self.box, self.deadlines, permissions.judge_exec, lambda text: front.show(Notification(text))
        )
        if devcontainer := project.settings.devcontainer:
            runs.project_variables = devcontainer.variables
        for outer, inner in project.options.publish:
            await self.gate.publish(outer, inner)
        self.hooks = hooks = Hooks(
            project.settings.hooks,
            runs,
            self.audit,
            root=self.box.root,
            session=self.stored.id,
            mode=lambda: permissions.mode,
            policy=project.policy,
            tell=self.user.notice,
        )
        self.stack.push_async_callback(hooks.aclose)
        self._checking = asyncio.create_task(self._check_hooks())
        self._checking.add_done_callback(lambda task: task.cancelled() or task.exception())
        self._allowed = parse_allowed(project.options.allowed_tools)
        bench = Bench(self.box, runs, Jobs(self.box, runs, self.audit), str(project.start))
        bench.unsearched = project.policy.asked_to_read
        if front.detailed:
            bench.on_tail = lambda text: front.show(Tail(text))
            hooks.watch = lambda run: front.show(_hook_ran(run))
        self.calls = calls = Calls({}, bench, permissions, hooks, self.audit, front)
        permissions.on_waiting = lambda text: calls.fire(occasions.Notification(text, "permission_prompt"))
        self._add_tools([*ALWAYS, *optional_tools(self)])

    async def start_agent(self) -> "Agent":
        """Get the box and the model ready, side by side."""
        if self._agent is None:
            from lcode_box.agent.conversation import Conversation
            from lcode_box.agent.loop import Agent
            from lcode_box.session.subagents import Subagents

            self.conversation = conversation = self.stack.enter_context(closing(Conversation(self.stored.transcript)))
            self.permissions.on_reason = conversation.remember
            try:
                opening = asyncio.create_task(self._use_model(self._wishes(earlier=conversation.setting)))
                # A download may take an hour, which is no time to learn that the box cannot start.
                self._starting.add_done_callback(lambda box: (box.cancelled() or box.exception()) and opening.cancel())
                model = await opening
                self._add_tools([Subagents(self).tool()])
                for tool in self.calls.tools.values():
                    tool.parameters()  # Worked out while the box starts.
            finally:
                await self._wait_for_box()  # Its error comes first: without a box, no model would help.
            await self.begin()
            if self.project.settings.additions.servers:
                from lcode_box.session.mcp import mcp_tools

                self._add_tools(await mcp_tools(self, model.context))
            agent = Agent(model, conversation, self.calls, self.hooks, self.front, self.project.max_steps)
            await agent.begin()
            self.box.in_background(self.box.prepare_meanwhile())
            self._agent = agent
        return self._agent

    async def begin(self, quietly: bool = False) -> None:
        """Check the hooks in the box, and run those for a session's start. A subagent's box begins `quietly`."""
        if not self._begun:
            self._begun = True
            await self._wait_for_box()
            self.stored.ended = False
            self.stored.save()
            if quietly:
                return await self._set_up_project()
            for problem in await self._checking:
                self.user.notice(problem)
            self.stack.push_async_callback(self._fire_end)
            await self._set_up_project()
            await self.calls.fire(occasions.SessionStart("resume" if self._resumed else self.source))

    async def request(self, text: str) -> Ending:
        """`/NAME ARGUMENTS` stands for a custom command or a skill, if there is one of that name."""
        from lcode_box.session.toolbox import expand

        agent = await self.start_agent()
        self.begin_step(text)
        text, self.calls.narrowed = expand(text, self)
        try:
            return await agent.request(text, planning=self.permissions.mode == Mode.PLAN)
        finally:
            self.calls.narrowed = ("*",)

    async def perform(self, name: str, arguments: dict[str, Any]) -> "Result":
        """Make one call for another agent, which has seen the result of each one before."""
        from lcode_box.models.chat import ToolCall

        await self.begin()
        self.begin_step(f"{name} {next(iter(arguments.values()), '')}")
        self.calls.bench.shown.deliver()
        return await self.calls.perform(ToolCall(f"mcp_{secrets.token_hex(4)}", name, arguments))

    async def another_model(self, name: str) -> "Model":
        return await self._open_model(self._wishes(name))

    async def switch_model(self, name: str) -> None:
        """The conversation goes on with another model. If that cannot be had, with the same."""
        agent = await self.start_agent()
        agent.model = await self._use_model(self._wishes(name))

    async def execute(self, command: str, on_output: Callable[[int, bytes], None]) -> "Result":
        """Run a command that the user typed."""
        await self.begin()
        self.begin_step(command)
        return await self._type(command, on_output)

    async def execute_for_model(self, command: str, on_output: Callable[[int, bytes], None]) -> "Result":
        """`execute`, with the command and the end of its output in the model's next request."""
        notes, seen = self.calls.take_context(), bytearray()

        def pass_on(stream: int, data: bytes) -> None:
            seen.extend(data)
            del seen[:-_LEAST_ROOM]
            on_output(stream, data)

        ended = "They stopped it."
        try:
            result = await self.execute(command, pass_on)
            ended = result.text if result.exit_code is None else f"Exit code {result.exit_code}."
            return result
        finally:
            self.box.notes += [*notes, f"The user ran `{command}`:\n{seen.decode(errors='replace')}\n{ended}"]

    def set_mode(self, mode: Mode) -> None:
        """The box follows at the next call."""
        if mode != self.permissions.mode:
            self.permissions.mode = mode
            self.audit.record("session", event="mode", mode=mode)

    async def installed_models(self) -> list[str]:
        """Empty on a server other than Ollama."""
        from lcode_box.models.first_run import running_ollama
        from lcode_box.models.installed import sizes

        wanted = self._wishes()
        if wanted.base_url:
            return []
        async with running_ollama(wanted, self.user) as server:
            return [*await sizes(server)]

    async def _project_image(self, recipe: "Recipe", engine: "Engine", progress: Callable[[str], None]) -> str | None:
        from lcode_box.box.project_image import project_image

        async def consent(question: str) -> bool:
            if not (yes := await self.user.confirm(question)):
                self.user.notice(f"{recipe.dockerfile} is not built, so the box lacks what it adds. --build does it.")
            return bool(yes)

        project = self.project
        listing = partial(Listing, project.policy, project.tree, watch=False)
        return await project_image(recipe, listing, project.tree.root, project.options.build, consent, engine, progress)

    async def _set_up_project(self) -> None:
        """Run devcontainer.json's `postCreateCommand`, as if the user had typed it: they have trusted it."""
        devcontainer, bench = self.project.settings.devcontainer, self.calls.bench
        for command in devcontainer.commands if devcontainer and self.permissions.mode != Mode.PLAN else ():
            cwd, bench.cwd = bench.cwd, self.box.root
            result = await self._type(command, lambda _, data: self.user.progress(data.decode(errors="replace")))
            bench.cwd = cwd
            if not result.ok:
                self.user.notice(f"postCreateCommand failed: {command}\n{result.text[-1000:]}")

    async def _type(self, command: str, on_output: Callable[[int, bytes], None]) -> "Result":
        from lcode_box.models.chat import ToolCall

        call = ToolCall(f"typed_{secrets.token_hex(4)}", "bash", {"command": command})
        return await self.calls.perform(call, on_output)

    async def _check_hooks(self) -> list[str]:
        await asyncio.shield(self._starting)
        return [] if self.stored.parent else await self.hooks.check()

    async def _wait_for_box(self) -> None:
        if not self._checking.done():
            # Loads the shell's parser now, and not in the first call.
            self.project.policy.judge(Action("bash", "true"), Mode.ASK, self.box.root)
            await self.box.list_until(self._checking.done)
        await self._starting

    def begin_step(self, text: str) -> None:
        self.calls.halt = None
        self.box.journal.begin_step(text)
        if not self.stored.title:
            self.stored.title = text[:200]
            self.stored.save()

    def _add_tools(self, tools: "Iterable[type[Tool]]") -> None:
        from lcode_box.tools.catalogue import is_among

        allowed = (tool for tool in tools if is_among(tool.name, self._allowed))
        self.calls.tools |= {tool.name: tool for tool in allowed if tool.name not in self.project.settings.denied_tools}

    def _make_copy(self) -> None:
        from lcode_box.store.isolation import make_copy

        for path in make_copy(self.project.policy, self.stored):
            self.user.notice(f"{path} is too large to copy, so this session does not have it.")
        self.stored.save()

    def _wishes(self, model: str | None = None, earlier: Mapping[str, Any] = {}) -> "Wishes":
        options = self.project.options
        return wishes(replace(options, model=model or options.model), self.project.config, earlier)

    async def _open_model(self, wanted: "Wishes") -> "Model":
        from lcode_box.models.choice import open_model

        model = await open_model(wanted, self.user)
        self.stack.push_async_callback(model.aclose)
        return model

    async def _use_model(self, wanted: "Wishes") -> "Model":
        """Open the model that the conversation goes on with."""
        model = await self._open_model(wanted)
        self.model_name = model.name
        self.calls.bench.room = max(_LEAST_ROOM, min(model.context, _MOST_ROOM))  # About a quarter of the window.
        self.conversation.note(model=model.name, context=model.context, openai=bool(wanted.base_url))
        self.audit.record("session", event="model", model=model.name, context=model.context)
        return model

    async def _fire_end(self) -> None:
        with suppress(LcodeBoxError):
            await self.calls.fire(occasions.SessionEnd("other"))

    def _record_end(self) -> None:
        with suppress(StoreError):  # A full disk has been reported by then.
            self.audit.record("session", event="end")
            if self._begun or self.stored.isolated:
                self.stored.ended = True
                self.stored.save()


def _hook_ran(run: "Run") -> HookRan:
    exit_code, decision = (
        run.finished.exit_code if run.finished else None,
        run.outcome.decision if run.outcome else None,
    )
    return HookRan(run.hook.name, run.hook.command, exit_code, decision, run.fault)


@asynccontextmanager
async def open_session(project: Project, front: FrontEnd, audit: Audit | None = None) -> AsyncIterator[Session]:
    """The box is gone when this ends. A subagent's session writes to the `audit` of the one that sent it."""
    for notice in project.settings.notices:
        front.show(Notice(notice))
    async with AsyncExitStack() as stack:
        session = Session(project, front, stack, audit)
        await session.launch()
        yield session
