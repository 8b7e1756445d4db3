"""Keeps the box's private git folder and the real one in step."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from lcode_box.errors import StoreError
from lcode_box.guest.watcher import Watcher
from lcode_box.store.folders import load_json
from lcode_box.store.git.exporter import export, is_behind
from lcode_box.store.git.folder import Unsound
from lcode_box.store.git.mending import Mender
from lcode_box.store.git.pair import VERSION, Pair, Place, Restraints, find_pairs
from lcode_box.store.history import Shift

NESTED = "nested.json"
"""In an isolated session's folder for git: the user's repositories that its copy has as plain folders."""
_MOST_NOTICES = 12


class Bridge:
    def __init__(self, root: str, tree: str, folder: Path, restraints: Restraints) -> None:
        """`tree` holds the files that the box sees at `root`. `folder` is this bridge's own, and may exist."""
        self._place, self._folder, self._restraints = Place(root, tree, folder), folder, restraints
        self._isolated = tree != root
        self._mender = Mender(folder, self._watch)
        self._private = f"{folder}/git/".lstrip("/")
        self._pairs: list[Pair] | None = None
        self._watcher: Watcher | None = None
        self._hidden: frozenset[str] = frozenset()
        self._to_pull = self._to_push = True
        self._to_mend = self._to_put_back = self._was_used = False
        self._waiting: list[str] = []
        self._shifts: list[Shift] = []
        self._unbridged: set[str] = set()

    def binds(self) -> list[tuple[str, str, bool]]:
        """Source, target and whether it is writable. Empty if the workspace has no git folder to use."""
        with failing(self._place.root):
            pairs = self._find()
            self._export([pair for pair in pairs if not pair.exists()])
        self._to_push = self._to_push or self._was_used
        borrowed = [(f"{pair.common.path}/objects", pair.borrowed, False) for pair in pairs]
        return [(pair.private.path, pair.own.path, True) for pair in pairs[:1]] + borrowed

    def unlock(self) -> None:
        """For a new box, since the last one's git may have been killed. `push` does it unless this is isolated."""
        if self._isolated:
            with failing(self._place.root):
                if self._made():
                    self._mender.drop_locks()

    def push(self, busy: bool = False) -> list[str]:
        """Bring the host's side into the box, where a job runs if it is `busy`. Returns what must be told."""
        self._was_used = True
        with failing(self._place.root):
            pairs = self._find() if self._pairs is None else self._pairs
            if self._isolated:
                self._export([pair for pair in pairs if not pair.exists()])
            elif pairs:
                self._pull()
                due = self._to_push or self._hidden != frozenset(self._restraints.hidden())
                if busy and due:
                    self._export_beside_a_job(pairs)
                elif not busy and (due or self._to_mend):
                    self._export(pairs)
        return self._told()

    def pull(self) -> list[str]:
        """Bring the box's side to the host. Returns what the user and the model must be told.

        The journal must have taken back what the box planted: a guarded file that exists counts as the user's.
        """
        with failing(self._place.root):
            self._pull()
        return self._told()

    def take_shifts(self) -> list[Shift]:
        """What has changed on the host since the last time, for undo."""
        shifts, self._shifts = self._shifts, []
        return shifts

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()
            self._watcher = None

    def _find(self) -> list[Pair]:
        """A pair that the box was given stays, whatever becomes of the real folder's format."""
        self._pairs = []
        try:
            for pair in find_pairs(self._place):
                if not pair.exists():
                    pair.check_format()
                self._pairs.append(pair)
        except Unsound as error:
            self._pairs = []
            if str(error) not in self._unbridged:
                self._unbridged.add(str(error))
                self._waiting.append(f"Git in the box cannot stage or commit, because {error}. Do that on the host.")
        return self._pairs

    def _made(self) -> list[Pair]:
        pairs = [pair for pair in (self._find() if self._pairs is None else self._pairs) if pair.exists()]
        if pairs:
            self._mender.open_up()
        return pairs

    def _pull(self) -> None:
        self._look()
        if self._to_pull and self._pairs != []:
            self._to_pull = self._import()

    def _import(self) -> bool:
        """Returns whether something has to be tried again."""
        from lcode_box.store.git.importer import Importer

        again = False
        for pair in self._made():
            with pair.history() as history:
                importer = Importer(pair, self._restraints, history)
                self._waiting += (notices := importer.run())
                self._to_put_back = self._to_put_back or bool(notices)
                self._shifts += filter(None, [importer.shift()])
                again = again or importer.must_retry
        return again

    def _export_beside_a_job(self, pairs: list[Pair]) -> None:
        """Its git may be at work, so the private folder is written only if it must be, and under git's own locks."""
        self._to_mend = True
        self._mender.watch()
        for pair in pairs:
            self._watch_host(pair)
        self._to_pull = self._import()
        with suppress(BlockingIOError), ExitStack() as locks:  # Held by the job: the next call tries again.
            if self._to_put_back or any(is_behind(pair, pair.hidden(self._restraints)) for pair in pairs):
                for pair in filter(Pair.is_intact, pairs):
                    for name in ("index", "HEAD"):
                        locks.enter_context(pair.private.locked(name, wait=False))
                self._import()
                self._export(pairs, busy=True)
            self._hidden, self._to_push = frozenset(self._restraints.hidden()), False

    def _export(self, pairs: list[Pair], busy: bool = False) -> None:
        if not pairs:
            return
        (self._folder / "git").mkdir(parents=True, exist_ok=True)
        everything = len(pairs) == len(self._pairs or ())
        if not self._isolated and self._watcher is None:
            self._watcher = Watcher("/")
        nested = load_json(self._folder / NESTED, VERSION).get("folders", [])
        for pair in pairs:
            self._watch_host(pair)
            with pair.history() as history:
                self._waiting += export(pair, pair.hidden(self._restraints), nested, history, self._mender, busy)
        self._mender.watch()
        self._to_put_back = self._to_put_back and not everything
        if everything and not busy:
            self._to_mend = False
            self._hidden, self._to_push = frozenset(self._restraints.hidden()), False
            self._to_pull = self._to_pull and any(pair.load().index_waits for pair in pairs)
            self._look(own_writes=True)

    def _watch_host(self, pair: Pair) -> None:
        def enter(folder: str) -> bool:
            self._watch(f"{pair.common.path}/{folder}")
            return True

        for folder in (pair.own.path, f"{pair.own.path}/info"):
            self._watch(folder)
        for folder in ("", "info", "logs", "logs/refs"):
            enter(folder)
        for _ in pair.common.walk("refs", enter):
            pass

    def _watch(self, location: str) -> None:
        if self._watcher:
            self._watcher.add(location)

    def _look(self, own_writes: bool = False) -> None:
        """Note which side was touched. With no watcher to say, both were."""
        touched = self._watcher.drain() if self._watcher else None
        in_box = [True, False] if touched is None else [path.startswith(self._private) for path in touched]
        self._to_pull = self._to_pull or (any(in_box) and not own_writes)
        self._to_push = self._to_push or self._to_pull or not all(in_box)

    def _told(self) -> list[str]:
        notices, self._waiting = self._waiting, []
        return printable(notices)


def printable(texts: list[str], most: int = _MOST_NOTICES) -> list[str]:
    notices = [*dict.fromkeys(texts)]
    if len(notices) > most:
        notices[most:] = [f"There are {len(notices) - most} more notices like these."]
    return [re.sub(r"[\0-\37\177-\237\ud800-\udfff]", "?", notice) for notice in notices]


@contextmanager
def failing(root: str) -> Iterator[None]:
    try:
        yield
    except (OSError, Unsound, RecursionError) as error:
        raise StoreError(
            f"Cannot keep git in the box in step with {root}: {getattr(error, 'strerror', error)}. "
            "Check that the disk has room, that you can write the git folder, and that `git fsck` passes."
        ) from error
