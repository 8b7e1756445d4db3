"""Keeps the content of every path that the box can write in the history, and logs what the box changes."""

import itertools
import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import NamedTuple

from lcode_box.guest.index import Entry
from lcode_box.store.history import BACKGROUND, CHUNK, History, Move, State
from lcode_box.store.trees import open_folder

_SMALL = 1 << 16
_PER_TRANSACTION = 10_000
_CLOCK_TICK_NS = 2 * 10**9


class Sighting(NamedTuple):
    entry: Entry | None
    cause: str | None
    """The call or hook that changed the path. `None` is the user."""


class Steps(NamedTuple):
    """Where changes are logged."""

    background: int = 0
    main: int = 0


def signature(entry: Entry) -> str:
    return f"{entry.mode}:{entry.inode}:{entry.size}:{entry.modified}:{entry.changed}"


class Reader:
    """Reads states without following links. Paths of one folder in a row share its descriptor."""

    def __init__(self, location: str, digest: Callable[[Iterable[bytes]], bytes]) -> None:
        self._location = location
        self._digest = digest
        self._open: tuple[str, int] | None = None
        self._stack = ExitStack()

    def state(self, path: str, force: bool = False) -> State | None:
        """Raises `PermissionError` for what cannot be read. With `force`, the owner's own file always can."""
        folder, _, name = path.rpartition("/")
        try:
            if not self._open or self._open[0] != folder:
                self.close()
                self._open = folder, self._stack.enter_context(open_folder(self._location, folder))
            fd = self._open[1]
            mode = os.lstat(name, dir_fd=fd).st_mode
            if stat.S_ISDIR(mode):
                return State(mode, b"")
            if stat.S_ISLNK(mode):
                return State(stat.S_IFLNK | 0o777, self._digest([os.readlink(os.fsencode(name), dir_fd=fd)]))
            return State(mode, self._digest(_chunks(name, fd, mode, force))) if stat.S_ISREG(mode) else None
        except PermissionError:
            raise
        except OSError:  # Gone, or no longer reached without a link.
            return None

    def close(self) -> None:
        self._open = None
        self._stack.close()


def _chunks(name: str, folder: int, mode: int, force: bool) -> Iterator[bytes]:
    closed = force and not mode & stat.S_IRUSR
    if closed:
        os.chmod(name, mode | stat.S_IRUSR, dir_fd=folder, follow_symlinks=False)
    try:
        fd = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    finally:
        if closed:
            os.chmod(name, mode, dir_fd=folder, follow_symlinks=False)
    try:
        # Asking for little at first spares each small file an allocation the size of a chunk.
        chunk = os.read(fd, _SMALL)
        while chunk:
            while len(chunk) < CHUNK and (more := os.read(fd, min(CHUNK - len(chunk), max(len(chunk), _SMALL)))):
                chunk += more
            yield chunk
            chunk = os.read(fd, CHUNK) if len(chunk) == CHUNK else b""
    finally:
        os.close(fd)


class Snapshot:
    def __init__(self, history: History, tree: str, location: str, record: Callable[[Move, str], None]) -> None:
        """`record` gets each of the box's changes before it counts as stored: twice at worst, and never not at all."""
        self.stopping = False
        """Set from another thread to end a long `update` early."""
        self._history = history
        self._tree = tree
        self._record = record
        self._location = location
        self._states: dict[str, State] | None = None

    def resume(self) -> dict[str, tuple[str, State]]:
        """Go on from where a killed session left off. Returns what it last saw."""
        known = self._history.files(self._tree)
        self._states = {path: state for path, (_, state) in known.items()}
        return known

    def update(self, sightings: dict[str, Sighting], steps: Steps) -> tuple[list[tuple[Move, str]], list[str]]:
        """Returns the box's changes with their causes, and the paths that cannot be read.

        The first call takes every path. Each path is removed from `sightings` once it is safely stored.
        """
        if self._states is None:
            self._reuse(sightings)
        assert self._states is not None
        logged: list[tuple[Move, str]] = []
        unreadable: list[str] = []
        reader, waiting = Reader(self._location, self._history.keep), iter(sorted(sightings))
        try:
            while not self.stopping and (batch := list(itertools.islice(waiting, _PER_TRANSACTION))):
                with self._history.transaction():
                    moves = [self._store(reader, path, sightings[path], steps, unreadable) for path in batch]
                for move in moves:
                    if (cause := sightings.pop(move.path).cause) and move.old != move.new:
                        logged.append((move, cause))
                    if move.new:
                        self._states[move.path] = move.new
                    else:
                        self._states.pop(move.path, None)
        finally:
            reader.close()
        return logged, unreadable

    def _reuse(self, sightings: dict[str, Sighting]) -> None:
        states = {}
        with self._history.transaction():
            for path, (known, state) in self._history.files(self._tree).items():
                entry = sightings[path].entry if path in sightings else None
                if entry is None:
                    self._history.set_file(self._tree, path, "", None)
                elif signature(entry) == known:
                    states[path] = state
        for path in states:
            del sightings[path]
        self._states = states

    def _store(self, reader: Reader, path: str, sighting: Sighting, steps: Steps, unreadable: list[str]) -> Move:
        assert self._states is not None
        entry, old = sighting.entry, self._states.get(path)
        try:
            move = Move(path, old, reader.state(path, force=bool(sighting.cause)) if entry else None)
        except PermissionError:
            if not (old and entry and old.mode == entry.mode):  # Or it is the box's own `chmod`, seen again.
                unreadable.append(path)
            return Move(path, old, old)
        # A file that was written just now can be written again with no change to its times.
        settled = entry and time.time_ns() - entry.changed > _CLOCK_TICK_NS
        self._history.set_file(self._tree, path, signature(entry) if entry and settled else "", move.new)
        if sighting.cause and move.old != move.new:
            self._history.log(steps.background if sighting.cause == BACKGROUND else steps.main, move)
            self._record(move, sighting.cause)
        return move
