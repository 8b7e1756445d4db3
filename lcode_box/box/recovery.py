"""Cleans up after a session whose controller was killed. It comes before any of the workspace is believed."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from lcode_box.errors import EngineError, StoreError
from lcode_box.guest.files import read_bytes
from lcode_box.guest.frames import ORIGIN
from lcode_box.store.leftovers import clear_up, sweep_after_writers
from lcode_box.store.sessions import Activity, load_session
from lcode_box.store.trees import discard, discard_at_once, empty_trash
from lcode_box.store.writer import TAKEN_BACK, Kept, Writer


def recover(workspace: Path, project: Path) -> list[str]:
    """Returns what the user must be told."""
    empty_trash(project)
    notices = sweep_after_writers(workspace, project)
    for lock in sorted(project.glob("live/*/lock")):
        with suppress(BlockingIOError, FileNotFoundError), lock.open("r+b", buffering=0) as held:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            session = load_session(project, lock.parent.name)
            removed = _remove_containers(lock.parent.name)
            tree = session.tree(workspace)
            notices += clear_up(tree.location, tree.state)
            if (activity := held.read()) != Activity.IDLE:
                from lcode_box.box.last_call import settle_last_call

                notices += settle_last_call(workspace, session, activity == Activity.CALL)
                os.pwrite(held.fileno(), Activity.IDLE, 0)
            if not (session.folder / "about.json").exists():  # An isolated copy that was never finished.
                discard(session.folder)
            if removed:
                discard_at_once(lock.parent, project)
    return notices


def adopt_handover(handover: Path, token: str, writer: Writer) -> Iterator[Kept]:
    """Keep what a worker took back by itself, after it had lost its controller."""
    for origin in handover.glob(f"{token}-*{ORIGIN}"):
        with suppress(OSError, StoreError):  # The worker may have been stopped before it moved anything.
            path = os.fsdecode(read_bytes(str(origin), 1 << 16, flags=os.O_NOFOLLOW))
            yield writer.adopt(origin.parent, origin.stem, path, TAKEN_BACK)


def _remove_containers(session: str) -> bool:
    """One that never started is left if the launcher was killed too."""
    from lcode_box.box.engine import Engine

    try:
        with closing(Engine()) as engine:
            engine.remove_session(session)
    except EngineError:
        return False
    return True
