"""Brings an isolated session's commits to whatever the user has checked out, which is where its files go."""

import os
import shlex
from collections.abc import Collection
from contextlib import suppress
from copy import deepcopy
from itertools import islice, takewhile

from msgspec.structs import asdict

from lcode_box.store.git.folder import Unsound
from lcode_box.store.git.history import History
from lcode_box.store.git.importer import Importer
from lcode_box.store.git.index import Index, read_index
from lcode_box.store.git.making import Maker
from lcode_box.store.git.moving import AGREED
from lcode_box.store.git.pair import Pair, Restraints
from lcode_box.store.git.refs import HEADS, OID, is_rebasing, short
from lcode_box.store.git.review import working
from lcode_box.store.history import Shift

_MOST_NAMED = 10
_MOST_COUNTED = 500


class Landing(Importer):
    """`pending` are the workspace's paths whose change in the session is not being applied."""

    _AFTER_A_REFUSAL = "It stays in the session as {}. `lcode-box run --resume` can commit again without that change."

    def __init__(self, pair: Pair, restraints: Restraints, history: History, pending: Collection[str]) -> None:
        super().__init__(pair, restraints, history)
        self._pending = {path.removeprefix(pair.prefix) for path in pending if path.startswith(pair.prefix)}
        self._agreed, self._start = deepcopy(self._base), self._base.tip
        if not self._host.head:  # A repository that is yet to be created.
            self._host.head = self._found.head = self._box.head
        self._moved = (self._host.head, self._before) != (self._base.head, self._start)
        self._maker = Maker(history)

    def is_midway(self) -> bool:
        """Whether its files hold half of a merge or rebase."""
        return bool(self._box.merging and self._box.merging != self._base.merging) or is_rebasing(self._pair.private)

    def committed(self) -> list[str]:
        with suppress(Unsound):
            return [self._pair.prefix + path for path, _, _ in self._history.changes(self._start, self._box.tip)]
        return []

    def describe(self) -> list[str]:
        """What `run` would do."""
        if not self._pair.is_intact():
            return [f"The session's git folder{self._where} is damaged, so its commits go to a side branch."]
        box, host, notes = self._box, self._host, self._describe_commits()
        here = f"{short(host.branch or 'HEAD')}{self._where}"
        try:
            result, fits = self._result(box.tip), True
        except Unsound as why:
            result, fits = self._before, False
            notes.append(f"{here} stays as it is, because {why}.")
        if self._moved and result and result != self._before:
            notes.append(f"{here} {f'moves to {result[:8]}' if result == box.tip else 'gets them by a merge commit'}.")
        for name in self._changed():
            new, old = box.refs.get(name), host.refs.get(name)
            if new != old and name not in self._held(fits):
                what = "is deleted" if not new else f"moves from {old[:8]} to" if old else "is created at"
                notes.append(f"{short(name)}{self._where} {what}{f' {new[:8]}' if new else ''}.")
        if fits and not self._moved and box.head != host.head:
            notes.append(f"HEAD{self._where} goes from {short(host.head)} to {short(box.head)}.")
        for oid, rest in (self._base.stashes | box.stashes).items():
            title = rest.partition("\t")[2]
            if oid not in self._base.stashes:
                notes.append(f'`{self._git} stash list` gains "{title}".')
            elif oid not in box.stashes and fits and not self._pending:
                notes.append(f'`{self._git} stash list` loses "{title}".')
        return notes

    def run(self) -> list[str]:
        if not self._pair.is_intact():
            return super().run()
        box, tip = self._box, self._box.tip
        if tip and tip != self._start:
            tip = self._admit(box.branch or "HEAD", tip, self._base.refs.get(box.branch or "")) or self._start
        try:
            result = self._result(tip)
            if self._moved:
                self._join(result, tip)
            else:
                self._take_checkout()
        except Unsound as why:
            self._take_refs(held := self._held(fits=False))
            self._set_aside(str(why), held)
            self._take_stashes(drop=False)
        else:
            self._take_stashes(drop=not self._pending)
            if not self._moved and self._host.tip != tip:  # A lock or another worktree was in the way.
                tip = self._start
            self._staging.land(self._before, self._host.tip, tip, self._pending)
            self._name_what_is_stale()
        return self._finish()

    def shift(self) -> Shift | None:
        """With the ledger, so that after an undo the same commits can be applied again."""
        if shift := super().shift():
            shift.values[AGREED] = [asdict(self._agreed), asdict(self._base)]
        return shift

    def _result(self, tip: str | None) -> str | None:
        """The commit that the user's HEAD is to be at. Raises `Unsound` if it has to stay."""
        history, start, here = self._history, self._start, self._before
        if not tip or tip == start or (self._moved and self._has(here, tip)):
            return here
        if self.is_midway():
            raise Unsound("the session is in the middle of a merge or rebase")
        for path, _, _ in history.changes(start, tip):
            if path in self._pending:
                raise Unsound(f"the commits change {self._pair.prefix}{path}, which is not applied")
        if self._host.merging or is_rebasing(self._pair.own):
            raise Unsound("you are in the middle of a merge or rebase")
        if not self._moved:
            return tip
        if not (self._has(here, start) and self._has(tip, start)):
            raise Unsound("it and the session's commits do not both build on where the session began")
        if not here or self._has(tip, here):
            return tip
        ours = set(takewhile(lambda each: each != start, history.ancestry([here])))
        fork = next((each for each in history.ancestry([tip]) if each in ours or each == start), start)
        edits = {
            path: self._maker.merge(self._pair.prefix + path, old, history.entry(here, path), new)
            for path, old, new in history.changes(fork, tip)
        }
        return self._maker.commit([here, tip], edits, "Merge an isolated lcode-box session", like=tip)

    def _join(self, result: str | None, tip: str | None) -> None:
        """HEAD stays on the user's branch, and that takes the commits."""
        box, host, base = self._box, self._host, self._base
        self._maker.store()
        if result != self._before and not self._move(host.branch or "HEAD", result, "lcode-box: apply", forward=True):
            raise Unsound("your git has it locked or has just moved it")
        self._take_refs(held := self._held(fits=True))
        for name in held.intersection(self._changed()):
            new = tip if name == box.branch else box.refs.get(name)
            if new and self._has(host.tip, new):
                base.refs[name] = new
            elif not new or (new := self._admit(name, new, base.refs.get(name))):
                self._divert(name, new, "you have moved it or switched branches")
        if tip:
            base.head = box.head if base.refs.get(box.branch or "") == tip else tip

    def _held(self, fits: bool) -> set[str]:
        """The refs that do not simply follow the session's."""
        checked_out = {name for name in (self._found.branch, self._agreed.branch) if name}
        if not fits:
            return checked_out | self._found.refs.keys()
        return checked_out if self._moved else set()

    def _has(self, tip: str | None, commit: str | None) -> bool:
        return commit is None or self._history.contains(tip, commit)

    def _set_aside(self, why: str, names: Collection[str] | None = None) -> None:
        super()._set_aside(why, names)
        branch, tip = self._box.branch, self._box.tip
        if names and branch and branch != self._host.branch and tip and self._host.refs.get(branch) == tip:
            self._notices.append(f"HEAD{self._where} was left as it is, because {why}. {self._advice(branch, tip)}")

    def _advice(self, side: str, tip: str) -> str:
        """Applied files are in the way of a plain merge. Git can put them aside once it tracks them all."""
        if tip != self._box.tip:
            return super()._advice(side, tip)
        index, tree = Index(read_index(self._pair.own)[0]), self._pair.host_tree
        added = (path for path, _, new in self._history.changes(self._before, tip) if new)
        loose = [shlex.quote(path) for path in added if not index.get(path) and tree.stat(path)]
        add = f"{self._git} add {'-A' if len(loose) > _MOST_NAMED else ' '.join(['-f --', *loose])} && " * bool(loose)
        merge = f"{self._git} merge --autostash {shlex.quote(short(side))}"
        return f"The session's commits are on {short(side)}. To merge them: `{add}{merge}`"

    def _describe_commits(self) -> list[str]:
        history, notes = self._history, []
        changed = (name for name in self._changed() if name.startswith(HEADS))
        tips = [self._box.tip, *map(self._box.refs.get, changed)]
        theirs = filter(OID.fullmatch, self._base.refs.values())
        new = history.since(tips, [self._start, self._before, *theirs])
        commits = list(islice(new, _MOST_COUNTED))
        for oid in commits[:_MOST_NAMED]:
            with suppress(Unsound):
                subject = os.fsdecode(history.read(oid, "commit").partition(b"\n\n")[2].partition(b"\n")[0])
                parent = next(iter(history.commit(oid).parents), None)
                paths = [self._pair.prefix + path for path, _, _ in islice(history.changes(parent, oid), 6)]
                files = ", ".join(paths[:5]) + " and more" * (len(paths) > 5)
                notes.append(f"Commit {oid[:8]}: {subject[:72]} ({files or 'no files'})")
        more = len(commits) - _MOST_NAMED
        return notes + [f"And {more}{' or more' * (len(commits) == _MOST_COUNTED)} earlier commits."] * (more > 0)

    def _name_what_is_stale(self) -> None:
        """The commits may change a file that the box could not write, or that the journal does not hold."""
        pair = self._pair
        for path, old, new in self._history.changes(self._before, self._host.tip):
            now = working(pair.host_tree, path)
            if now != new and (self._review.guards(path, new) or (now == old and working(pair.tree, path) == new)):
                self._staging.tell_stale(path, bool(new), "apply does not write it")
