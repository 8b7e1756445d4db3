"""A process to run in the box, and how it ended."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, Protocol

from msgspec import Struct

HOME = "/home/box"
"""`$HOME` of every process in the box."""


class Place(Struct, frozen=True):
    """Where something ran, as the engine reports it."""

    container: str
    image: str


class Command(Struct, frozen=True):
    argv: Sequence[str]
    cwd: str
    timeout: float | None
    role: Literal["command", "search", "hook", "guard"] = "command"
    """Hooks find system programs before the project's. Guards also ignore what commands left in `$HOME`."""
    env: Mapping[str, str] = {}
    stdin: bytes | None = b""
    """`None` keeps it open, for `Handle.write`."""
    limit: int = 30_000
    """Bytes kept of each stream. Beyond it the middle is cut, and the cut is marked."""
    merge: bool = False
    """Send stderr to stdout, which keeps their order."""
    background: bool = False
    """Whether the session goes on meanwhile, so that the user may well be the one who changes a file."""
    reads_only: bool = False
    """For a fixed script of the host's own that reads no file's content, and so need not wait for the journal."""
    label: str = ""
    """Names the cause in the audit's `change` records."""
    on_output: Callable[[int, bytes], None] | None = None
    """Gets all of the output as it comes, with 0 for stdout and 1 for stderr."""
    on_tail: Callable[[str], None] | None = None
    """Gets the end of the output so far, a few times a second."""


class Finished(Struct, frozen=True):
    exit_code: int
    """128 + N after signal N; 126 or 127 when the program could not be started."""
    stdout: str
    stderr: str
    timed_out: bool
    duration_ms: float
    cut: bool = False
    """Whether either stream passed the limit."""
    missing: Sequence[str] = ()
    """For a guard: programs that bash did not find, even where the script hid the message."""
    refused: Sequence[str] = ()
    """Why each program that a rule stopped at run time was stopped."""
    strays: int = 0
    """Processes that outlived a command and were killed."""
    cwd: str | None = None
    """For a command: the folder that its shell ended in."""


Foresee = Callable[[], Command | None]


class Runner(Protocol):
    """What hooks and tools need of the box. Each method raises `BoxLost` if the box ends meanwhile."""

    async def run(self, command: Command, *, on_start: Callable[[Place], None] | None = None) -> Finished:
        """Run to the end. Cancelling kills the whole process tree."""

    def expect(self, foresee: Foresee) -> None:
        """`foresee` is asked during the next run for the one that is likely to follow it. Nothing of that runs yet."""

    def provide(self, files: Mapping[str, bytes]) -> None:
        """Executable files, by path under `HOME`, that are put back in order before every hook."""

    async def append(self, path: str, data: bytes) -> None:
        """Add to a file under `HOME`, creating it and its folders if need be."""

    def source_before_commands(self, path: str) -> None:
        """Have the `bash` tool, and no hook, source this file first."""
