"""What a git folder's refs say, and how one is changed under git's own locks."""

import os
import re
import time
from contextlib import suppress

from msgspec import Struct

from lcode_box.store.git.folder import Folder, Unsound

HEADS, TAGS, STASH = "refs/heads/", "refs/tags/", "refs/stash"
KEPT = "refs/lcode-box/"
OURSELVES = "lcode-box <lcode-box@localhost>"
MERGING = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
PER_WORKTREE = ("refs/bisect/", "refs/rewritten/", "refs/worktree/")
PACKED_HEADER = "# pack-refs with:"
OID = re.compile(r"[0-9a-f]{40}")
_ZERO = "0" * 40
MAX_PACKED = 64 << 20
_VALUE = re.compile(r"([0-9a-fA-F]{40})(?:\s.*)?|ref:\s*(refs/[^\0- ]+)\s*", re.ASCII | re.DOTALL)
_PACKED = re.compile(r"^([0-9a-fA-F]{40}) (refs/[^\0- ]+)$", re.M)
_LOGGED = r"(?m)^[0-9a-f]{40} ([0-9a-f]{40}) ([^\0-\37<>]*<[^\0-\37<>]*> \d+ [+-]\d{4})\t?(.*)$"


class Snapshot(Struct):
    """A value is an object's name, `ref: NAME`, or empty where the file is corrupt."""

    head: str = ""
    refs: dict[str, str] = {}
    stashes: dict[str, str] = {}
    """Oldest first, each with the rest of its reflog line."""
    merging: dict[str, str] = {}
    """The files that tell of a merge, cherry-pick or revert under way."""

    @property
    def branch(self) -> str | None:
        return self.head[5:] if self.head.startswith("ref: ") else None

    @property
    def tip(self) -> str | None:
        value = self.refs.get(self.branch, "") if self.branch else self.head
        return value if OID.fullmatch(value) else None


def is_valid(name: str) -> bool:
    from dulwich.refs import Ref, check_ref_format

    short = name.split("/", 2)[-1]
    return len(os.fsencode(name)) < 220 and short != "HEAD" and check_ref_format(Ref(os.fsencode(name)))


def is_branch(name: str) -> bool:
    return name.startswith(HEADS) and is_valid(name)


def short(name: str) -> str:
    return name.removeprefix("ref: ").removeprefix(HEADS).removeprefix("refs/")


def is_rebasing(folder: Folder) -> bool:
    return any(map(folder.stat, ("rebase-merge", "rebase-apply")))


def signed(who: str = OURSELVES) -> str:
    return f"{who} {int(time.time())} +0000"


def value_of(folder: Folder, name: str) -> str:
    found = _VALUE.fullmatch(folder.text(name, 4096))
    return "" if not found else f"ref: {found[2]}" if found[2] else found[1].lower()


def stash_log(stashes: dict[str, str]) -> bytes:
    lines = zip([_ZERO, *stashes], stashes.items(), strict=False)
    return os.fsencode("".join(f"{before} {oid} {rest}\n" for before, (oid, rest) in lines))


class Refs:
    def __init__(self, own: Folder, common: Folder) -> None:
        """The two differ for a linked worktree."""
        self._own, self._common = own, common

    def snapshot(self) -> Snapshot:
        # Loose ones first, so that none is missed while git packs them.
        names = (name for name, _ in self._common.walk("refs", lambda folder: folder.count("/") < 32))
        loose = {name: value_of(self._common, name) for name in names if not name.endswith(".lock")}
        refs = {name: oid.lower() for oid, name in _PACKED.findall(self._packed())} | loose
        stashes = self._stashes(refs.pop(STASH, None))
        merging = {name: text for name in MERGING if (text := self._own.text(name))}
        if merging:
            merging["MERGE_MSG"] = re.sub(r"(?<=://)[^/\s]*@", "", self._own.text("MERGE_MSG"))
        return Snapshot(value_of(self._own, "HEAD"), refs, stashes, merging)

    def check_size(self) -> None:
        if (packed := self._common.stat("packed-refs")) and packed.st_size > MAX_PACKED:
            raise Unsound(f"packed-refs is larger than {MAX_PACKED >> 20} MiB")

    def are_as_git_leaves_them(self) -> bool:
        if self._current(STASH) and not self._common.stat(f"logs/{STASH}"):
            return False
        text = self._packed()
        lines = 1 + text.count("\n^") + len(_PACKED.findall(text))
        return text.startswith(PACKED_HEADER) and text.count("\n") == lines and text.endswith("\n")

    def swap(self, name: str, old: str | None, new: str | None) -> bool:
        """Set or delete a ref, unless it is not `old`, is locked, or clashes with another's name."""
        folder = self._own if name == "HEAD" else self._common
        with suppress(BlockingIOError, NotADirectoryError), folder.locked(name):
            if self._current(name) != old or (old is None and self._clashes(name)):
                return False
            if new is None:
                self._delete(name)
            else:
                if old is None:
                    folder.remove(name)  # Folders that deleted refs left behind.
                folder.write(name, os.fsencode(new + "\n"))
            return True
        return False

    def log(self, name: str, old: str | None, new: str, message: str) -> None:
        folder = self._own if name == "HEAD" else self._common
        line = f"{old or _ZERO} {new} {signed()}\t{message}\n"
        with suppress(OSError), open(folder.open(f"logs/{name}", os.O_WRONLY | os.O_APPEND | os.O_CREAT), "wb") as file:
            file.write(os.fsencode(line))

    def restash(self, dropped: set[str], added: dict[str, str]) -> bool:
        with suppress(BlockingIOError), self._common.locked(STASH):
            stashes = self._stashes(self._current(STASH))
            if stashes := {oid: rest for oid, rest in stashes.items() if oid not in dropped} | added:
                self._common.write(f"logs/{STASH}", stash_log(stashes))
                self._common.write(STASH, f"{[*stashes][-1]}\n".encode())
            else:
                self._delete(STASH)
            return True
        return False

    def _stashes(self, top: str | None) -> dict[str, str]:
        lines = re.findall(_LOGGED, self._common.text(f"logs/{STASH}", 16 << 20)) if top is not None else []
        stashes = {oid: who + "\t" + re.sub(r"[\0-\37\177]", " ", message) for oid, who, message in lines}
        if top and OID.fullmatch(top):
            stashes.setdefault(top, f"{signed()}\tstash")
        return stashes

    def _packed(self) -> str:
        return self._common.text("packed-refs", MAX_PACKED)

    def _current(self, name: str) -> str | None:
        if loose := value_of(self._own if name == "HEAD" else self._common, name):
            return loose
        packed = self._packed()
        end = packed.find(f" {name}\n")
        return packed[end - 40 : end].lower() if end >= 40 else None

    def _clashes(self, name: str) -> bool:
        packed = self._packed()
        above = any(f" {name[: slash.start()]}\n" in packed for slash in re.finditer("/", name))
        return above or f" {name}/" in packed or any(self._common.walk(name))

    def _delete(self, name: str) -> None:
        with self._common.locked("packed-refs"):
            rest, count = re.subn(rf"(?m)^\w{{40}} {re.escape(name)}\n(?:\^.*\n)?", "", self._packed())
            if count:
                self._common.write("packed-refs", os.fsencode(rest))
            self._common.remove(name)
        self._common.remove(f"logs/{name}")
