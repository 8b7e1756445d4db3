"""The one hook model, and what a format adds to it: its names, its input and how its answers read."""

import re
import shlex
import signal
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn, Protocol

from msgspec import Struct

from lcode_box.box.commands import Finished
from lcode_box.hooks.events import BeforeTool, Occasion, Outcome, PermissionRequest
from lcode_box.policy.modes import Mode
from lcode_box.policy.paths import PathSet
from lcode_box.policy.rules import Rule

Json = dict[str, Any]
TOOLS = (
    *("bash", "read_file", "write_file", "edit_file", "list_dir", "glob", "grep", "todo_write"),
    *("web_fetch", "web_search", "agent", "skill"),
)
MATCH_SECONDS: float = 1


class Scene(Struct, frozen=True):
    """What hooks are told about the session."""

    root: str
    session: str
    mode: Mode


class Launch(Struct, frozen=True):
    argv: Sequence[str]
    env: Mapping[str, str]
    stdin: bytes
    transcript: str = ""
    """Where the hook expects to find the conversation."""
    env_file: str = ""
    """Where the hook may leave `export` lines for later commands."""


class Condition(Struct, frozen=True):
    """A hook's `if`: any call of one of these tools, or one that one of these rules matches."""

    text: str
    tools: Sequence[str] = ()
    rules: Sequence[Rule] = ()


class Hook(Struct, frozen=True):
    format: "Format"
    event: str
    """As the format spells it."""
    command: str
    source: str
    timeout: float
    args: tuple[str, ...] | None = None
    """With arguments, even none, the command is a program and no shell runs."""
    matcher: re.Pattern[str] | None = None
    matcher_text: str = ""
    paths: PathSet | None = None
    condition: Condition | None = None
    background: bool = False
    feedback: bool = False
    script: str = ""
    """The command with the user's host paths turned into the box's, where it names any."""
    files: Mapping[str, bytes] = {}
    """The user's own scripts, by their path in the box."""
    programs: tuple[str, ...] = ()
    """The programs that it starts."""
    scripts: tuple[str, ...] = ()
    """The scripts that it hands to an interpreter."""
    _fits: dict[str, bool | None] = {}
    """The matcher's answer for each name so far. None where it ran out of time."""

    @property
    def occasion(self) -> type[Occasion]:
        return self.format.events[self.event]

    @property
    def guard(self) -> bool:
        return self.occasion in (BeforeTool, PermissionRequest) and not self.background

    @property
    def line(self) -> str:
        return self.command if self.args is None else shlex.join((self.command, *self.args))

    @property
    def identity(self) -> tuple[object, ...]:
        """Claude Code runs a handler once if both of its files have it."""
        return self.event, self.matcher_text, self.condition and self.condition.text, self.line, self.background

    @property
    def title(self) -> str:
        """Short enough for a message, and long enough to find it by."""
        text = " ".join(self.line.split())
        return f"{self.event} hook `{text if len(text) <= 60 else text[:57] + '...'}`"

    @property
    def name(self) -> str:
        return f"{self.title} ({self.source})"

    def describe(self) -> str:
        """When it runs, where it is from, and its command in full."""
        when = [
            self.event,
            self.matcher_text and f"on {self.matcher_text}",
            self.paths and f"in {', '.join(self.paths.patterns)}",
            self.condition and f"if {self.condition.text}",
            self.background and "in the background",
        ]
        head = " ".join(str(part) for part in when if part) + f"  ({self.source}, {self.format.name})"
        return "\n      ".join([f"  {head}", *self.line.strip("\n").split("\n")])

    def matches(self, names: Sequence[str]) -> bool:
        """A matcher that has run out of time takes every name, and the hook is then broken: no guard is skipped."""
        if self.matcher is None:
            return True
        for name in names:
            if name not in self._fits and not self.stalled:
                self._fits[name] = _search(self.matcher, name)
        return self.stalled or any(self._fits[name] for name in names)

    @property
    def stalled(self) -> bool:
        return None in self._fits.values()


def _search(pattern: re.Pattern[str], name: str) -> bool | None:
    """None if it takes too long. Only a signal interrupts `re`, so this is for the main thread."""

    def expire(*_: object) -> NoReturn:
        raise TimeoutError

    signal.signal(signal.SIGPROF, expire)
    try:
        signal.setitimer(signal.ITIMER_PROF, MATCH_SECONDS)
        try:
            return bool(pattern.search(name))
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    except (TimeoutError, MemoryError):
        return None


class Format(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def events(self) -> Mapping[str, type[Occasion]]: ...

    @property
    def rewrites(self) -> bool:
        """Whether a hook can answer with new input."""

    def tool_names(self, tool: str) -> Sequence[str]:
        """What this format calls a tool. The first name is the one that a hook is told."""

    def fires(self, hook: Hook, occasion: Occasion) -> bool:
        """Whether the hook's event and matcher take an occasion of its kind."""

    def launch(self, hook: Hook, occasion: Occasion, scene: Scene) -> Launch: ...

    def read(self, hook: Hook, occasion: Occasion, finished: Finished) -> Outcome:
        """What a hook that ran to its end asks for."""

    def failed(self, hook: Hook, occasion: Occasion, fault: str) -> Outcome:
        """What follows from a hook, other than a guard, that is broken."""


class Asked(Protocol):
    """A tool call as the model made it."""

    @property
    def id(self) -> str: ...

    @property
    def name(self) -> str: ...

    @property
    def arguments(self) -> Json: ...


class NoVerdict(Exception):
    """The hook is broken: it could not start, did not end, or its answer cannot be read."""


def clip(text: str, limit: int) -> str:
    text = text.strip()
    return text if len(text) <= limit else f"{text[:limit]}\n[{len(text) - limit} more characters cut]"


def output(finished: Finished) -> str:
    """Stdout, then stderr."""
    return "\n".join(part for part in (finished.stdout.strip(), finished.stderr.strip()) if part)
