"""Where each stored session stands, and the removal of those that are no longer needed."""

import os
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from msgspec import Struct

from lcode_box.guest.index import look_at
from lcode_box.store.audit import audit_file
from lcode_box.store.folders import storing
from lcode_box.store.git.repositories import Repositories
from lcode_box.store.history import History
from lcode_box.store.patch import of_files
from lcode_box.store.sessions import Stored, running_sessions
from lcode_box.store.trees import remove_tree


class Overview(Struct, frozen=True):
    session: Stored
    state: str
    files: list[str]
    """Those that it changed; for an isolated session, those that are yet to be applied."""
    commits: bool
    """Whether it holds commits or stashes that the workspace lacks."""
    in_background: int = 0
    """How many files changed while only a job or an async hook ran."""

    @classmethod
    def of(cls, session: Stored, workspace: Path, history: History) -> "Overview":
        state = "running" if session.running() else "ended" if session.ended else "killed"
        if not session.isolated:
            steps = [step for step in history.steps(session.id) if not step.undone]
            moves = of_files(history.moves(step for step in steps if not step.background))
            others = of_files(history.moves(step for step in steps if step.background))
            return cls(session, state, [move.path for move in moves], False, len(others))
        files = [move.path for move in of_files(history.unapplied(session.id))]
        return cls(session, state, files, state != "running" and Repositories.of(session, workspace).have_work())

    @property
    def unapplied(self) -> bool:
        return self.session.isolated and bool(self.files or self.commits)

    def changes(self) -> str:
        files = f"{len(self.files)} file{'s' * (len(self.files) != 1)}"
        if self.unapplied:
            return f"isolated, {files}{' and commits' * self.commits} not applied"
        if self.in_background:
            return f"{files}, and {self.in_background} while a job ran: `undo --background`"
        return "isolated, nothing to apply" if self.session.isolated else files

    def fields(self) -> dict[str, Any]:
        session = self.session
        about = {"session_id": session.id, "state": self.state, "isolated": session.isolated, "title": session.title}
        return {**about, "files_changed": self.files, "in_background": self.in_background, "unapplied": self.unapplied}


class Pruning:
    def __init__(self, project: Path, sessions: list[Overview], days: float, unapplied: bool, everything: bool) -> None:
        cutoff = time.time() - days * 86_400
        old = [each for each in sessions if each.state != "running" and each.session.folder.stat().st_mtime <= cutoff]
        self.spared = [each for each in old if each.unapplied and not unapplied]
        self._project = project
        self._gone = [each for each in old if each not in self.spared]
        self.paths = {each.session.folder: f"session {each.session.id} ({each.changes()})" for each in self._gone}
        if everything:
            staying = {each.session.id for each in sessions if each not in self._gone}
            staying |= {session.id for session in running_sessions(project)}
            for file in audit_file(project, "*").parent.glob("*.jsonl"):
                if file.stem not in staying and file.stat().st_mtime <= cutoff:
                    self.paths[file] = f"audit of {file.stem}"
            shared = {"kept": "all that `lcode-box kept` lists", "dependencies": "what the box installed"}
            if not running_sessions(project):
                self.paths |= {project / name: what for name, what in shared.items() if (project / name).exists()}

    def describe(self) -> list[tuple[str, int]]:
        return [(what, _size(path)) for path, what in self.paths.items()]

    def carry_out(self) -> int:
        """Returns the bytes freed. Files go first, since the journal needs room to shrink."""
        before = _size(self._project)
        resumed = {each.session.folder for each in self._gone if each.session.running()}
        for path in self.paths.keys() - resumed:
            with storing(path):
                remove_tree(str(path))
        with closing(History(self._project)) as history:
            with history.transaction():
                for each in self._gone:
                    if each.session.folder not in resumed:
                        history.forget(each.session.id)
            history.shrink(unless=lambda: bool(running_sessions(self._project)))
        return max(0, before - _size(self._project))


def _size(path: Path) -> int:
    files = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    return sum(entry.size for each in (str(path), *files) if (entry := look_at(each)))
