"""Commits and trees, read from the host's objects or else from the box's."""

import heapq
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from stat import S_IFDIR, S_ISDIR
from typing import NamedTuple

from lcode_box.store.git.folder import Unsound
from lcode_box.store.git.objects import Objects

Entry = tuple[int, str]
"""A mode and an object's name."""

_COMMIT = re.compile(rb"tree ([0-9a-f]{40})\n((?:parent [0-9a-f]{40}\n)*)(?:.*\n)*?committer .*> +(\d{0,18})")
_MOST_COMMITS = 20_000
_RECENT_COMMITS = 2000
MOST_PATHS = 500_000
"""Each takes about 2 KB of memory while the index follows it."""
_DEEPEST = 200
_CLOCK_SKEW = 24 * 3600


class Commit(NamedTuple):
    tree: str
    parents: list[str]
    time: int


class History:
    def __init__(self, host: Objects, box: Objects) -> None:
        self.host, self.box = host, box
        self.commit = lru_cache(maxsize=_MOST_COMMITS)(self._commit)
        self.tree = lru_cache(maxsize=256)(self._tree)

    def read(self, oid: str, kind: str) -> bytes:
        found, content = (self.host if self.host.kind(oid) else self.box).read(oid)
        if found != kind:
            raise Unsound(f"object {oid[:12]} is no {kind}")
        return content

    def root(self, commit: str | None) -> str | None:
        return self.commit(commit).tree if commit else None

    def entry(self, commit: str | None, path: str) -> Entry | None:
        """The file, link or submodule at a path."""
        tree, entry = self.root(commit), None
        for name in path.split("/"):
            entry = self.tree(tree).get(name)
            tree = subtree(entry)
        return None if tree else entry

    def changes(self, old: str | None, new: str | None) -> Iterator[tuple[str, Entry | None, Entry | None]]:
        """Each file that differs between two commits."""
        pending, count = [("", self.root(old), self.root(new))], 0
        while pending:
            prefix, before, after = pending.pop()
            olds, news = self.tree(before), self.tree(after)
            for name in sorted({name for name, _ in olds.items() ^ news.items()}):
                was, now, count = olds.get(name), news.get(name), count + 1
                if count > MOST_PATHS or prefix.count("/") > _DEEPEST:
                    raise Unsound("it has too many paths, or nests them too deeply")
                if subtree(was) or subtree(now):
                    pending.append((f"{prefix}{name}/", subtree(was), subtree(now)))
                was, now = (None if subtree(each) else each for each in (was, now))
                if was != now:
                    yield prefix + name, was, now

    def ancestry(self, tips: Iterable[str | None]) -> Iterator[str]:
        """The tips and their ancestors, newest first, as far as is quick to go."""
        return islice(self._ancestry(tips), _MOST_COMMITS)

    def since(self, tips: Iterable[str | None], known: Iterable[str | None]) -> Iterator[str]:
        """The commits that lead to the tips and not to the `known` ones, as far as is quick to tell."""
        seen, pending = {None, *known}, list(tips)
        if seen.issuperset(pending):
            return
        seen.update(islice(self._ancestry(list(seen)), _RECENT_COMMITS))
        for oid in pending:
            if oid and oid not in seen:
                seen.add(oid)
                with suppress(Unsound):
                    pending += self.commit(oid).parents
                    yield oid

    def contains(self, tip: str | None, commit: str) -> bool:
        """Whether the commit is known to be the tip or one of its ancestors."""
        with suppress(Unsound):
            oldest = self.commit(commit).time - _CLOCK_SKEW
            for each in self.ancestry([tip]):
                if each == commit or self.commit(each).time < oldest:
                    return each == commit
        return False

    def _ancestry(self, tips: Iterable[str | None]) -> Iterator[str]:
        queue: list[tuple[int, int, str]] = []
        seen = set()
        while True:
            for oid in tips:
                if oid and oid not in seen:
                    seen.add(oid)
                    with suppress(Unsound):  # A tag, or the end of a shallow clone.
                        heapq.heappush(queue, (-self.commit(oid).time, len(seen), oid))
            if not queue:
                return
            yield (newest := heapq.heappop(queue)[2])
            tips = self.commit(newest).parents

    def _commit(self, oid: str) -> Commit:
        found = _COMMIT.match(self.read(oid, "commit"))
        if not found:
            raise Unsound(f"commit {oid[:12]} is malformed")
        return Commit(found[1].decode(), found[2].decode().split()[1::2], int(found[3] or 0))

    def _tree(self, oid: str | None) -> dict[str, Entry]:
        from dulwich.errors import ObjectFormatException
        from dulwich.objects import parse_tree

        try:
            entries = parse_tree(self.read(oid, "tree"), 20) if oid else ()
            return {os.fsdecode(name): (mode, child.decode()) for name, mode, child in entries}
        except (ObjectFormatException, ValueError) as error:
            raise Unsound(f"tree {oid} is malformed") from error


def render_tree(entries: dict[str, Entry]) -> bytes:
    order = sorted(entries.items(), key=lambda item: os.fsencode(item[0]) + b"/" * (item[1][0] == S_IFDIR))
    return b"".join(b"%o %b\0%b" % (mode, os.fsencode(name), bytes.fromhex(to)) for name, (mode, to) in order)


def subtree(entry: Entry | None) -> str | None:
    return entry[1] if entry and S_ISDIR(entry[0] & 0xFFFF) else None
