"""What one settings file declares, in the one form that all formats are read into."""

import glob
import posixpath
import re
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from lcode_box.config.document import Value
from lcode_box.errors import ConfigError
from lcode_box.hooks.hook import Hook
from lcode_box.policy.rules import Effect, Rule, parse_rule

EFFECTS: tuple[Effect, ...] = ("allow", "ask", "deny")
LONGEST_RULE = 4096


class Declared(Struct):
    rules: list[Rule] = []
    hooks: list[Hook] = []
    denied_tools: list[str] = []
    """Tools that are denied whole, where no rule can say so."""
    hooks_off: bool | None = None
    """`disableAllHooks`, if the file sets it."""


def rules_of(text: str, effect: Effect, source: str, own: bool, workspace: Path) -> list[Rule]:
    """A rule in lcode's form, with a path of the host turned into the workspace's."""
    if len(text) > LONGEST_RULE:
        problem = f"is longer than {LONGEST_RULE:,} characters. Shorten it with a wildcard"
        raise ConfigError(f"{source}: the {effect} rule {text[:40]!r}... {problem}.")
    kind, colon, pattern = text.partition(":")
    if colon and kind.strip().lower() in ("edit", "read"):
        return [parse_rule(f"{kind}:{each}", effect, source, own) for each in inside(pattern, workspace)]
    # A command pasted from a web page may hold no-break spaces, with which a deny would never match.
    return [parse_rule(text.replace("\xa0", " "), effect, source, own)]


def rules_at(value: Value, text: str, effect: Effect, own: bool, workspace: Path) -> list[Rule]:
    """`rules_of` for an entry of a file, so that an error has its line."""
    try:
        rules = rules_of(text, effect, "", own, workspace)
    except ConfigError as error:
        raise value.error(str(error).removeprefix(": ").removesuffix(".")) from None
    return [replace(rule, source=value.document.name) for rule in rules]


def inside(pattern: str, workspace: Path) -> list[str]:
    """What a path pattern means within the workspace: nothing, if it is about the host's other folders."""
    given = pattern.strip()
    if given == "~" or given.startswith("~/"):
        return _below([*Path.home().resolve().parts[1:], *given[2:].split("/")], workspace)
    if given.startswith("../"):
        return _below(posixpath.normpath(f"{glob.escape(str(workspace))}/{given}").split("/"), workspace)
    if given.startswith("//"):
        return _below(given.split("/"), workspace)
    if f"{given}/".startswith(f"{workspace}/"):
        # One slash also anchors a pattern at the root. In a workspace such as /app, both may be meant.
        anchored = [pattern] if workspace.joinpath(workspace.parts[1]).exists() else []
        return [*_below(given.split("/"), workspace), *anchored]
    return [pattern]


def _below(names: list[str], workspace: Path) -> list[str]:
    """Walk an absolute pattern down to the workspace, and give what is left of it there."""
    slash = "/" if names[-1] == "" else ""
    names = [name for name in names if name not in ("", ".")]
    positions = {0}
    for folder in workspace.parts[1:]:
        for at in range(len(names)):
            if at in positions and names[at] == "**":
                positions.add(at + 1)
        if len(names) in positions:
            break
        positions = {at + (names[at] != "**") for at in positions if _fits(folder, names[at])}
    if len(names) in positions:
        return ["**"]
    return [f"/{'/'.join(names[at:])}{slash}" for at in sorted(positions)]


def _fits(folder: str, name: str) -> bool:
    return folder in (name, re.sub(r"\\(.)", r"\1", name)) or fnmatchcase(folder, name)
