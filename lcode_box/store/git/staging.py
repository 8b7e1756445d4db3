"""Takes what the box has staged to the host, path by path, so that each side's changes survive the other's."""

import shlex
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from lcode_box.store.git.folder import Unsound
from lcode_box.store.git.giving import index_digest
from lcode_box.store.git.history import MOST_PATHS, History
from lcode_box.store.git.index import (
    ASSUMED,
    INTENDED,
    MAX_INDEX,
    SKIPPED,
    Index,
    Staged,
    Stages,
    entry_count,
    meaning,
    plain,
    read_index,
)
from lcode_box.store.git.intake import SUBMODULE, Intake, check_path
from lcode_box.store.git.making import Edits, Maker
from lcode_box.store.git.pair import Ledger, Pair
from lcode_box.store.git.refs import Snapshot
from lcode_box.store.git.review import Review

_Changes = dict[str, tuple[list[Stages], Stages]]
"""By path: what the host may have there for the change to apply, and what it then gets."""


class Staging:
    def __init__(
        self, pair: Pair, ledger: Ledger, history: History, intake: Intake, review: Review, keep: Callable[[Edits], str]
    ) -> None:
        """`keep` makes staged files reachable, before they are replaced."""
        self.notices: list[str] = []
        self.replaced: dict[str, list[Any]] = {}
        """By path, what the host had staged and what it has now, in the form that `restore` takes."""
        self._keep = keep
        self._pair, self._ledger, self._history, self._intake, self._review = pair, ledger, history, intake, review

    def take(self, before: str | None, host: Snapshot) -> None:
        """Apply the box's changes to the host's index. `before` is the commit that the host's HEAD was at."""
        try:
            self._take(before, host)
        except Unsound as error:  # HEAD has moved by now, so this must not end the session.
            self.notices.append(
                f"The host's git index cannot follow HEAD, because {error}. `git reset` there mends it."
            )
            self._ledger.index, self._ledger.index_waits = "", False

    def _take(self, before: str | None, host: Snapshot) -> None:
        pair, ledger = self._pair, self._ledger
        try:
            data, seen = read_index(pair.private)[0], pair.books.read("index", MAX_INDEX) or b""
            if data == seen and before == host.tip:
                return
            if seen and not data:
                raise Unsound("it is gone")
            box = _boxs_index(data, entry_count(seen))
        except Unsound as error:
            self.notices.append(f"The box's git index was made anew from the host's, because {error}.")
            ledger.index, ledger.index_waits = "", False
            self._apply(self._following(before, host.tip), before, host.tip)
            return
        changes = self._changes(box, before, host)
        del box
        ledger.index_waits = not self._apply(changes, before, host.tip)
        if not ledger.index_waits:
            pair.books.write("index", data)

    def land(self, before: str | None, after: str | None, tip: str | None, pending: Collection[str]) -> None:
        """Bring the host's index along as its HEAD takes in an isolated session's `tip`."""
        history, given, maker = self._history, self._review.given, Maker(self._history)
        changes = self._following(before, after)
        with suppress(Unsound):
            host = Index(read_index(self._pair.own)[0])
            for path, (expected, new) in changes.items():
                current = host.get(path)
                expected.append(given.get(path))
                if meaning(current) not in map(meaning, expected):
                    # What the user has staged since would otherwise stage the reversal of these commits.
                    sides = (stages[0].entry if 0 in stages else None for stages in (expected[0], current, new))
                    try:
                        new = plain(maker.merge(path, *sides))
                    except Unsound:
                        self.notices.append(
                            f"What you had staged for {self._pair.prefix}{path} conflicts with the commits, so it was "
                            "unstaged. It is kept under refs/lcode-box/dropped/."
                        )
                    changes[path] = [current], new
            box = _boxs_index(read_index(self._pair.private)[0], len(given.paths()))
            for path in box.differences(given) if self._pair.private.stat("index") else ():
                staged, committed = box.get(path), history.entry(after, path)
                expected = changes[path][0] if path in changes else [given.get(path)]
                if path in pending or meaning(given.get(path)) == meaning(staged) or any(staged):
                    continue
                if meaning(staged) == meaning(plain(history.entry(tip, path))):
                    changes.setdefault(path, (expected, plain(committed)))
                elif (
                    committed == history.entry(tip, path)
                    and meaning(host.get(path)) in map(meaning, [given.get(path), plain(history.entry(before, path))])
                    and self._admit(path, staged, Snapshot(after or ""))
                ):
                    changes[path] = expected, {at: each._replace(stat=bytes(40)) for at, each in staged.items()}
        maker.store()
        self._apply(changes, before, after)

    def restore(self, moves: dict[str, list[Any]], before: str | None, after: str | None) -> None:
        """Take each path from the first of its two states to the second, unless the user has staged another."""
        changes: _Changes = {path: ([_loaded(left)], _loaded(target)) for path, (left, target) in moves.items()}
        self._apply({path: each for path, each in changes.items() if self._exists(each[1], path, after)}, before, after)

    def tell_stale(self, path: str, tracked: bool, why: str) -> None:
        git, whole = self._pair.git_command, self._pair.prefix + path
        mend = f"{git} restore -- {shlex.quote(path)}" if tracked else f"rm -- {shlex.quote(whole)}"
        self.notices.append(
            f"{whole} was not changed, because {why}, so it differs from what git has checked out. Do not stage it in "
            f"the box. On the host, `{mend}` brings it up to date, and `git add` keeps it as it is."
        )

    def _exists(self, stages: Stages, path: str, head: str | None) -> bool:
        entries = {each.entry for each in stages.values() if not each.flags} - {self._history.entry(head, path)}
        return all(mode == SUBMODULE or self._history.host.kind(oid) for mode, oid in entries)

    def _following(self, before: str | None, after: str | None) -> _Changes:
        return {path: ([plain(old)], plain(new)) for path, old, new in self._history.changes(before, after)}

    def _changes(self, box: Index, before: str | None, host: Snapshot) -> _Changes:
        review, history = self._review, self._history
        # An entry that stayed as it was while HEAD moved under it is a staged change too.
        moved = {path for path, _, new in history.changes(before, host.tip) if review.guards(path, new)}
        changes: _Changes = {}
        for path in sorted(moved.union(box.differences(review.given))):
            old, new = review.given.get(path), box.get(path)
            if review.hides(path):
                self._ledger.index = ""
            if meaning(old) == meaning(new) and path not in moved:
                continue
            expected = [old]
            if not self._admit(path, new, host):
                self._ledger.index = ""
                expected, new = [plain(history.entry(before, path))], plain(history.entry(host.tip, path))
                if expected == [new]:
                    continue
            changes[path] = expected, new
            if not any(new) and review.left_behind(path, new[0].entry if new else None, host.tip):
                self.tell_stale(path, bool(new), "the box cannot write it")
        return changes

    def _admit(self, path: str, stages: Stages, host: Snapshot) -> bool:
        told = (path, stages[0].entry if 0 in stages else None) in self._review.refused
        try:
            check_path(path)
            if 0 in stages and len(stages) > 1:
                raise Unsound("it is in conflict and resolved at once")
            self._review.staged(path, stages, host)
            for staged in stages.values():
                if staged.entry != self._history.entry(host.tip, path):  # Which a partial clone may lack.
                    self._intake.file(staged.entry)
        except Unsound as error:
            self.notices += [f"Unstaged {self._pair.prefix}{path[:200]}, because {error}."] * (not told)
            return False
        return True

    def _apply(self, changes: _Changes, *heads: str | None) -> bool:
        """False if the host's index was left as it is. What the commits `heads` hold need not be kept."""
        own, hidden = self._pair.own, sorted(self._review.hidden)
        if not changes:
            return True
        try:
            with own.locked("index"):
                data, modified = read_index(own)
                index, modified = Index(data), modified or time.time_ns()
                in_step = index_digest(data, hidden) == self._ledger.index
                added, old = [], {}
                for path, (expected, new) in changes.items():
                    current = index.get(path)
                    if meaning(current) != meaning(new) and meaning(current) in map(meaning, expected):
                        index.set(path, {at: self._vetted(path, each, current, modified) for at, each in new.items()})
                        added += [path] * (0 not in current)
                        old[path] = current
                for path in index.clashes(added):
                    index.set(path, {})
                    in_step = False
                entries = {
                    path: each[0].entry for path, each in old.items() if 0 in each and not each[0].flags & INTENDED
                }
                if only_staged := {
                    path: entry
                    for path, entry in entries.items()
                    if all(entry != self._history.entry(head, path) for head in heads)
                }:
                    self._keep(only_staged)
                own.write("index", data := index.render(), modified)
        except (BlockingIOError, Unsound) as error:
            self.notices += [
                f"The host's git index was not updated, because {getattr(error, 'strerror', error)}. If `git status` "
                "is still wrong after the session, `git reset` mends it."
            ] * (not self._ledger.index_waits)
            return False
        self.replaced |= {path: [_saved(stages), _saved(index.get(path))] for path, stages in old.items()}
        self._ledger.index = index_digest(data, hidden) if in_step else ""
        return True

    def _vetted(self, path: str, staged: Staged, current: Stages, modified: int) -> Staged:
        """Without what would let the box keep a change out of the host's `git status`.

        The index keeps its time, and git compares the content of each file whose stat data is not older.
        """
        flags = staged.flags & INTENDED | (current[0].flags & (ASSUMED | SKIPPED) if 0 in current else 0)
        if staged.flags & SKIPPED and self._pair.own.stat("info/sparse-checkout") and not self._pair.tree.stat(path):
            flags |= SKIPPED
        return Staged(staged.entry, flags, staged.stat if staged.modified >= modified else bytes(40))


def _boxs_index(data: bytes, given: int) -> Index:
    if entry_count(data) > given + MOST_PATHS:
        raise Unsound("too many paths were added at once")
    return Index(data)


def _saved(stages: Stages) -> list[list[Any]]:
    return [[stage, *entry, flags] for stage, (entry, flags) in meaning(stages).items()]


def _loaded(rows: list[list[Any]]) -> Stages:
    return {stage: Staged((mode, oid), flags) for stage, mode, oid, flags in rows}
