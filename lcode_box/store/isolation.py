"""An isolated session's private copy: making it, and merging its work into the workspace."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from stat import S_IFREG, S_ISDIR

from lcode_box.errors import StoreError
from lcode_box.guest.index import Change, look_at
from lcode_box.guest.watchlist import lineage
from lcode_box.policy.judge import Policy
from lcode_box.policy.modes import Mode
from lcode_box.policy.protected import in_git_folder
from lcode_box.policy.rules import Action
from lcode_box.policy.verdict import Verdict
from lcode_box.store import repository, restore
from lcode_box.store.folders import save_json, storing
from lcode_box.store.git import pair
from lcode_box.store.git.bridge import NESTED, printable
from lcode_box.store.git.repositories import Repositories
from lcode_box.store.history import History, Move, Shift, State, is_cache
from lcode_box.store.leftovers import writing
from lcode_box.store.listing import Listing
from lcode_box.store.sessions import Stored
from lcode_box.store.trees import copy_entry, discard, open_folder
from lcode_box.store.workspace import Tree
from lcode_box.store.writer import Writer


def make_copy(policy: Policy, session: Stored) -> list[str]:
    """Copy what the box would see, less dependency folders and bulk data. Returns the bulk data's paths."""
    location = session.tree(Path(policy.root)).location
    target, nested = Path(f"{location}.new"), []  # Renamed when whole: half a copy would look like deletions.
    discard(target)
    with closing(Listing(policy, Tree(policy.root, policy.root, session.project), watch=False)) as listing:
        listing.catch_up()
    survey = listing.survey
    with storing(target):
        target.mkdir(parents=True)
        for folder, entries in listing.index.folders():
            if in_git_folder(folder) or not (target / folder).is_dir():
                continue
            with open_folder(policy.root, folder) as source, open_folder(str(target), folder) as copy:
                for name, entry in entries.items():
                    path = os.path.join(folder, name)
                    if survey.hidden(path):
                        # A stand-in, where git may track it and would otherwise see a deletion.
                        if not survey.hidden(folder) and policy.unreadable.covers(path, S_ISDIR(entry.mode)):
                            (target / path).mkdir() if S_ISDIR(entry.mode) else (target / path).touch()
                    elif survey.unheld(path):
                        continue
                    elif folder and name == ".git" and S_ISDIR(entry.mode):
                        nested.append(folder)
                    elif S_ISDIR(entry.mode):
                        os.mkdir(name, dir_fd=copy)
                        os.chmod(name, entry.mode | 0o700, dir_fd=copy)
                    else:
                        with suppress(FileNotFoundError, PermissionError):
                            copy_entry(name, source, name, copy)
        session.git.mkdir(exist_ok=True)
        save_json(session.git / NESTED, pair.VERSION, {"folders": nested})
        target.rename(location)
    return survey.bulk()


