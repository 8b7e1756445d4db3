"""Rules and actions, and their one-line form: `KIND:PATTERN`."""

import re
from typing import Literal, cast, get_args

from msgspec import Struct

from lcode_box.errors import ConfigError
from lcode_box.policy.network import host_pattern
from lcode_box.policy.paths import check_pattern

Kind = Literal["bash", "edit", "read", "web", "mcp"]
Effect = Literal["allow", "ask", "deny"]

_EXAMPLES: dict[Kind, str] = {
    "bash": "bash:pytest *",
    "edit": "edit:src/**",
    "read": "read:secrets/",
    "web": "web:example.org",
    "mcp": "mcp:SERVER:TOOL",
}
_CLAUDE_TOOLS = {"bash": "bash", "read": "read", "edit": "edit", "write": "edit", "webfetch": "web"}


class Rule(Struct, frozen=True):
    effect: Effect
    kind: Kind
    pattern: str
    source: str
    """The file or flag that it came from."""
    own: bool
    """From the user's own config, flags or answers, not from a repository."""

    def __str__(self) -> str:
        return f"{self.kind}:{self.pattern}"


class Action(Struct, frozen=True):
    kind: Kind
    target: str
    """A command line, a path, `host:port` or `search`, or `SERVER:TOOL`."""

    def __str__(self) -> str:
        return f"{self.kind}:{self.target}"


def parse_rule(text: str, effect: Effect, source: str, own: bool) -> Rule:
    try:
        kind, pattern = _split(text)
        pattern = pattern.lstrip() if pattern.endswith("\\ ") else pattern.strip()
        _check(kind, pattern)
    except ValueError as error:
        raise ConfigError(f"{source}: the {effect} rule {text!r} is invalid: {error}.") from None
    return Rule(effect, kind, pattern, source, own)


def parse_action(text: str) -> Action:
    try:
        kind, target = _split(text)
    except ValueError as error:
        raise ConfigError(f"The action {text!r} is invalid: {error}.") from None
    return Action(kind, target if kind == "bash" else target.strip())


def _split(text: str) -> tuple[Kind, str]:
    name, _, rest = text.partition(":")
    kind = cast(Kind, name.strip().lower())
    if kind not in get_args(Kind):
        raise ValueError(_claude_hint(text) or f"it must start with one of {':, '.join(get_args(Kind))}:")
    if not rest.strip():
        raise ValueError(f"nothing follows '{kind}:'. Write it as in '{_EXAMPLES[kind]}'")
    return kind, rest


def _claude_hint(text: str) -> str | None:
    call = re.fullmatch(r"(\w+)\((?:domain:)?(.*)\)", text.strip(), re.DOTALL)
    if call and (kind := _CLAUDE_TOOLS.get(call[1].lower())):
        ours = f"{kind}:{call[2].replace(':*', ' *')}"
    elif text.startswith("mcp__"):
        ours = text.replace("__", ":", 2)
    else:
        return None
    return f"that is Claude Code's form. Write '{ours}'"


def _check(kind: Kind, pattern: str) -> None:
    if kind in ("edit", "read"):
        check_pattern(pattern)
    elif kind == "web":
        try:
            host_pattern(pattern)
        except ValueError as error:
            forms = "'web:example.org', 'web:*.example.org' or 'web:example.org:8443'"
            raise ValueError(f"{error}. Name a host without scheme or path, as in {forms}") from None
    elif kind == "mcp" and not re.fullmatch(r"[^:]+(:.+)?", pattern):
        raise ValueError("it lacks a server or a tool. Write 'mcp:SERVER:TOOL' or 'mcp:SERVER:*'")
