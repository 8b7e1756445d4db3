"""Takes the user's refs, HEAD, stashes and index back to before a step, or forward again."""

import shlex
from typing import Any

from msgspec.structs import asdict

from lcode_box.store.git.history import History
from lcode_box.store.git.moving import AGREED, STAGED, STASHED, Mover, values_of
from lcode_box.store.git.pair import UNRESTRAINED, Pair
from lcode_box.store.git.refs import MERGING, OID, Snapshot, is_rebasing, short
from lcode_box.store.history import Shift


class Rewind(Mover):
    def __init__(self, pair: Pair, history: History, shifts: list[Shift], redo: bool) -> None:
        super().__init__(pair, UNRESTRAINED, history)
        self._verb = "redo" if redo else "undo"
        self._now = values_of(self._host)
        self._moves = {name: both if redo else both[::-1] for name, both in _net(shifts).items()}
        """What the step left each at, and what it is to be."""
        self._checkout = ["HEAD", *(head[5:] for head in self._moves["HEAD"] if head.startswith("ref: "))]

    def describe(self) -> list[str]:
        if why := self._obstacle():
            return [self._stays(why)]
        notes = []
        for name, target in self._due().items():
            if name.startswith(STASHED):
                notes.append(f"Stash {name[len(STASHED) :][:8]}{self._where} {'returns' if target else 'is dropped'}.")
            elif name in MERGING:
                notes.append(f"The unfinished merge{self._where} {'is under way again' if target else 'is ended'}.")
            elif name != "MERGE_MSG":
                goes = f"goes from {_shown(self._now.get(name))} to {_shown(target)}" if target else "is deleted"
                notes.append(f"{short(name)}{self._where} {goes}.")
        if notes:
            notes.append("Commits that no branch has then are kept under refs/lcode-box/dropped/.")
        elif self._staged():
            notes.append(f"What is staged{self._where} is put back.")
        left = (name for name, both in self._moves.items() if name.startswith("refs/") and not self._is_free(name))
        return notes + [f"{short(name)}{self._where} stays as it is: it was moved or checked out." for name in left]

    def run(self) -> list[str]:
        if self._obstacle():
            return []
        due = self._due()
        # HEAD leaves a branch before that is deleted, and a deletion may free a name.
        for name in sorted(due, key=lambda name: (name != "HEAD", bool(due[name]))):
            if not self._put(name, due[name]):
                if name in self._checkout:
                    return [self._stays("your git has it locked or has just moved it")]
                self._notices.append(f"{short(name)}{self._where} stays as it is, because your git has it locked.")
        self._staging.restore(self._staged(), self._before, self._host.tip)
        if AGREED in self._moves and asdict(self._ledger.base) == self._moves[AGREED][0]:
            self._ledger.base = Snapshot(**self._moves[AGREED][1])
            self._pair.save(self._ledger)
        self._release()
        return self._notices

    def _put(self, name: str, target: str | None) -> bool:
        if name.startswith(STASHED):
            oid = name.removeprefix(STASHED)
            return self._restash(set(), {oid: target}) if target else self._restash({oid}, {})
        if name.startswith("refs/"):
            return self._move(name, target, f"lcode-box: {self._verb}")
        if name == "HEAD":
            return self._switch(target or "")
        self._pair.own.ensure(name, target.encode(errors="surrogateescape") if target else None)
        return True

    def _due(self) -> dict[str, str | None]:
        names = (name for name in self._moves if not name.startswith((STAGED, AGREED)) and self._is_free(name))
        return {name: self._moves[name][1] for name in names if self._moves[name][1] != self._now.get(name)}

    def _staged(self) -> dict[str, list[Any]]:
        return {name.removeprefix(STAGED): both for name, both in self._moves.items() if name.startswith(STAGED)}

    def _is_free(self, name: str) -> bool:
        """Whether it is still where the step left it, or already where it is to go."""
        left, target = self._moves[name]
        wanted = name.removeprefix(STASHED) if name.startswith(STASHED) else target or ""
        if OID.fullmatch(wanted) and not self._history.host.kind(wanted):
            return False
        now = self._now.get(name)
        return now == target or (now == left and not {name, (target or "")[5:]} & self._pair.used_elsewhere())

    def _obstacle(self) -> str | None:
        if is_rebasing(self._pair.own) or not self._host.merging.keys() <= self._moves.keys():
            return "you are in the middle of a merge or rebase"
        if not all(self._is_free(name) for name in self._checkout if name in self._moves):
            return "you have committed or switched branches since"
        return None

    def _stays(self, why: str) -> str:
        host, head = self._host, self._moves["HEAD"][1]
        branch = head[5:] if head.startswith("ref: ") else None
        tip = self._moves[branch][1] if branch in self._moves else head
        reset = f"{self._git} reset -q {tip[:12]}" if tip else f"{self._git} read-tree --empty"
        if head != host.head or not tip:
            point = f"symbolic-ref HEAD {shlex.quote(branch)}" if branch else f"update-ref --no-deref HEAD {head[:12]}"
            unborn = f" && {self._git} update-ref -d HEAD" * (not tip)
            reset = f"{self._git} {point}{unborn} && {reset}"
        return (
            f"HEAD{self._where} stays on {short(host.branch or 'no branch')} at {_shown(host.tip)}, because {why}. "
            f"So git will show this {self._verb} as uncommitted changes. To put it on "
            f"{short(branch or 'no branch')} at {_shown(tip)}, with the files left as they are: `{reset}`"
        )


def _net(shifts: list[Shift]) -> dict[str, list[Any]]:
    """Where the user moved a ref between two of a step's commands, only what came after that."""
    net: dict[str, list[Any]] = {}
    for _, values in shifts:
        broken = {name for name, (old, _) in values.items() if name in net and net[name][1] != old}
        if any(name == "HEAD" or name.startswith("refs/") for name in broken):
            net = {}
        for name, (old, new) in values.items():
            net[name] = [net[name][0] if name in net and name not in broken else old, new]
    return net


def _shown(value: str | None) -> str:
    return "no commit" if not value else value[:8] if OID.fullmatch(value) else short(value)
