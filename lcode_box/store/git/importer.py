"""Brings what the box did to its refs to the host. It writes nothing in the private folder."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial

from lcode_box.store.git.folder import Unsound
from lcode_box.store.git.history import History
from lcode_box.store.git.moving import Mover
from lcode_box.store.git.pair import Pair, Restraints
from lcode_box.store.git.refs import HEADS, OID, PER_WORKTREE, STASH, TAGS, is_branch, is_rebasing, is_valid, short

_CROSSING = (HEADS, TAGS, "refs/notes/", "refs/remotes/")
_MOST_REFS = 20_000
_AUTOSTASHES = ("MERGE_AUTOSTASH", "rebase-merge/autostash", "rebase-apply/autostash")


class Importer(Mover):
    _AFTER_A_REFUSAL = (
        "It was taken off the branch, and the files are as they were. Commit again without that change; until the "
        "session ends, the box has the refused work as {}."
    )

    def __init__(self, pair: Pair, restraints: Restraints, history: History) -> None:
        super().__init__(pair, restraints, history)
        self._base, self._box = self._ledger.base, pair.box_refs.snapshot()
        self.refused = False

    @property
    def must_retry(self) -> bool:
        return self._ledger.index_waits

    def run(self) -> list[str]:
        if not self._pair.is_intact():
            self._notices.append(f"The box's git folder{self._where} was damaged. The real one is unharmed.")
            self._set_aside("the box's git folder was damaged")
            self._take_stashes(drop=False)
            return self._notices
        self._take_checkout()
        self._take_stashes()
        self._staging.take(self._before, self._host)
        self._take_merging()
        return self._finish()

    def _take_checkout(self) -> None:
        head_may_move, branch = self._host.head == self._base.head, self._host.branch
        self._take_refs()
        self._take_head(head_may_move)
        if branch and branch == self._host.branch and self._before and not self._host.tip:
            self._refs.swap(branch, None, self._before)
            self._host.refs[branch] = self._before
            self._divert(branch, None, "the host has it checked out")

    def _finish(self) -> list[str]:
        self._keep_autostashes()
        self._release()
        self._pair.save(self._ledger)
        return self._notices

    def _changed(self) -> list[str]:
        """Deletions come first, since they may free a name."""
        base, box = self._base.refs, self._box.refs
        names = {name for name, _ in base.items() ^ box.items() if not name.startswith(PER_WORKTREE)}
        direct = (name for name in names if all(OID.fullmatch(side[name]) for side in (base, box) if name in side))
        return sorted(direct, key=lambda name: (name in box, name))

    def _take_refs(self, held: Collection[str] = ()) -> None:
        changed = [name for name in self._changed() if name not in held]
        elsewhere = self._pair.used_elsewhere() if changed else set()
        if more := len(changed[_MOST_REFS:]):
            self._notices.append(
                f"Only {_MOST_REFS:,} refs{self._where} can change at once. {more:,} more were put back."
            )
        for name in changed[:_MOST_REFS]:
            old, new, theirs = self._base.refs.get(name), self._box.refs.get(name), self._host.refs.get(name)
            if not (name.startswith(_CROSSING) and is_valid(name)):
                self._notices.append(f"The ref {name[:200]}{self._where} cannot leave the box, and was put back.")
                continue
            if new and not (new := self._admit(name, new, old)):
                continue
            if new != theirs:
                forward = bool(theirs and new and self._history.contains(new, theirs))
                if name in elsewhere:
                    self._divert(name, new, "another worktree has it checked out")
                    continue
                if theirs != old and not (forward and name.startswith(HEADS)):
                    self._divert(name, new, "it also moved on the host")
                    continue
                if not self._move(name, new, "lcode-box: moved in the box", forward):
                    self._divert(name, new, "the host's git has it locked, has moved it or has a name like it")
                    continue
            self._base.refs.update({name: new}) if new else self._base.refs.pop(name, None)

    def _take_head(self, may_move: bool) -> None:
        box, host = self._box, self._host
        new, old = box.head, host.head
        if new == self._base.head:
            return
        if not box.branch:
            new = self._admit("HEAD", new, None) or old
        elif not is_branch(box.branch):
            self._notices.append(f"HEAD{self._where} was put back, because it named no branch.")
            return
        elif new != old and box.branch in self._pair.used_elsewhere():
            self._notices.append(f"Another worktree has {short(box.branch)} checked out, so HEAD is detached here.")
            new = box.tip if box.tip and self._history.host.kind(box.tip) == "commit" else old
        elif box.tip and box.branch not in host.refs:  # The branch did not cross, and would look unborn.
            new = old
        if new == old or (may_move and self._switch(new)):
            self._base.head = new
        elif box.branch:
            self._notices.append(f"HEAD{self._where} also moved on the host, so it is not on {short(new)}.")
        else:
            self._divert("HEAD", new, "it also moved on the host")

    def _take_stashes(self, drop: bool = True) -> None:
        base, box = self._base.stashes, self._box.stashes
        dropped = {oid for oid in base if oid not in box and drop}
        added = {oid: box[oid] for oid in box if oid not in base and self._admit_stash(oid)}
        if self._restash(dropped, added):
            self._base.stashes = {oid: rest for oid, rest in base.items() if oid not in dropped} | added
        else:
            for oid in added:
                self._divert("stash", oid, "the host's git has it locked")

    def _take_merging(self) -> None:
        """So that the user can finish, or abort, a merge that the box left in conflict."""
        merging = self._box.merging
        if merging == self._base.merging or self._host.merging != self._base.merging:
            return
        with suppress(Unsound):
            for oid in (line for name in merging if name != "MERGE_MSG" for line in merging[name].splitlines()):
                if not OID.fullmatch(oid):
                    return
                self._intake.commit(oid, self._review.commit)
            for name in {*merging, *self._base.merging}:
                self._pair.own.ensure(name, self._pair.private.read(name) if name in merging else None)
            self._base.merging = self._host.merging = merging

    def _keep_autostashes(self) -> None:
        """They hold uncommitted work that only the private folder knows of."""
        private = self._pair.private
        found = [oid for name in _AUTOSTASHES if OID.fullmatch(oid := private.text(name).strip())]
        kept = [self._keep("autostash", oid) for oid in found if self._admit_stash(oid)]
        was, self._ledger.rebasing = self._ledger.rebasing, is_rebasing(private)
        if self._ledger.rebasing and not was:
            self._notices.append(f"A rebase{self._where} is under way. Only the box can continue or abort it.")
        self._notices += [
            f"Uncommitted changes{self._where} were stashed for now, and are kept as {name}."
            for name in kept
            if name not in self._host.refs
        ]

    def _set_aside(self, why: str, names: Collection[str] | None = None) -> None:
        """Take the box's commits, on all branches or on these, and move nothing of the user's."""
        branches = (name for name in filter(is_branch, self._changed()) if names is None or name in names)
        tips = {name: self._box.refs.get(name) for name in branches}
        if not self._box.branch and self._box.head != self._base.head:
            tips["HEAD"] = self._box.tip
        for name, tip in tips.items():
            if tip and (tip := self._admit(name, tip, self._base.refs.get(name))) and tip != self._host.refs.get(name):
                self._divert(name, tip, why)

    def _admit(self, name: str, tip: str, old: str | None) -> str | None:
        """Copy what a ref names. Returns what it may name: of a branch, the commits before a refused one."""
        take = self._intake.tag if name.startswith(TAGS) else self._intake.commit
        try:
            take(tip, partial(self._review.commit, ref=name))
            return tip
        except (Unsound, RecursionError) as error:
            why = error if isinstance(error, Unsound) else "its folders are nested too deeply"
            refusal = f"Refused a commit on {short(name)}{self._where}, because {why}."
            self._notices.append(f"{refusal} {self._AFTER_A_REFUSAL.format(tip[:12])}")
            self.refused = True
        with suppress(Unsound):
            while name.startswith((HEADS, "HEAD")) and (parents := self._history.commit(tip).parents):
                if self._history.host.kind(tip := parents[0]) == "commit":
                    return tip if old is None or self._history.contains(tip, old) else None
        return None

    def _admit_stash(self, oid: str) -> bool:
        try:
            self._intake.commit(oid, partial(self._review.commit, ref=STASH))
        except (Unsound, RecursionError) as error:
            self._notices.append(
                f"Refused a stash{self._where}, because {error}. Get its changes back now, in the box, with "
                f"`git cherry-pick -n -m 1 {oid[:12]}`; its untracked files are in {oid[:12]}^3."
            )
            self.refused = True
            return False
        return True

    def _divert(self, name: str, new: str | None, why: str) -> None:
        stays = f"{short(name)}{self._where} was left as it is, because {why}."
        if new is None:
            return self._notices.append(stays)
        label = f"{short(name).replace('/', '-')}-{new[:8]}"
        space = HEADS if self._history.host.kind(new) == "commit" else TAGS
        side = self._create([f"{space}lcode-box/{label}", f"{space}lcode-box-{label}"], new)
        self._notices.append(f"{stays} {self._advice(side, new)}")

    def _advice(self, side: str, tip: str) -> str:
        return f"The box's commits are on {short(side)}; merge that to get them."
