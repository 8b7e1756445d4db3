"""The temporary folder that the tasks are laid out in. Its state folder names it, and is locked while it is in use."""

import fcntl
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lcode_box.errors import StoreError
from lcode_box.store.folders import load_json, project_folder, save_json, state_folder, storing
from lcode_box.store.trees import discard

VERSION = 1
_MARK = "bench.json"


@contextmanager
def practice_ground() -> Iterator[Path]:
    """A workspace's path, of which nothing is left afterwards, in the state folder either."""
    clear_abandoned_grounds()
    folder = Path(tempfile.gettempdir()).resolve() / f"bench-{secrets.token_hex(8)}"
    project = project_folder(folder / "shop")
    with _locked(project):
        try:
            save_json(project / _MARK, VERSION, {"folder": str(folder)})
            with storing(folder):
                folder.mkdir(mode=0o700)
            yield folder / "shop"
        finally:
            _remove(folder, project)


def clear_abandoned_grounds() -> None:
    for mark in state_folder().glob(f"projects/*/{_MARK}"):
        with suppress(OSError, StoreError, KeyError), _locked(mark.parent):
            _remove(Path(load_json(mark, VERSION)["folder"]), mark.parent)


def _remove(folder: Path, project: Path) -> None:
    """The mark goes last, so a kill in here leaves the rest to the next command."""
    for each in (folder, *(each for each in project.glob("*") if each.name != _MARK), project):
        discard(each)


@contextmanager
def _locked(project: Path) -> Iterator[None]:
    fd = os.open(project, os.O_RDONLY)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(fd)
