"""Clears the private folder of all that would stop git, or make it run something. Nothing may be running."""

import hashlib
import os
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from stat import S_ISDIR, S_ISREG

from lcode_box.guest.index import Entry, entry_of
from lcode_box.guest.watchlist import lineage
from lcode_box.store.git.folder import Folder, Unsound
from lcode_box.store.git.history import History
from lcode_box.store.git.pair import Pair
from lcode_box.store.trees import discard
from lcode_box.store.writer import Writer

_FOLDERS = ("objects", "refs", "logs", "info", "modules", "worktrees", "rebase-merge", "rebase-apply", "sequencer")
_UNWANTED = re.compile(r"commondir|config\.worktree|gc\.(pid|log)|info/grafts|logs/refs|(?s:.*\.lock)")
_LOOSE = re.compile(r"objects/([0-9a-f]{2})/([0-9a-f]{38})")
_PACKED = re.compile(r"objects/pack/pack-[0-9a-f]{40}\.(pack|idx)")
_DEEPEST = 32
_MAX_PACK = 4 << 30


class Mender:
    def __init__(self, folder: Path, watch: Callable[[str], None]) -> None:
        self._folder, self._watch = folder, watch
        self._top = Folder(str(folder / "git"))
        self._writer = Writer(self._top.path, folder)
        self._sound: set[tuple[str, Entry]] = set()

    def open_up(self) -> None:
        """Make every folder readable, or the refs in one would look deleted. Safe while the box works."""

        def enter(folder: str) -> bool:
            self._writer.open_up(folder)
            return folder.count("/") < _DEEPEST

        for path, info in self._top.walk("", enter):
            if S_ISREG(info.st_mode) and not info.st_mode & 0o400:
                self._writer.open_up(path)

    def mend(self, pair: Pair, history: History, intact: bool) -> None:
        private = pair.private
        for folder in reversed([*lineage(private.inner)]):
            if (info := self._top.stat(folder)) and not S_ISDIR(info.st_mode):
                self._top.remove(folder)
            self._top.make(folder)
        for name, info in private.list().items():
            if S_ISDIR(info.st_mode) != (name in _FOLDERS) or not (intact or name in ("objects", "modules")):
                self._discard(private, name)

        def enter(folder: str) -> bool:
            if folder.count("/") >= _DEEPEST or folder.endswith(".lock") or _LOOSE.fullmatch(folder):
                self._discard(private, folder)
                return False
            return folder != "modules"

        for path, info in private.walk("", enter):
            if not S_ISREG(info.st_mode) or _UNWANTED.fullmatch(path):
                private.remove(path)
            elif path.startswith("objects/"):
                if not self._is_needed(private, path, info, history):
                    for each in {path, path.replace(".pack", ".idx"), path.replace(".idx", ".pack")}:
                        private.remove(each)
            elif not info.st_mode & 0o200:
                os.chmod(f"{private.path}/{path}", 0o644)
        for name in private.list("objects"):
            with suppress(OSError):  # Empty ones would make each later walk longer.
                if len(name) == 2:
                    os.rmdir(f"{private.path}/objects/{name}")

    def drop_locks(self) -> None:
        for path, _ in self._top.walk("", lambda folder: folder.count("/") < _DEEPEST):
            if path.endswith(".lock"):
                self._top.remove(path)

    def watch(self) -> None:
        def enter(folder: str) -> bool:
            self._watch(f"{self._top.path}/{folder}")
            return folder.count("/") < _DEEPEST

        for _ in self._top.walk("", enter):
            pass

    def _is_needed(self, private: Folder, path: str, info: os.stat_result, history: History) -> bool:
        """A corrupt object here would hide the host's sound one from git."""
        loose, key = _LOOSE.fullmatch(path), (path, entry_of(info))
        if loose and history.host.kind(loose[1] + loose[2]):
            return False
        with suppress(Unsound, OSError):
            if key not in self._sound:
                if loose:
                    history.box.read(loose[1] + loose[2])
                elif not (_PACKED.fullmatch(path) and _has_checksum(private, path, info.st_size)):
                    return path == "objects/info/alternates"
            self._sound.add(key)
            return True
        return False

    def _discard(self, private: Folder, path: str) -> None:
        """By way of a rename, since a tree can be too deep to remove."""
        trash = self._folder / f"trash-{secrets.token_hex(4)}"
        with private.parent(path) as (fd, name):
            os.rename(name, trash, src_dir_fd=fd)
        discard(trash)


def _has_checksum(folder: Folder, path: str, size: int) -> bool:
    if not 20 < size < _MAX_PACK:
        return False
    with open(folder.open(path), "rb") as file:
        digest = hashlib.sha1()
        for left in range(size - 20, 0, -(1 << 20)):
            digest.update(file.read(min(left, 1 << 20)))
        return digest.digest() == file.read(20)
