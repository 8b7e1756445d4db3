"""Commands that go on in the background, such as servers, until they are stopped or the box ends."""

import asyncio

from msgspec import Struct
from msgspec.structs import replace

from lcode_box.box.box import Box
from lcode_box.box.channel import Done
from lcode_box.box.commands import Command, Finished
from lcode_box.box.runs import Handle, Runs
from lcode_box.errors import LcodeBoxError, ToolError
from lcode_box.store.audit import Audit, Entry

MOST_JOBS = 8
_FIRST_WORDS_SECONDS = 1


class _Job(Struct):
    command: str
    handle: Handle
    ended: asyncio.Future[Finished | str]
    """How it ended, or why it was lost."""


class Jobs:
    def __init__(self, box: Box, runs: Runs, audit: Audit) -> None:
        self._box = box
        self._runs = runs
        self._audit = audit
        self._jobs: dict[int, _Job] = {}
        self._started = 0

    async def start(self, command: Command) -> str:
        """Returns what it says at once, since that is when a server fails."""
        if len(self._running()) >= MOST_JOBS:
            raise ToolError(f"{MOST_JOBS} jobs are running. Stop one with bash_stop first.")
        self._started = number = self._started + 1
        arguments = {"command": command.argv[-1]}
        entry = self._audit.begin("tool", tool="job", job=number, arguments=arguments, **self._box.place())
        self._jobs[number] = job = _Job(command.argv[-1], Handle(), asyncio.get_running_loop().create_future())
        command = replace(command, timeout=None, background=True, label=f"job {number}")
        self._box.in_background(self._see_through(number, job, command, entry))
        await asyncio.wait([job.ended], timeout=_FIRST_WORDS_SECONDS)
        return await self.read(number)

    async def read(self, number: int) -> str:
        """Its output since the last time, and its state."""
        job, output = self._find(number), b""
        if job.handle.channel and not job.ended.done():
            _, output = await job.handle.channel.begin("peek", Done, run_id=job.handle.number)[1]
        text, state = output.decode(errors="replace"), "is running"
        if job.ended.done():
            end = self._jobs.pop(number).ended.result()
            if isinstance(end, str):
                state = f"was lost. {end}"
            else:
                text += "\n".join([end.stdout, *end.refused])
                state = f"has ended with exit code {end.exit_code}"
        return f"{text.rstrip()}\n[Job {number} {state}]".lstrip("\n")

    async def stop(self, number: int) -> str:
        job = self._find(number)
        if job.handle.channel and not job.ended.done():
            job.handle.channel.send("kill", request_id=job.handle.number)
            await asyncio.wait([job.ended], timeout=10)
        return await self.read(number)

    def _running(self) -> list[int]:
        return [number for number, job in self._jobs.items() if not job.ended.done()]

    def _find(self, number: int) -> _Job:
        if number not in self._jobs:
            raise ToolError(f"There is no job {number}. Running: {', '.join(map(str, self._running())) or 'none'}.")
        return self._jobs[number]

    async def _see_through(self, number: int, job: _Job, command: Command, entry: Entry) -> None:
        try:
            finished = await self._runs.run(command, job=job.handle)
        except LcodeBoxError as error:
            self._box.notes.append(f"Job {number} (`{job.command[:100]}`) was lost. {error} Start it again if need be.")
            job.ended.set_result(str(error))
            entry.finish(ok=False, exit_code=None)
        else:
            job.ended.set_result(finished)
            entry.finish(ok=not finished.exit_code, exit_code=finished.exit_code, duration_ms=finished.duration_ms)
