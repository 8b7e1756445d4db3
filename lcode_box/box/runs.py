"""Runs processes in the box: time limits, output, and the verdict on each program that they start."""

import asyncio
import errno
import os
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any, Literal

from msgspec import Struct

from lcode_box.box import environment
from lcode_box.box.box import Box
from lcode_box.box.channel import NONSENSE, Channel, Done, Shape
from lcode_box.box.commands import HOME, Command, Finished, Foresee, Place
from lcode_box.box.container import Container
from lcode_box.box.deadlines import Deadlines
from lcode_box.errors import BoxLost, LcodeBoxError, ToolError
from lcode_box.guest.frames import MAX_ARGV

ExecJudge = Callable[[Sequence[str], Sequence[str]], Awaitable[str | None]]
"""From a program's paths and its arguments to the reason why it may not run, if there is one."""
_KILL_SECONDS = 10
_TAIL_SECONDS = 0.2
_MOST_REFUSALS = 5
_CUT_MARK = 64
MOST_HELD = 64 << 20
"""The weight of the programs that may wait for a verdict."""
MOST_NOTIFICATIONS, _NOTIFICATION_SECONDS = 20, 10


class _Ended(Struct, frozen=True):
    exit_code: int
    stdout_size: int
    cut: bool
    notes: list[str]
    strays: int
    lingers: bool


class _Output(Struct, frozen=True):
    run: int
    stream: Literal[0, 1]


class _Exec(Struct, frozen=True):
    ticket: int
    run: int
    programs: list[str]
    argv: list[str]

    def __post_init__(self) -> None:
        if len(self.programs) > 2 or sum(len(each) + 8 for each in self.argv) > MAX_ARGV:
            raise ValueError("more than the worker reads of a process")

    @property
    def weight(self) -> int:
        """About the bytes that it takes while it waits."""
        return 8192 + sum(len(each) + 64 for each in (*self.programs, *self.argv))


class _Notification(Struct, frozen=True):
    text: str


class _Live(Struct):
    command: Command
    refused: list[str] = []
    tasks: set[asyncio.Task[None]] = set()


class Handle:
    """Where a job's run can be reached, once it has started."""

    def __init__(self) -> None:
        self.channel: Channel | None = None
        self.number = 0
        self.started = asyncio.Event()

    async def write(self, data: bytes) -> None:
        await self.started.wait()
        assert self.channel
        await self.channel.room()
        self.channel.send("write", data, run_id=self.number)


