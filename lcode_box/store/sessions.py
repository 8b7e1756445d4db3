"""A project's sessions on the host: which there are, and which of them are running."""

import fcntl
import secrets
from datetime import UTC, datetime
from enum import Enum
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import asdict

from lcode_box.errors import StoreError
from lcode_box.store.folders import load_json, save_json, storing
from lcode_box.store.workspace import Tree

VERSION = 1


class Activity(bytes, Enum):
    """The one byte in a running session's lock file: what the journal has yet to look at."""

    IDLE = b"0"
    CALL = b"1"
    BACKGROUND = b"2"


def _new_id() -> str:
    """Ids sort by time."""
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"[:-3] + secrets.token_hex(2)


class Stored(Struct):
    project: Path
    id: str = field(default_factory=_new_id)
    isolated: bool = False
    title: str = ""
    """The start of its first request or command."""
    ended: bool = False
    remote: bool = False
    """Whether its box was last on another machine, which does not see what the host does to the copy."""
    parent: str = ""
    """For a subagent's, the session that sent it."""

    @property
    def folder(self) -> Path:
        return self.project / "sessions" / self.id

    @property
    def transcript(self) -> Path:
        return self.folder / "transcript.jsonl"

    @property
    def live(self) -> Path:
        """What it needs only while it runs."""
        return self.project / "live" / self.id

    @property
    def handover(self) -> Path:
        """Shared with the worker, and so with every command."""
        return self.live / "handover"

    @property
    def git(self) -> Path:
        return (self.folder if self.isolated else self.live) / "git"

    def new_subagent_transcript(self) -> Path:
        return self.folder / "subagents" / f"{_new_id()}.jsonl"

    def tree(self, workspace: Path) -> Tree:
        if self.isolated:
            return Tree(str(workspace), str(self.folder / "copy"), self.folder, self.id)
        return Tree(str(workspace), str(workspace), self.project)

    def running(self) -> bool:
        try:
            with (self.live / "lock").open("rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def save(self) -> None:
        with storing(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
        about = {name: value for name, value in asdict(self).items() if name not in ("project", "id")}
        save_json(self.folder / "about.json", VERSION, about)


def load_session(project: Path, session: str) -> Stored:
    return Stored(project, session, **load_json(project / "sessions" / session / "about.json", VERSION))


def stored_sessions(project: Path) -> list[Stored]:
    """Oldest first."""
    return [load_session(project, file.parent.name) for file in sorted(project.glob("sessions/*/about.json"))]


def running_sessions(project: Path) -> list[Stored]:
    sessions = (load_session(project, lock.parent.name) for lock in project.glob("live/*/lock"))
    return [session for session in sessions if session.running()]


def is_named(session: str, name: str | None) -> bool:
    return not name or session.startswith(name) or session.endswith(name)


def pick(sessions: list[Stored], name: str | None, kind: str = "session") -> Stored:
    """The one whose id starts or ends with `name`; without a name, the latest."""
    found = [each for each in sessions if is_named(each.id, name)]
    if not found:
        raise StoreError(f"This project has no {kind}{f' {name}' if name else ''}. `lcode-box sessions` lists them.")
    if not name:
        found = [each for each in found if not each.parent] or found
    if name and len(found) > 1:
        raise StoreError(f"{len(found)} sessions match {name}. Give more of the id; `lcode-box sessions` lists them.")
    return found[-1]
