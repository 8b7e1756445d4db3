"""What a killed command leaves in the user's folders: drafts of files, and locks that would stop their git.

Whoever makes one holds a `flock` on it, so one that is free belongs to nobody.
A file that it had moved aside may be a save of the user's, so it is kept.
"""

import fcntl
import os
import re
import secrets
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from stat import S_IFREG, S_ISREG

from lcode_box.guest.files import DRAFT
from lcode_box.guest.watchlist import is_dependency_folder
from lcode_box.store import repository
from lcode_box.store.folders import storing
from lcode_box.store.writer import Writer

LOCK_MODE = 0o400
"""Tells our locks from git's own, which it can write."""
_DRAFT = re.compile(re.escape(DRAFT) + "[0-9a-f]{12}")
_MARK = "writing-"


@contextmanager
def writing(project: Path) -> Iterator[None]:
    """For `undo` and `apply`. An interrupt waits for the end, and after a kill the next command sweeps."""
    mark = project / f"{_MARK}{secrets.token_hex(4)}"
    with storing(mark):
        file = mark.open("xb")
    with file:
        fcntl.flock(file, fcntl.LOCK_EX)
        earlier = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
        try:
            yield
        finally:
            mark.unlink(missing_ok=True)
            signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


def sweep_after_writers(workspace: Path, project: Path) -> list[str]:
    """Returns what the user must be told."""
    notices = []
    for mark in project.glob(_MARK + "*"):
        with suppress(OSError), mark.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for location in map(str, (workspace, *project.glob("sessions/*/copy"))):
                notices += clear_up(location, project)
            mark.unlink()
    return notices


def clear_up(location: str, state: Path) -> list[str]:
    """`sweep`, and keep what was moved aside. Returns what the user must be told."""
    sweep(location)
    return [
        f"lcode-box was killed as it wrote {kept.path}. If a save of yours is missing there, "
        f"`lcode-box kept restore {kept.id}` puts it back."
        for kept in Writer(location, state).rescue()
    ]


def sweep(location: str) -> None:
    """Removes only what is surely ours."""
    outer = repository.outer_git_paths(location)[:1]
    for top in (location, *outer):
        with suppress(OSError, RecursionError):
            for folder, folders, names, fd in os.fwalk(top):
                folders[:] = [name for name in folders if not is_dependency_folder(f"{folder}/{name}")]
                in_git = top in outer or "/.git/" in f"{folder.removeprefix(top)}/"
                for name in names:
                    if _DRAFT.fullmatch(name) or (in_git and name.endswith(".lock")):
                        with suppress(OSError):
                            _remove_if_abandoned(name, fd)


def _remove_if_abandoned(name: str, folder: int) -> None:
    fd = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
        info = os.fstat(fd)
        ours = (info.st_mode, info.st_size) == (S_IFREG | LOCK_MODE, 0) if name.endswith(".lock") else True
        if ours and S_ISREG(info.st_mode) and info.st_nlink:
            os.unlink(name, dir_fd=folder)
    finally:
        os.close(fd)