class Runs:
    def __init__(self, box: Box, deadlines: Deadlines, judge: ExecJudge, notify: Callable[[str], None]) -> None:
        self.project_variables: Mapping[str, str] = {}
        self._box = box
        self._deadlines = deadlines
        self._judge = judge
        self._notify = notify
        self._live: dict[tuple[Channel, int], _Live] = {}
        self._sourced: list[str] = []
        self._foresee: Foresee | None = None
        self._notified: deque[float] = deque(maxlen=MOST_NOTIFICATIONS)
        box.on_new_channel.append(self._listen)

    def provide(self, files: Mapping[str, bytes]) -> None:
        self._box.provide(files)

    async def append(self, path: str, data: bytes) -> None:
        await self._box.request("append", Done, data, path=os.path.join(HOME, path))

    def source_before_commands(self, path: str) -> None:
        self._sourced.append(os.path.join(HOME, path))
        self._box.provide(environment.prelude(self._sourced))

    def expect(self, foresee: Foresee) -> None:
        self._foresee = foresee

    async def run(
        self, command: Command, *, on_start: Callable[[Place], None] | None = None, job: Handle | None = None
    ) -> Finished:
        cause = command.label or command.argv[0]
        looking = command.role == "search" or command.reads_only
        working = self._box.working(cause, background=command.background)
        async with self._box.looking(early=command.reads_only) if looking else working as container:
            if on_start:
                on_start(container.place)
            began = time.perf_counter()
            number, reply = container.channel.begin(
                "run",
                _Ended,
                command.stdin or b"",
                open_input=command.stdin is None,
                limit=command.limit,
                writes=not looking,
                alone=command.role == "guard",
                stream=command.on_output is not None,
                linger=command.role == "hook" and not looking and command.timeout is not None,
                launcher=command.role == "search",
                **self._process(command),
            )
            foresee, self._foresee = self._foresee, None
            with suppress(ToolError):  # Too large to send, which its own turn will report.
                if foresee and (expected := foresee()):
                    container.channel.send("expect", **self._process(expected))
            key = container.channel, number
            if job:
                job.channel, job.number = key
                job.started.set()
            live = self._live[key] = _Live(command)
            if command.on_tail:
                live.tasks.add(asyncio.create_task(_follow(container.channel, number, command.on_tail)))
            try:
                ended, output, timed_out = await self._await(container, number, reply, command.timeout)
                if not (0 <= ended.stdout_size <= len(output) <= 2 * (command.limit + _CUT_MARK)):
                    container.channel.close(NONSENSE)
                    raise BoxLost(NONSENSE)
            except BaseException:
                self._forget(key)
                raise
            seconds = time.perf_counter() - began
            if ended.lingers:
                # Entered now, so that there is no moment in which the children's work passes for the user's.
                rest = AsyncExitStack()
                await rest.enter_async_context(self._box.working(cause, container, background=True))
                rest.callback(self._forget, key)
                self._box.in_background(self._outlast(container, number, rest, (command.timeout or 0) - seconds))
            else:
                self._forget(key)
        notes = [note.partition("=") for note in ended.notes]
        return Finished(
            ended.exit_code,
            output[: ended.stdout_size].decode(errors="replace"),
            output[ended.stdout_size :].decode(errors="replace"),
            timed_out,
            round(seconds * 1000, 2),
            ended.cut,
            missing=[value for name, _, value in notes if name == "missing"],
            refused=live.refused,
            strays=ended.strays,
            cwd=next((value for name, _, value in notes if name == "cwd" and value.startswith("/")), None),
        )

    def _process(self, command: Command) -> dict[str, Any]:
        """What the worker needs to start it."""
        return {
            "argv": list(command.argv),
            "cwd": command.cwd,
            "env": environment.run_variables(command, self.project_variables),
            "late_path": environment.late_path(command, self._box.root),
            "image_path": command.role == "command",
            "merge": command.merge,
        }

    async def _await(
        self, container: Container, number: int, reply: asyncio.Future[tuple[Shape, bytes]], seconds: float | None
    ) -> tuple[Shape, bytes, bool]:
        """The reply, and whether it took a kill at the deadline. A kill is confirmed, or the box goes."""
        try:
            with suppress(TimeoutError):
                async with self._deadlines.limit(seconds):
                    await asyncio.wait([reply])
        finally:
            if killed := not reply.done():
                container.channel.send("kill", request_id=number)
                try:
                    await asyncio.wait([reply], timeout=_KILL_SECONDS)
                finally:
                    if not reply.done():
                        container.channel.close("The box was stopped, because a process in it would not end.")
        return *reply.result(), killed

    async def _outlast(self, container: Container, run: int, rest: AsyncExitStack, seconds: float) -> None:
        """What a hook sent to the background may go on until the hook's deadline."""
        with suppress(LcodeBoxError):
            async with rest:
                await self._await(container, *container.channel.begin("wait", Done, run_id=run), seconds)

    def _forget(self, key: tuple[Channel, int]) -> None:
        for task in self._live.pop(key).tasks:
            task.cancel()

    def _listen(self, channel: Channel) -> None:
        waiting: dict[asyncio.Task[None], int] = {}
        weight = 0

        def output(event: _Output, data: bytes) -> None:
            live = self._live.get((channel, event.run))
            if live and live.command.on_output:
                live.command.on_output(event.stream, data)

        def held(event: _Exec, _: bytes) -> None:
            nonlocal weight
            if not (live := self._live.get((channel, event.run))):
                return channel.send("verdict", ticket=event.ticket, error=errno.EPERM)
            if weight + event.weight > MOST_HELD:
                return channel.close("The box was stopped, because too many programs in it waited for a verdict.")
            task = asyncio.create_task(self._decide(channel, event, live))
            waiting[task] = event.weight
            weight += waiting[task]
            live.tasks.add(task)
            task.add_done_callback(live.tasks.discard)
            task.add_done_callback(decided)

        def decided(task: asyncio.Task[None]) -> None:
            nonlocal weight
            weight -= waiting.pop(task)

        channel.on("output", _Output, output)
        channel.on("exec", _Exec, held)
        channel.on("notify", _Notification, self._pass_on)

    def _pass_on(self, event: _Notification, _: bytes) -> None:
        """Any process can send these, so a flood is dropped and the box stays."""
        now = time.monotonic()
        if len(self._notified) < MOST_NOTIFICATIONS or now - self._notified[0] > _NOTIFICATION_SECONDS:
            self._notified.append(now)
            self._notify(event.text[:1000])

    async def _decide(self, channel: Channel, event: _Exec, live: _Live) -> None:
        try:
            reason = await self._judge(event.programs, event.argv)
        except LcodeBoxError as error:
            reason = str(error)
        if reason and reason not in live.refused and len(live.refused) < _MOST_REFUSALS:
            live.refused.append(reason)
        channel.send("verdict", ticket=event.ticket, error=errno.EPERM if reason else 0)


async def _follow(channel: Channel, run: int, on_tail: Callable[[str], None]) -> None:
    with suppress(LcodeBoxError):
        while True:
            await asyncio.sleep(_TAIL_SECONDS)
            _, tail = await channel.begin("tail", Done, run_id=run)[1]
            on_tail(tail[-4096:].decode(errors="replace"))
