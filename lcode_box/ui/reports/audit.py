"""The audit as a table, or as JSON Lines."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lcode_box.errors import StoreError
from lcode_box.store import audit as log
from lcode_box.store.sessions import is_named
from lcode_box.ui.text import one_line, say, table, tell

_WIDTH = 90


def show_audit(
    project: Path,
    session: str | None,
    as_json: bool = False,
    everything: bool = False,
    kinds: Sequence[str] = (),
    event: str | None = None,
    failed: bool = False,
) -> None:
    sessions = [each for each in log.sessions(project) if is_named(each, session)]
    if session and not sessions:
        raise StoreError(f"This project has no session {session}. `lcode-box audit --all --kind session` lists them.")
    if not sessions:
        return tell("This project has no sessions yet.")
    worked = (each for each in reversed(sessions) if log.has_work(project, each))
    matched = False
    for each in sessions if everything else [next(worked, sessions[-1])]:
        records = [
            record
            for record in log.read(project, each)
            if (not kinds or record["kind"] in kinds)
            and (not event or str(record.get("event")).lower() == event.lower())
            and (not failed or _failed(record))
        ]
        matched |= bool(records)
        if as_json and records:
            say("\n".join(map(json.dumps, records)))
        elif records:
            say(f"Session {each}")
            table([["UTC", "KIND", "RESULT", "CONTAINER", "WHAT"], *map(_row, records)])
    if not (matched or as_json):
        tell(f"{'This project' if everything else f'Session {each}'} has no such records.")


def _failed(record: dict[str, Any]) -> bool:
    bad = record.get("exit_code") or record.get("timed_out") or record.get("fault") or record.get("error")
    return bool(bad) or record.get("decision") == "deny" or False in (record.get("ok"), record.get("finished"))


def _row(record: dict[str, Any]) -> list[str]:
    get = record.get
    result = get("decision") or get("change") or ""
    match record["kind"]:
        case "hook":
            what = f"{get('event')}: {' '.join([get('command', ''), *get('args', ())])} ({get('source')})"
            ended = "timed out" if get("timed_out") else "broken" if get("fault") else f"exit {get('exit_code')}"
            result = f"{ended}, {result}" if result else ended
        case "tool":
            arguments = record["arguments"]
            what = f"{get('tool')} {arguments.get('command') or arguments.get('pattern') or arguments.get('path', '')}"
            result = f"exit {get('exit_code')}" if get("exit_code") is not None else "ok" if get("ok") else "failed"
        case "decision":
            what = f"{get('action')} (by {get('by')}: {get('rule') or get('reason')})"
        case "network":
            what = f"{get('host')}:{get('port')} {get('address') or ''} {get('error') or ''}"
        case "change":
            what = f"{get('path')} ({get('cause')})"
        case _:
            what = f"{get('event')} {get('workspace') or get('model') or get('image') or get('mode') or ''}"
    result = "unfinished" if get("finished") is False else result
    return [record["time"][11:19], record["kind"], result, (get("container") or "")[:12], one_line(what, _WIDTH)]
