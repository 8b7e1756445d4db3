"""The settings of Claude Code, LoopCode and kodr: events that hold groups, which hold handlers."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from pydantic import Field

from lcode_box.config import tool_rules
from lcode_box.config.declared import EFFECTS, Declared
from lcode_box.config.document import Value, nearest
from lcode_box.config.schema import Entry, Text, Word
from lcode_box.hooks.events import TOOL_OCCASIONS, Notification
from lcode_box.hooks.formats import claude, kodr, loopcode
from lcode_box.hooks.hook import Format, Hook

_LONGEST_MATCHER = 500
_OTHER_TYPES = ("prompt", "agent", "http", "mcp_tool")
# Real events that look like slips for supported ones.
_OTHER_EVENTS = ("PostToolBatch", "PermissionDenied", "StopFailure", "UserPromptExpansion", "Setup")
_DISPLAY = ("statusMessage",)


class Handler(Entry):
    type: str = "command"
    command: Text
    args: list[Word] | None = None
    condition: str = Field("", alias="if")
    timeout: float = Field(0, ge=0)
    timeout_ms: float = Field(0, ge=0, alias="timeoutMs")
    background: bool = Field(False, alias="async")


class Dialect(Struct, frozen=True):
    format: Format
    timeout: float
    longest: float = 86_400


DIALECTS = {
    ".loopcode": Dialect(loopcode.FORMAT, 60, longest=600),
    ".claude": Dialect(claude.FORMAT, 600),
    ".kodr": Dialect(kodr.FORMAT, 60),
}


def read(file: Value, workspace: Path) -> Declared:
    dialect = DIALECTS[file.document.name.partition("/")[0]]
    bare = dialect.format is kodr.FORMAT and not file["hooks"]
    declared = Declared()
    for key in file.others(("hooks", "permissions", "disableAllHooks")):
        if key in EFFECTS or (not bare and key in dialect.format.events):
            raise file[key].error(f'"{key}" belongs inside "{"permissions" if key in EFFECTS else "hooks"}"')
    if off := file["disableAllHooks"]:
        if not isinstance(off.data, bool):
            raise off.error("disableAllHooks must be true or false, without quotes")
        declared.hooks_off = off.data
    if dialect.format is claude.FORMAT:
        tool_rules.read(file["permissions"], workspace, declared)
    elif file["permissions"]:
        file.notice(f"{dialect.format.name}'s format has no 'permissions', so they have no effect")
    if file["env"].data:
        file.notice("'env' has no effect: a repository cannot set variables")
    events = file if bare else file["hooks"]
    for event in events.table():
        if event in dialect.format.events:
            for group in events[event]:
                declared.hooks += _group(dialect, event, group, workspace)
        else:
            _unknown_event(dialect.format, event, events[event])
    return declared


def _unknown_event(format: Format, event: str, value: Value) -> None:
    if event not in (*_OTHER_EVENTS, *claude.FORMAT.events) and (meant := nearest(event, format.events)):
        raise value.error(f"'{event}' is no event. Did you mean '{meant}'?")
    if value.data and isinstance(value.data, list | dict):
        value.notice(f"the event {event} is not supported, so its hooks never run")


def _group(dialect: Dialect, event: str, group: Value, workspace: Path) -> Iterator[Hook]:
    if group["hooks"]:
        if group["command"]:
            raise group["command"].error('this "command" would never run. Move it into "hooks"')
        group.expect(("matcher", "hooks"))
        handlers = list(group["hooks"])
    elif dialect.format is kodr.FORMAT:
        handlers = [group]
    else:
        group.others(("matcher", "hooks"))
        raise group.error('"hooks" is missing. Write {"hooks": [{"type": "command", "command": "..."}]}')
    text = group["matcher"].text().strip() if group["matcher"] else ""
    matcher = _matcher(group["matcher"], text)
    for value in handlers:
        kind = value["type"].text() if value["type"] else "command"
        if kind != "command":
            if kind not in _OTHER_TYPES and nearest(kind, ["command"]):
                raise value["type"].error(f"'{kind}' is no type of hook. Did you mean 'command'?")
            value.notice(f"a {event} hook of type '{kind}' is not supported, and never runs")
            continue
        entry = value.read(Handler, also=(*_DISPLAY, *(("matcher", "hooks") if value is group else ())))
        shell = entry.args is None and dialect.format is not kodr.FORMAT
        hook = Hook(
            dialect.format,
            event,
            entry.command,
            value.document.name,
            min(entry.timeout_ms / 1000 or entry.timeout or dialect.timeout, dialect.longest),
            args=None if shell else tuple(entry.args or ()),
            matcher=matcher,
            matcher_text=text if matcher else "",
            condition=tool_rules.condition(value["if"], dialect.format, workspace) if entry.condition else None,
            background=entry.background or dialect.format.events[event] is Notification,
        )
        if hook.condition and hook.occasion not in TOOL_OCCASIONS:
            value.notice(f"the {hook.title} never runs: `if` is for the events of tool calls")
        else:
            yield hook


def _matcher(value: Value, text: str) -> re.Pattern[str] | None:
    """Only compiled here, and short enough for that to be quick. It is first used once it is trusted."""
    if text in ("", "*"):
        return None
    if len(text) > _LONGEST_MATCHER:
        raise value.error(f"this matcher is longer than {_LONGEST_MATCHER} characters. Split the group")
    if re.fullmatch(r"[\w\s,|-]+", text):
        return re.compile(rf"\A(?:{'|'.join(re.findall(r'[-_a-zA-Z0-9]+', text))})\Z")
    try:
        with warnings.catch_warnings(action="ignore"):
            return re.compile(re.sub(r"\(\?<(?=\w)", "(?P<", text))
    except (re.error, ValueError, RecursionError, OverflowError) as error:
        mend = "Join plain names with |, and write .* for any text"
        raise value.error(f"the matcher {text!r} is no regular expression: {error}. {mend}") from None
