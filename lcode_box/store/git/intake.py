"""Copies the box's objects to the host, each after all that it names, and only what `git fsck` would pass."""

import re
from collections.abc import Callable
from stat import S_IFDIR, S_IFLNK, S_IFREG

from lcode_box.store.git.folder import Unsound
from lcode_box.store.git.history import Entry, History, render_tree, subtree

SUBMODULE = 0o160000
_FILE_MODES = (S_IFREG | 0o644, S_IFREG | 0o755, S_IFLNK, SUBMODULE)
_MOST_BYTES = 2 << 30
_PERSON = rb"[^<>\n\0]* <[^<>\n\0]*> (?:0|[1-9]\d{0,17}) [+-]\d{4}\n"
_REST = rb"(?!author )(?>[^\n\0]+\n)*+(?:\n[^\0]*)?"
_COMMIT = re.compile(rb"tree \w{40}\n(?:parent [0-9a-f]{40}\n)*author %bcommitter %b%b" % (_PERSON, _PERSON, _REST))
_TAG = re.compile(rb"object ([0-9a-f]{40})\ntype (commit|tag)\ntag [^\n\0]+\ntagger %b%b" % (_PERSON, _REST))
# What some file system takes for `.git`, once the characters that macOS ignores are gone.
_BAD_NAME = re.compile(r"(?is)\.{0,2}|(?:.*\\)?(?:\.git|git~1)[. ]*(?:[:\\].*)?")
_IGNORED = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


def check_path(path: str) -> None:
    if len(path) > 4000 or any(map(_BAD_NAME.fullmatch, _IGNORED.sub("", path).split("/"))):
        raise Unsound(f"it holds the path {path[:200]!r}")


class Intake:
    def __init__(self, history: History) -> None:
        self._history = history
        self._room = _MOST_BYTES

    def commit(self, tip: str, review: Callable[[str], None]) -> None:
        """`review` sees each commit that is new to the host, after its parents, and may raise `Unsound`."""
        history, pending = self._history, [tip]
        while pending:
            oid = pending[-1]
            if self._present(oid, "commit"):
                pending.pop()
                continue
            commit = history.commit(oid)
            if missing := [parent for parent in commit.parents if not self._present(parent, "commit")]:
                pending += missing
                continue
            content = history.read(oid, "commit")
            if not _COMMIT.fullmatch(content):
                raise Unsound(f"commit {oid[:12]} is malformed")
            review(oid)
            self._tree(commit.tree, [history.root(parent) for parent in commit.parents])
            self._add(oid, "commit", content)

    def tag(self, oid: str, review: Callable[[str], None]) -> None:
        """What a ref under refs/tags may name: a commit, or a tag that leads to one."""
        history = self._history
        tags: list[tuple[str, bytes]] = []
        kind = history.host.kind(oid) or history.box.kind(oid)
        while kind == "tag" and not self._present(oid, "tag"):
            content = history.read(oid, "tag")
            if not (found := _TAG.fullmatch(content)) or len(tags) > 8:
                raise Unsound("it is malformed, or tags something other than a commit")
            tags.append((oid, content))
            oid, kind = found[1].decode(), found[2].decode()
        if kind != "tag":
            self.commit(oid, review)
        for oid, content in reversed(tags):
            self._add(oid, "tag", content)

    def file(self, entry: Entry) -> None:
        mode, oid = entry
        if mode not in _FILE_MODES or not oid.strip("0"):
            raise Unsound("it holds a malformed entry")
        if mode != SUBMODULE and not self._present(oid, "blob"):
            self._add(oid, "blob", self._history.read(oid, "blob"))

    def _tree(self, oid: str, bases: list[str | None]) -> None:
        """What the `bases` hold is not looked at: that is quicker, and a partial clone may lack it."""
        if self._present(oid, "tree"):
            return
        entries, known = self._history.tree(oid), [self._history.tree(base) for base in bases]
        content = render_tree(entries)
        if content != self._history.read(oid, "tree") or any("/" in name for name in entries):
            raise Unsound(f"tree {oid[:12]} is malformed")
        for name, entry in entries.items():
            if all(entry != base.get(name) for base in known):
                check_path(name)
                if entry[0] == S_IFDIR:
                    self._tree(entry[1], [subtree(base.get(name)) for base in known])
                else:
                    self.file(entry)
        self._add(oid, "tree", content)

    def _present(self, oid: str, kind: str) -> bool:
        found = self._history.host.kind(oid)
        if found not in (kind, None):
            raise Unsound(f"object {oid[:12]} is no {kind}")
        return found is not None

    def _add(self, oid: str, kind: str, content: bytes) -> None:
        self._room -= max(len(content), 4096)
        if self._room < 0:
            raise Unsound(f"more than {_MOST_BYTES >> 30} GiB would cross at once")
        self._history.host.add(oid, kind, content)
