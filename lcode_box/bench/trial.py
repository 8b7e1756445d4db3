"""Has the model try a task, and checks the result. The check runs the model's code, so it gets a box too."""

import asyncio
import time
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from lcode_box.agent.events import Ending, FrontEnd
from lcode_box.bench.tasks import Task
from lcode_box.box.commands import Command
from lcode_box.config.project import Options, Project
from lcode_box.policy.modes import Mode
from lcode_box.session import open_session

_CHECK_SECONDS = 60
_PASSED = "the check has passed"
_CHECK = """\
import subprocess, sys
answer = sys.stdin.read()
def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
{}
print({!r})
"""


class Trial(Struct, frozen=True):
    task: str
    passed: bool
    model: str | None
    status: str
    error: str | None
    tool_calls: int
    seconds: float


async def attempt(task: Task, options: Options, front: FrontEnd, seconds: float) -> Trial:
    task.lay_out(options.folder)
    async with open_session(Project(replace(options, mode=Mode.YOLO)), front) as session:
        await session.start_agent()
        began, ending = time.monotonic(), Ending("interrupted")
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds) as limit:
                ending = await session.request(task.request)
        took = round(time.monotonic() - began, 1)
    if limit.expired():
        ending.status, ending.error = "error", f"Stopped after {seconds:.0f} s. Raise --timeout to wait longer."
    elif ending.status == "interrupted":
        raise asyncio.CancelledError
    # On a remote engine, the work is in the session's copy.
    worked_in = replace(options, resume=session.stored.id) if session.stored.isolated else options
    passed = await passes(task, worked_in, ending.text, front)
    return Trial(task.name, passed, session.model_name, ending.status, ending.error, ending.tool_calls, took)


def program_of(task: Task) -> str:
    """It says that it has passed, since the model's code may exit with 0 in the middle of it."""
    return _CHECK.format(task.check, _PASSED)


async def passes(task: Task, options: Options, answer: str, front: FrontEnd) -> bool:
    """In a new box, which has nothing of the attempt but the workspace."""
    async with open_session(Project(replace(options, mode=Mode.YOLO)), front) as session:
        await session.begin(quietly=True)
        argv, given = ["python3", "-c", program_of(task)], answer.encode(errors="replace")
        # Compiled files may be of another version of a source that changed within the same second.
        fresh = {"PYTHONPYCACHEPREFIX": "/dev/null"}
        done = await session.runs.run(Command(argv, session.box.root, _CHECK_SECONDS, env=fresh, stdin=given))
    return done.stdout.endswith(f"{_PASSED}\n")
