"""Does for the call in which a controller was killed what its journal would have done."""

import os
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from stat import S_IFLNK

from lcode_box.box.recovery import adopt_handover
from lcode_box.box.scratch import VERSION
from lcode_box.guest.frames import SWEPT
from lcode_box.guest.index import Index
from lcode_box.guest.watcher import Watcher
from lcode_box.guest.watchlist import Watchlist, is_dependency_folder, lineage
from lcode_box.policy.protected import in_git_folder
from lcode_box.store.audit import Audit
from lcode_box.store.folders import load_json
from lcode_box.store.git.bridge import Bridge
from lcode_box.store.git.pair import Restraints
from lcode_box.store.history import BACKGROUND, History, Shift
from lcode_box.store.journal import record_change
from lcode_box.store.patch import of_files
from lcode_box.store.sessions import Stored
from lcode_box.store.snapshot import Sighting, Snapshot, Steps, signature
from lcode_box.store.workspace import Tree
from lcode_box.store.writer import TAKEN_BACK, Writer

_CAUSE = "the call in which the controller was killed"


def settle_last_call(workspace: Path, session: Stored, in_call: bool) -> Iterator[str]:
    saved, tree = load_json(session.live / "sweep.json", VERSION), session.tree(workspace)
    known, links = set(saved["known"]), saved["links"]
    watchlist, writer = Watchlist(**saved["watchlist"]), Writer(tree.location, tree.state)
    taken = list(adopt_handover(session.handover, saved["token"], writer))
    try:  # What changed after the worker's last act is the user's.
        end = os.lstat(session.handover / f"{SWEPT}-{saved['token']}").st_ctime_ns
    except OSError:
        end = None
        taken += [writer.take(path, TAKEN_BACK) for path in watchlist.sweep(known, links)]
        for path, target in links.items():
            if not os.path.lexists(f"{tree.location}/{path}"):
                writer.link(path, target)
    shifts: list[Shift] = []
    if not tree.isolated:
        yield from (kept.offer() for kept in taken)
        restraints = Restraints(
            lambda path: not known.isdisjoint(lineage(path)) or watchlist.covers(path),
            lambda: saved["hidden"],
            lambda path: watchlist.covers(path, S_IFLNK),
        )
        with closing(Bridge(tree.root, tree.location, session.git, restraints)) as bridge:
            yield from bridge.pull()
            shifts = bridge.take_shifts()
    if unclear := _log_changes(session, tree, known | set(links), end, shifts, _CAUSE if in_call else BACKGROUND):
        yield (
            f"Session {session.id} was killed. Kept as they are, since you may have changed them since: "
            f"{', '.join(unclear[:10])}{' and more' if len(unclear) > 10 else ''}. "
            "`lcode-box undo --background` puts back what they were before."
        )


def _log_changes(
    session: Stored, tree: Tree, known: set[str], end: int | None, shifts: list[Shift], cause: str
) -> list[str]:
    """Returns the files that the user may have changed as well."""
    with closing(History(session.project)) as history, closing(Audit(session.project, session.id)) as audit:
        steps = [step for step in history.steps(session.id) if step.tree == tree.key]
        if not steps:
            return []
        latest = Steps(*(max(step.id for step in steps if step.background == kind) for kind in (True, False)))
        with history.transaction():
            history.log_shifts(latest.background if cause == BACKGROUND else latest.main, shifts)
        snapshot, skipped = Snapshot(history, tree.key, tree.location, partial(record_change, audit)), set(known)
        before = snapshot.resume()

        def enter(folder: str) -> bool:
            if in_git_folder(folder) or (folder not in before and is_dependency_folder(f"{tree.location}/{folder}")):
                skipped.add(folder)
            return folder not in skipped

        with closing(Watcher(tree.location, watch=False)) as watcher:
            now = {each.path: each.after for each in Index(tree.location, watcher, enter).refresh(lambda _: None)}
        sightings = {}
        for path in {*before, *now}:
            entry = now.get(path)
            same = entry and path in before and signature(entry) == before[path][0]
            if not same and skipped.isdisjoint(lineage(path)) and not in_git_folder(path):
                # Either may have changed it, so it goes where `undo` leaves it and `undo --background` does not.
                later = entry and end and os.lstat(f"{tree.location}/{path}").st_ctime_ns > end
                sightings[path] = Sighting(entry, BACKGROUND if later else cause)
        logged, _ = snapshot.update(sightings, latest)
        return [move.path for move in of_files(move for move, cause in logged if cause == BACKGROUND)]
