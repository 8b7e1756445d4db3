"""One index and one watcher over a tree, which feed the survey and the journal."""

import os
from collections.abc import Sequence
from stat import S_ISREG

from lcode_box.guest.index import Change, Index
from lcode_box.guest.watcher import Watcher
from lcode_box.policy.judge import Policy
from lcode_box.policy.paths import PathSet
from lcode_box.store.bulk import too_large
from lcode_box.store.history import BACKGROUND
from lcode_box.store.snapshot import Sighting
from lcode_box.store.survey import Survey
from lcode_box.store.workspace import Tree
from lcode_box.store.writer import Writer


class Listing:
    def __init__(self, policy: Policy, tree: Tree, watch: bool = True, writable: Sequence[str] = ()) -> None:
        """`writable` are patterns for bulk data that the user lets the box change without undo."""
        self.tree = tree
        self.survey = Survey(policy, tree)
        self.watcher = Watcher(tree.location, watch)
        self.index = Index(tree.location, self.watcher, self.survey.enter)
        self.writer = Writer(tree.location, tree.state)
        self.replaced: set[str] = set()
        """Paths that became other files. The box empties this when it has checked its mounts against it."""
        self.sightings: dict[str, Sighting] = {}
        """Changes that the journal has yet to store."""
        self._writable = PathSet(writable)
        self._sizes: dict[str, int] = {}

    def catch_up(self, most: int | None = None) -> None:
        """Take in what the user changed. The first listing stops after about `most` paths, and goes on next time."""
        self.take_in(self.refresh(by_box=False, most=most), None)
        if self._sizes and self.index.complete:
            for path in too_large(self.tree.location, self._sizes):
                is_folder = os.path.isdir(f"{self.tree.location}/{path}")
                self.survey.set_aside(path, writable=self._writable.covers(path, is_folder))
                self.sightings = {each: seen for each, seen in self.sightings.items() if not self.survey.unheld(each)}
            self._sizes = {}

    def refresh(self, by_box: bool, most: int | None = None) -> list[Change]:
        def before_reading(folder: str) -> None:
            # Or the box could hide what it planted behind `chmod 000`.
            location = f"{self.tree.location}/{folder}"
            if by_box and not os.access(location, os.R_OK | os.X_OK) and not self.survey.mounted(folder):
                self.writer.open_up(folder)

        changes = self.index.refresh(before_reading, most)
        self.replaced.update(change.path for change in changes if change.replaced and change.before)
        return changes

    def take_in(self, changes: list[Change], cause: str | None) -> None:
        survey = self.survey
        own = [change for change in changes if survey.holds(change.path)] if cause else []  # By the marks it ran under.
        survey.take_in(changes, by_box=cause is not None, surely=cause != BACKGROUND)
        # A new secret may be the user's, and is not to be copied, shown or undone.
        kept = (change for change in own if change.before or not survey.hidden(change.path))
        self.sightings |= {change.path: Sighting(change.after, cause) for change in kept}
        for path, _, after, _ in changes if not cause else ():
            if survey.holds(path):
                earlier = self.sightings.get(path)
                self.sightings[path] = Sighting(after, earlier and earlier.cause)
                self._sizes[path] = after.size if after else 0

    def is_link(self, path: str) -> bool:
        return os.path.islink(f"{self.tree.location}/{path}")

    def is_plain_file(self, path: str) -> bool:
        """Whether it is a file that the box sees just so. The index enters no link, so none lies on the way."""
        entry = self.index.get(path)
        return entry is not None and S_ISREG(entry.mode) and self.survey.holds(path)

    def close(self) -> None:
        self.watcher.close()
