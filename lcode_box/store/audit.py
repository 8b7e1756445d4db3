"""The audit: one append-only JSON Lines file per session, on the host, where the box cannot write.

Whatever runs is written twice under one `id`, before it starts and when it ends, so a killed controller
still leaves a record. Reading gives each `id` once, in its last state.
"""

import itertools
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from lcode_box.errors import StoreError
from lcode_box.store.lines import Appender, Record, read_lines

VERSION = 1
Kind = Literal["session", "decision", "tool", "hook", "network", "change"]


class Audit:
    def __init__(self, project: Path, session: str) -> None:
        self.session = session
        self._file = Appender(audit_file(project, session))
        self._ids = itertools.count(self._file.size + 1)  # Above any that a resumed session has used.

    def record(self, kind: Kind, **fields: Any) -> None:
        self.write(self._new(kind) | fields)

    def begin(self, kind: Kind, **fields: Any) -> "Entry":
        """Record something that is about to run. Until `finish`, it reads as `"finished": false`."""
        entry = Entry(self, self._new(kind) | fields | {"finished": False})
        self.write(entry.record)
        return entry

    def write(self, record: Record) -> None:
        self._file.write(record)

    def close(self) -> None:
        self._file.close()

    def _new(self, kind: Kind) -> Record:
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        return {"version": VERSION, "id": next(self._ids), "kind": kind, "time": time, "session": self.session}


class Entry(Struct, frozen=True):
    audit: Audit
    record: Record

    def finish(self, **fields: Any) -> None:
        """On a full disk the record stays unfinished. The next `begin` reports that, before anything else runs."""
        with suppress(StoreError):
            self.audit.write(self.record | fields | {"finished": True})


def audit_file(project: Path, session: str) -> Path:
    return project / "audit" / f"{session}.jsonl"


def sessions(project: Path) -> list[str]:
    """The project's session ids, oldest first."""
    return sorted(path.stem for path in (project / "audit").glob("*.jsonl"))


def has_work(project: Path, session: str) -> bool:
    """A box that was started only to look at the image has none."""
    return any(
        each["kind"] != "session" or "model" in each for each in read_lines(audit_file(project, session), VERSION)
    )


def read(project: Path, session: str) -> Iterable[Record]:
    """A session's records, in the order in which they began."""
    return {record["id"]: record for record in read_lines(audit_file(project, session), VERSION)}.values()
