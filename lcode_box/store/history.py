"""The project's journal on disk: file contents, the last known state of each path, and each step's changes.

SQLite, because a first snapshot of 100,000 files is then one file and a few transactions, and because a
transaction is whole or absent after `kill -9` and on a full disk.
"""

import hashlib
import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from lcode_box.errors import StoreError

VERSION = 1
CHUNK = 1 << 20
BACKGROUND = "the background: a job, a hook or you"
"""The cause, and the step, of what changes between calls while the box is not idle. Nothing tells who wrote it."""
_CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"})
_DIGEST = 32
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS chunks (digest BLOB PRIMARY KEY, data BLOB);
CREATE TABLE IF NOT EXISTS files (
    tree TEXT, path BLOB, signature TEXT, mode INTEGER, digests BLOB, PRIMARY KEY (tree, path)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS steps (
    id INTEGER PRIMARY KEY AUTOINCREMENT, tree TEXT, session TEXT, label TEXT, time TEXT, undone INTEGER DEFAULT 0);
CREATE TABLE IF NOT EXISTS changes (
    step INTEGER, path BLOB, old_mode INTEGER, old BLOB, new_mode INTEGER, new BLOB);
CREATE TABLE IF NOT EXISTS applied (step INTEGER, path BLOB, mode INTEGER, digests BLOB);
CREATE TABLE IF NOT EXISTS shifts (step INTEGER, shift TEXT);
CREATE INDEX IF NOT EXISTS shifts_by_step ON shifts (step);
CREATE INDEX IF NOT EXISTS changes_by_step ON changes (step);
PRAGMA user_version = {VERSION};
COMMIT;
"""


class State(NamedTuple):
    """A file, a link or a folder. Where a state is expected, `None` is an absent path."""

    mode: int
    digests: bytes
    """Those of its content's chunks, joined. A link's content is its target."""

    @property
    def chunk_count(self) -> int:
        return len(self.digests) // _DIGEST


class Move(NamedTuple):
    path: str
    old: State | None
    new: State | None


class Shift(NamedTuple):
    """What one command or `apply` changed in one of the user's git folders."""

    repository: str
    values: dict[str, list[Any]]
    """The old and the new value of each ref, stash and staged path."""


class Step(Struct, frozen=True):
    """One request, typed command or `apply`."""

    id: int
    tree: str
    """Empty for the workspace; for an isolated copy, its session."""
    session: str
    label: str
    time: str
    undone: int
    """0, or its place in the order of undoing."""

    @property
    def background(self) -> bool:
        return self.label == BACKGROUND


def is_cache(path: str) -> bool:
    return not _CACHES.isdisjoint(path.split("/"))


def digests_of(chunks: Iterable[bytes]) -> bytes:
    return b"".join(hashlib.sha256(chunk).digest() for chunk in chunks)


class History:
    def __init__(self, project: Path) -> None:
        self.file = project / "journal.sqlite"

    @cached_property
    def _db(self) -> sqlite3.Connection:
        self.file.touch(mode=0o600)
        db = sqlite3.connect(self.file, timeout=120, isolation_level=None, check_same_thread=False)
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            raise StoreError(f"{self.file} was written by a later release. Upgrade lcode-box.")
        if not version:
            db.executescript(_SCHEMA)
        _write_ahead(db)
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("PRAGMA cache_size = -20000")  # In KB. The index of digests is written all over.
        return db

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Every write happens inside one."""
        with self._explained():
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield

    def keep(self, chunks: Iterable[bytes]) -> bytes:
        digests = b""
        for chunk in chunks:
            digests += (digest := digests_of([chunk]))
            self._db.execute("INSERT OR IGNORE INTO chunks VALUES (?, ?)", (digest, chunk))
        return digests

    def chunks(self, state: State) -> Iterator[bytes]:
        for digest in _split(state.digests):
            rows = self._rows("SELECT data FROM chunks WHERE digest = ?", digest)
            if not rows:
                raise StoreError(f"{self.file} lacks a file's content, so that change cannot be shown or made.")
            yield rows[0][0]

    def files(self, tree: str) -> dict[str, tuple[str, State]]:
        """Each path's signature and state, when it was last looked at."""
        rows = self._rows("SELECT path, signature, mode, digests FROM files WHERE tree = ?", tree)
        return {os.fsdecode(path): (signature, State(mode, digests)) for path, signature, mode, digests in rows}

    def set_file(self, tree: str, path: str, signature: str, state: State | None) -> None:
        if state:
            self._db.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?)", (tree, os.fsencode(path), signature, *state))
        else:
            self._db.execute("DELETE FROM files WHERE tree = ? AND path = ?", (tree, os.fsencode(path)))

    def begin_step(self, tree: str, session: str, label: str) -> int:
        row = tree, session, label[:200].encode(errors="replace").decode(), f"{datetime.now(UTC):%FT%T}"
        return (
            self._db.execute("INSERT INTO steps (tree, session, label, time) VALUES (?, ?, ?, ?)", row).lastrowid or 0
        )

    def log(self, step: int, move: Move) -> None:
        row = self._open(step), os.fsencode(move.path), *(move.old or (None, None)), *(move.new or (None, None))
        self._db.execute("INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?)", row)

    def log_applied(self, step: int, path: str, state: State | None) -> None:
        self._db.execute("INSERT INTO applied VALUES (?, ?, ?, ?)", (step, os.fsencode(path), *(state or (None, None))))

    def log_shifts(self, step: int, shifts: Iterable[Shift]) -> None:
        self._db.executemany("INSERT INTO shifts VALUES (?, ?)", [(self._open(step), json.dumps(s)) for s in shifts])

    def shifts(self, step: Step) -> list[Shift]:
        rows = self._rows("SELECT shift FROM shifts WHERE step = ? ORDER BY rowid", step.id)
        return [Shift(*json.loads(text)) for (text,) in rows]

    def set_undone(self, step: Step, undone: bool) -> None:
        self._db.execute(
            "UPDATE steps SET undone = ? * (SELECT max(undone) + 1 FROM steps) WHERE id = ?", (undone, step.id)
        )

    def steps(self, session: str | None = None) -> list[Step]:
        """Oldest first."""
        return [Step(*row) for row in self._rows("SELECT * FROM steps WHERE session = coalesce(?, session)", session)]

    def moves(self, steps: Iterable[Step], whole: bool = False) -> list[Move]:
        """What the steps did to each path in all.

        Where someone else changed a path between two of its changes, the move starts from their version,
        unless `whole`.
        """
        net: dict[str, Move] = {}
        ids = ",".join(str(step.id) for step in steps)
        query = f"SELECT path, old_mode, old, new_mode, new FROM changes WHERE step IN ({ids}) ORDER BY rowid"
        for name, *states in self._rows(query):
            path, old, new = os.fsdecode(name), _state(*states[:2]), _state(*states[2:])
            earlier = net.get(path)
            net[path] = Move(path, earlier.old if earlier and (whole or earlier.new == old) else old, new)
        return [net[path] for path in sorted(net) if net[path].old != net[path].new]

    def unapplied(self, session: str, caches: bool = False) -> list[Move]:
        """An isolated session's changes, each from the version that was last applied."""
        steps = self.steps(session)
        every = {move.path: move for move in self.moves((s for s in steps if s.tree and not s.undone), whole=True)}
        now = self.files(session)
        for step in steps:
            for name, *state in self._rows("SELECT path, mode, digests FROM applied WHERE step = ?", step.id):
                if not step.undone:
                    path = os.fsdecode(name)
                    new = every[path].new if path in every else now[path][1] if path in now else None
                    every[path] = Move(path, _state(*state), new)
        moves = (every[path] for path in sorted(every) if caches or not is_cache(path))
        return [move for move in moves if move.old != move.new]

    def forget(self, session: str) -> None:
        for table in ("changes", "applied", "shifts"):
            self._db.execute(f"DELETE FROM {table} WHERE step IN (SELECT id FROM steps WHERE session = ?)", (session,))
        self._db.execute("DELETE FROM steps WHERE session = ?", (session,))
        self._db.execute("DELETE FROM files WHERE tree = ?", (session,))

    def shrink(self, unless: Callable[[], bool]) -> None:
        """Drop the content that nothing refers to, `unless` a session is running that may still need it."""
        with self.transaction():
            if unless():
                return
            if not self.steps():
                self._db.execute("DELETE FROM files")
            used = "SELECT digests FROM files UNION SELECT old FROM changes UNION SELECT new FROM changes"
            rows = self._rows(f"{used} UNION SELECT digests FROM applied")
            needed = {digest for (digests,) in rows for digest in _split(digests or b"")}
            unused = [row for row in self._rows("SELECT digest FROM chunks") if row[0] not in needed]
            self._db.executemany("DELETE FROM chunks WHERE digest = ?", unused)
        self._rows("VACUUM")

    def close(self) -> None:
        if "_db" in vars(self):
            self._db.close()

    def _open(self, step: int) -> int:
        """The step, or one in its place if it was undone while its session went on."""
        for same in self._rows("SELECT tree, session, label FROM steps WHERE id = ? AND undone", step):
            query = "SELECT max(id) FROM steps WHERE tree = ? AND session = ? AND label = ? AND id > ? AND NOT undone"
            return self._rows(query, *same, step)[0][0] or self.begin_step(*same)
        return step

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._explained():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise StoreError(
                f"Cannot use the journal {self.file}: {error}. Nothing runs without it. Free some space on that "
                "disk (`lcode-box prune`); if the file is damaged, move it away."
            ) from error


def _write_ahead(db: sqlite3.Connection) -> None:
    """The switch takes a lock for which SQLite does not wait. Whoever holds that is making the same switch."""
    with suppress(sqlite3.OperationalError):
        db.execute("PRAGMA journal_mode = WAL")


def _split(digests: bytes) -> Iterator[bytes]:
    return (digests[at : at + _DIGEST] for at in range(0, len(digests), _DIGEST))


def _state(mode: int | None, digests: bytes) -> State | None:
    return None if mode is None else State(mode, digests)
