"""Every write that the host itself makes in the workspace. It follows no links, and keeps what it removes."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict

from lcode_box.errors import StoreError
from lcode_box.guest.files import MAX_FILE, draft_name, read_bytes, rename, save
from lcode_box.guest.index import Entry, entry_of
from lcode_box.store.exchange import Changed, remove_if, replace_if
from lcode_box.store.folders import load_json, save_json, storing
from lcode_box.store.trees import copy_entry, exists, grant, move, open_folder, opened, remove_tree
from lcode_box.store.workspace import relative

VERSION = 1
TAKEN_BACK = "a protected or denied path that appeared while the box was working"
MOVED_ASIDE = "moved aside while undo or apply was writing this path"


class Kept(Struct, frozen=True):
    """Something that the host took out of the workspace."""

    id: str
    path: str
    reason: str
    time: str

    def offer(self) -> str:
        return (
            f"Took back {self.path}: the box may not create it. "
            f"If it is yours, `lcode-box kept restore {self.id}` puts it back."
        )


class Writer:
    def __init__(self, root: str, project: Path) -> None:
        self.root = root
        self.shelf = project / "kept"
        self._exchanges = project / "exchanges"
        """For each under way a link, named like the file that is moved aside, to the path that it came from."""

    def kept(self) -> list[Kept]:
        found = (file for file in self.shelf.glob("*/about.json") if os.path.lexists(file.with_name("content")))
        return sorted((Kept(**load_json(file, VERSION)) for file in found), key=lambda kept: kept.time)

    def take(self, path: str, reason: str) -> Kept:
        """Move a file, link or folder out of the workspace."""
        with self._parent(path) as (folder, name):
            return self._shelve(folder, name, path, reason)

    def adopt(self, folder: Path, name: str, path: str, reason: str) -> Kept:
        """Keep what the worker has already moved from `path` into `folder`."""
        _check(f"{path}/{name}")
        with _failing(path), opened(folder) as fd:
            return self._shelve(fd, name, path, reason)

    def rescue(self) -> Iterator[Kept]:
        """Keep what each killed `replace` or `unlink` had moved aside."""
        for note in list(self._exchanges.glob("*")):
            with suppress(OSError, StoreError):
                if path := relative(self.root, os.readlink(note)):
                    with self._parent(path) as (folder, _):
                        if exists(note.name, folder):
                            yield self._shelve(folder, note.name, path, MOVED_ASIDE)
                    note.unlink()

    def put_back(self, kept: Kept) -> Kept | None:
        """Returns what was in its place, which is kept in turn."""
        with self._parent(kept.path, create=True) as (folder, name), opened(self.shelf / kept.id) as shelf:
            displaced = None
            if exists(name, folder):
                displaced = self._shelve(folder, name, kept.path, f"replaced when {kept.id} was put back")
            move("content", shelf, name, folder)
        shutil.rmtree(self.shelf / kept.id)
        return displaced

    def write(self, path: str, old: bytes, new: bytes) -> None:
        """Replace `old`, which is empty for a file that does not exist."""
        changed = f"{path} changed while the edit waited for approval. Read it again."
        with self._parent(path, create=True) as (folder, name):
            seen = entry_of(os.lstat(name, dir_fd=folder)) if exists(name, folder) else None
            if seen:
                if read_bytes(name, MAX_FILE, folder, os.O_NOFOLLOW) != old:
                    raise StoreError(changed)
                self._shelve(folder, name, path, "replaced by an edit that you approved", copy=True)
        try:
            self.replace(path, seen, None, [new])
        except Changed as error:
            raise StoreError(f"{changed}{error}") from None

    def put(self, path: str, mode: int, content: Iterable[bytes]) -> None:
        """Make the path a file, link or folder. The caller has kept what it replaces."""
        with self._parent(path, create=True) as (folder, name):
            if stat.S_ISDIR(mode):
                if not exists(name, folder):
                    os.mkdir(name, dir_fd=folder)
                os.chmod(name, stat.S_IMODE(mode), dir_fd=folder, follow_symlinks=False)
            elif stat.S_ISLNK(mode):
                if exists(name, folder):
                    os.unlink(name, dir_fd=folder)
                os.symlink(b"".join(content), os.fsencode(name), dir_fd=folder)
            else:
                save(name, content, folder, mode)

    def replace(self, path: str, seen: Entry | None, mode: int | None, content: Iterable[bytes]) -> None:
        """`put` for a file or link. Raises `Changed` unless the path is as it was `seen`."""
        with self._exchanging(path, create=True) as (aside, name, folder):

            def install(draft: str, *_: object) -> None:
                rename(draft, aside, folder)
                replace_if(seen, aside, name, folder)

            if mode and stat.S_ISLNK(mode):
                os.symlink(b"".join(content), os.fsencode(aside), dir_fd=folder)
                replace_if(seen, aside, name, folder)
            else:
                save(name, content, folder, mode, install)

    def unlink(self, path: str, seen: Entry | None) -> None:
        """`remove` for a file or link. Raises `Changed` unless the path is as it was `seen`."""
        with self._exchanging(path) as (aside, name, folder):
            remove_if(seen, aside, name, folder)

    def remove(self, path: str, with_content: bool = False) -> None:
        """The caller has kept it. A folder must be empty, unless `with_content`."""
        if os.path.lexists(f"{self.root}/{path}"):
            with self._parent(path) as (folder, name):
                if stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode) and not with_content:
                    os.rmdir(name, dir_fd=folder)
                else:
                    remove_tree(name, folder)

    def link(self, path: str, target: str) -> None:
        with self._parent(path, create=True) as (folder, name):
            os.symlink(target, name, dir_fd=folder)

    def open_up(self, path: str) -> None:
        """Give a folder's owner back the right to list it."""
        with suppress(OSError, StoreError):
            if path:
                with self._parent(path) as (folder, name):
                    grant(name, folder)
            else:
                grant(self.root, None)

    def _shelve(self, folder: int, name: str, path: str, reason: str, copy: bool = False) -> Kept:
        kept = Kept(secrets.token_hex(4), path, reason, datetime.now(UTC).isoformat(timespec="milliseconds"))
        (self.shelf / kept.id).mkdir(parents=True)
        save_json(self.shelf / kept.id / "about.json", VERSION, asdict(kept))
        with opened(self.shelf / kept.id) as shelf:
            (copy_entry if copy else move)(name, folder, "content", shelf)
        return kept

    @contextmanager
    def _exchanging(self, path: str, create: bool = False) -> Iterator[tuple[str, str, int]]:
        with self._parent(path, create) as (folder, name):
            note = self._exchanges / f"{draft_name()}-aside"
            with storing(note):
                self._exchanges.mkdir(exist_ok=True)
                note.symlink_to(f"{self.root}/{path}")
            try:
                yield note.name, name, folder
            except (Changed, OSError):
                if not exists(note.name, folder):
                    raise
                kept = self._shelve(folder, note.name, path, MOVED_ASIDE)
                raise Changed(f" (`lcode-box kept restore {kept.id}` puts back another save of it)") from None
            finally:
                if not exists(note.name, folder):
                    note.unlink(missing_ok=True)

    @contextmanager
    def _parent(self, path: str, create: bool = False) -> Iterator[tuple[int, str]]:
        _check(path)
        folder, _, name = path.rpartition("/")
        with _failing(path), ExitStack() as stack:
            fd = stack.enter_context(open_folder(self.root, folder, create))
            mode = os.fstat(fd).st_mode
            if not mode & stat.S_IWUSR:  # Or `chmod -w .` would keep a planted file in place.
                os.fchmod(fd, mode | stat.S_IWUSR)
                stack.callback(os.fchmod, fd, mode)
            yield fd, name


def _check(path: str) -> None:
    if {"", ".", ".."} & set(path.split("/")) or "\0" in path:
        raise StoreError(f"{path} is not a path inside the workspace.")


@contextmanager
def _failing(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or error
        raise StoreError(f"Cannot move or write {path}: {cause}. Look at that path before you go on.") from error
