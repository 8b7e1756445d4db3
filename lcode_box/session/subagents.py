"""Wires subagents into a session: readers share its box, and a writer gets an isolated session."""

import asyncio
import itertools
from contextlib import closing
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lcode_box.agent.events import Ending
from lcode_box.agent.subagents import BUILT_IN, Named, Role
from lcode_box.errors import ModelError, StoreError, ToolError
from lcode_box.policy.modes import Mode
from lcode_box.store.trees import discard
from lcode_box.tools.catalogue import is_among
from lcode_box.tools.delegating import Delegate
from lcode_box.tools.shown import Shown
from lcode_box.tools.tool import Result, Tool, variant

if TYPE_CHECKING:
    from lcode_box.session.session import Session


class Subagents:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._roles = {role.name: role for role in BUILT_IN}
        for name, each in session.project.settings.additions.named("agent").items():
            about = each.about
            description = " ".join(about.description.split())[:200]
            self._roles[name] = Role(
                name, description, each.body, about.read_only, about.tools, about.max_steps, about.model
            )
        self._numbers = itertools.count(1)
        self._places = asyncio.Semaphore(session.project.config.subagents)

    def tool(self) -> type[Tool]:
        types = "; ".join(f"{role.name} {role.description}" for role in self._roles.values())
        parallel = self._session.project.config.subagents > 1
        return variant(Delegate, f"{Delegate.__doc__} Types: {types}", delegate=self._delegate, parallel=parallel)

    async def _delegate(self, kind: str, task: str, cwd: str) -> Result:
        session = self._session
        if kind not in self._roles:
            raise ToolError(f"There is no type {kind!r}. Use one of: {', '.join(self._roles)}.")
        role = self._roles[kind]
        front = Named(session.front, f"{kind} subagent {next(self._numbers)}")
        async with self._places:
            # In an isolated session nothing reaches the user's folder as it is, and in plan mode nothing changes.
            if role.read_only or session.stored.isolated or session.permissions.mode == Mode.PLAN:
                return _report(await self._work(session, role, front, task, cwd))
            return await self._work_apart(role, front, task, cwd)

    async def _work(self, place: "Session", role: Role, front: Named, task: str, cwd: str) -> Ending:
        from lcode_box.agent.conversation import Conversation
        from lcode_box.agent.loop import Agent

        session = self._session
        lent = {name: tool for name, tool in session.calls.tools.items() if not tool.shares_box}
        tools = {
            name: tool
            for name, tool in (place.calls.tools | lent).items()
            if name != Delegate.name and is_among(name, role.allowed_tools()) and is_among(name, session.calls.narrowed)
        }
        bench = replace(
            place.calls.bench, cwd=cwd, room=session.calls.bench.room, shown=Shown(), tasks="", on_tail=None
        )
        calls = place.calls.for_subagent(tools, bench, front, role.read_only)
        try:
            model = await session.another_model(role.model) if role.model else (await session.start_agent()).model
        except ModelError as error:
            raise ToolError(str(error)) from error
        with closing(Conversation(session.stored.new_subagent_transcript())) as conversation:
            steps = role.max_steps or session.project.max_steps
            ending = await Agent(model, conversation, calls, place.hooks, front, steps, role).errand(task)
        session.calls.halt = session.calls.halt or calls.halt
        return ending

    async def _work_apart(self, role: Role, front: Named, task: str, cwd: str) -> Result:
        from lcode_box.session.session import open_session
        from lcode_box.store.isolation import Merge

        session = self._session
        project = session.project.for_subagent(session.permissions.mode)
        async with open_session(project, front, session.audit) as apart:
            await apart.begin(quietly=True)
            apart.begin_step(task)
            ending = await self._work(apart, role, front, task, cwd)
        by_hand = f"The user can merge what is left with: lcode-box apply {project.session.id}"
        if ending.status != "success":
            return _report(ending, "Its changes were not merged.", by_hand)
        cause = f"{front.name}, merged"
        try:
            async with session.box.working(cause):
                # Its edits were each judged already. What needs a yes of its own is left for the user.
                merge = Merge(project.policy, session.history, project.session, [], lambda *_: False)
                notes = merge.carry_out(logged=False)
                session.box.journal.log_shifts(merge.shifts, cause)
        except StoreError as error:
            raise ToolError(f"{ending.text}\n\nIts changes were not merged. {error}") from error
        if merge.replay.left or merge.refused:
            notes.append(by_hand)
        else:
            discard(project.session.folder)
            with session.history.transaction():
                session.history.forget(project.session.id)
        merged = ", ".join(move.path for move in merge.replay.writes[:50]) or "nothing"
        notes[:0] = [f"Not merged: {path}, as {why}." for path, why in merge.replay.left.items()][:20]
        for note in notes:
            session.user.notice(f"{front.name}: {note}")
        return _report(ending, f"Merged into the workspace: {merged}.", *notes)


def _report(ending: Ending, *remarks: str) -> Result:
    parts = [ending.text, *([f"The subagent did not finish. {ending.error}"] if ending.error else []), *remarks]
    return Result("\n\n".join(filter(None, parts)), ending.status == "success")