class Merge:
    """One `apply`: first the plan, which changes nothing, and then `carry_out`."""

    def __init__(
        self,
        policy: Policy,
        history: History,
        session: Stored,
        paths: Sequence[str],
        approve: Callable[[Move, Verdict], bool],
    ) -> None:
        """`approve` is asked about each change that needs the user's own yes, as an edit of that path would."""
        self._history = history
        self._session = session
        self._root = root = policy.root
        with closing(Listing(policy, Tree(root, root, session.project), watch=False)) as listing:
            listing.catch_up()
        self._survey = listing.survey
        self._git = Repositories.of(session, Path(root), self._survey.restraints())
        if not paths and self._git.are_midway():
            raise StoreError(
                f"Session {session.id} is in the middle of a merge or rebase. Have it finished or aborted with "
                f"`lcode-box run --resume {session.id}`, or name the paths to apply as they are."
            )
        self._committed = {each for path in self._git.committed() for each in lineage(path)}
        every = history.unapplied(session.id, caches=True)
        every = [move for move in every if move.path in self._committed or not is_cache(move.path)]
        moves = [move for move in every if not paths or {"", *lineage(move.path)} & {*paths}]
        if unchanged := [path for path in paths if not any(path in ("", *lineage(move.path)) for move in moves)]:
            raise StoreError(f"The session has no unapplied change to {unchanged[0]}. `lcode-box diff` shows its work.")
        refused: dict[str, str] = {}
        for move in moves:
            verdict = self._judge(policy, move)
            if verdict.effect == "deny":
                refused[move.path] = verdict.reason
            elif verdict.effect == "ask" and not approve(move, verdict):
                refused[move.path] = f"it needs your own yes at a terminal: {verdict.reason}"
        self._moves = [move for move in moves if move.path not in refused]
        harmless = [
            move._replace(new=move.new and State(move.new.mode & ~0o6000, move.new.digests)) for move in self._moves
        ]
        self.replay = restore.plan(history, root, harmless, merging=True)
        self.replay.left |= refused
        self._passed_over = _undone(history, session) | ({move.path for move in every} - {move.path for move in moves})
        self.notes = [*self._settle_by_products(), *self._git.describe(self._pending())]
        """What to show before the question, besides the files."""
        self.shifts: list[Shift] = []
        """What `carry_out` changed in git."""
        self.refused = False
        """Whether `carry_out` refused a commit or a stash."""

    def carry_out(self, logged: bool = True) -> list[str]:
        """Returns what there is to say about the session's commits.

        Unless `logged`, the caller's own journal records the files and the `shifts` for undo.
        """
        with writing(self._session.project):
            return self._carry_out(logged)

    def _carry_out(self, logged: bool) -> list[str]:
        history, session, left = self._history, self._session, self.replay.left
        # Logged first: after a kill halfway, undo then knows every path that may have been written.
        with history.transaction():
            step = history.begin_step("", session.id, f"apply of {session.title}")
            for move in self.replay.writes if logged else ():
                history.log(step, move)
        restore.carry_out(history, Writer(self._root, session.project), self.replay)
        with history.transaction():
            for path, _, new in self._moves:
                if new is None and left.get(path) == restore.IN_USE:
                    del left[path]  # Git, too, just leaves such a folder.
                if path not in left:
                    history.log_applied(step, path, new)
        # What they track is the box's word, so the survey must know them before they are filled.
        if made := [Change(path, None, look_at(f"{self._root}/{path}"), True) for path in self._git.create()]:
            self._survey.take_in(made, by_box=True)
        notices, self.shifts, self.refused = self._git.land(self._pending())
        with history.transaction():
            history.log_shifts(step, self.shifts if logged else ())
        return notices

    def _pending(self) -> set[str]:
        return self._passed_over | self.replay.left.keys()

    def _settle_by_products(self) -> list[str]:
        """Where both sides wrote a file that git ignores, as by running the tests, the user's stays."""
        trees, tracked = (self._root, self._session.tree(Path(self._root)).location), repository.Tracked(self._root)
        settled = [
            path
            for path, reason in self.replay.left.items()
            if reason == restore.CONFLICT
            and not (path in self._committed or tracked.file(path))
            and any(repository.is_ignored(tree, path + "/" * os.path.isdir(f"{tree}/{path}")) for tree in trees)
        ]
        for path in settled:
            del self.replay.left[path]
        names = ", ".join(settled[:5]) + f" and {len(settled) - 5} more" * (len(settled) > 5)
        return printable([f"Both sides wrote {names}, which git ignores. Yours stays."] * bool(settled))

    def _judge(self, policy: Policy, move: Move) -> Verdict:
        state, location = move.new or move.old, f"{self._root}/{move.path}"
        mode = state.mode if state else S_IFREG
        verdict = policy.judge(Action("edit", location + "/" * S_ISDIR(mode)), Mode.AUTO_EDIT, self._root)
        return self._survey.tighten(verdict, "edit", location, mode)


def _undone(history: History, session: Stored) -> set[str]:
    """The paths whose last change in the copy was undone. The session's commits may still hold that change."""
    paths: set[str] = set()
    for step in (step for step in history.steps(session.id) if step.tree):
        changed = {move.path for move in history.moves([step])}
        paths = paths | changed if step.undone else paths - changed
    return paths
