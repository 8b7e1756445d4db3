"""The verdict on an action: deny beats ask beats allow, and the mode settles what no rule names."""

import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING

from lcode_box.policy.files import FileRules, may_be_folder
from lcode_box.policy.modes import Mode
from lcode_box.policy.network import (
    SEARCH,
    WEB_PORTS,
    format_endpoint,
    host_pattern,
    is_public,
    parse_endpoint,
)
from lcode_box.policy.paths import PATH_MAX, PathSet
from lcode_box.policy.rules import Action, Kind, Rule
from lcode_box.policy.verdict import Verdict, by_rule, strictest

if TYPE_CHECKING:
    from lcode_box.policy.commands import CommandRules


class Policy:
    """The rules of one session.

    `protected` adds workspace-relative patterns to the built-in ones. `resolve` maps an absolute path
    to its form without links: denies hold for both forms, allows only for that one.
    """

    def __init__(
        self,
        rules: Iterable[Rule],
        root: str,
        protected: Sequence[str] = (),
        resolve: Callable[[str], str] = posixpath.normpath,
    ) -> None:
        self.rules = list(rules)
        self.root = root
        self._also_protected = protected
        self._resolve = resolve
        self._index()

    def add(self, rule: Rule) -> None:
        if rule not in self.rules:
            self.rules.append(rule)
            self._index()

    def judge(self, action: Action, mode: Mode, cwd: str) -> Verdict:
        match action.kind:
            case "bash":
                return self._commands.judge(action.target, mode, cwd)
            case "read" | "edit" if len(action.target) > PATH_MAX:
                return Verdict("deny", f"no path is longer than {PATH_MAX:,} characters")
            case "read":
                return self._files.judge_read(posixpath.join(cwd, action.target))
            case "edit":
                return self._files.judge_edit(posixpath.join(cwd, action.target), mode)
            case "web":
                return self._judge_web(action)
            case "mcp":
                return self._judge_mcp(action, mode)

    def judge_exec(self, argv: Sequence[str], program: str = "") -> Verdict | None:
        """What a deny or ask rule says about one `execve` of `program`, which `argv[0]` need not name."""
        return self._commands.judge_exec(argv, program)

    @property
    def watched_programs(self) -> frozenset[str] | None:
        """The base names, of the program or of `argv[0]`, that `judge_exec` needs to see. None is all."""
        restricted = any(rule.effect != "allow" for rule in self._of("bash"))
        return self._commands.watched_programs() if restricted else frozenset()

    def judge_address(self, host: str, port: int, address: str) -> Verdict | None:
        """The refusal of an address that an allowed host resolved to, or None if it may be reached."""
        by_address = self._by_rules(Action("web", format_endpoint(address.partition("%")[0], port)))
        if by_address and by_address.effect == "deny":
            return by_address
        if is_public(address):
            return None
        target = format_endpoint(host.strip("[]"), port)
        for rule in self._of("web"):
            exact = rule.effect == "allow" and rule.own and not host_pattern(rule.pattern).below
            if exact and _matches_web(rule, target):
                return None
        mend = f"Only a rule of your own for this exact host opens it: --allow 'web:{target}'"
        return Verdict("deny", f"{host} is at {address}, which is not a public address. {mend}")

    def matches(self, rule: Rule, action: Action, cwd: str) -> bool:
        """Whether one rule names the action, or some part of it, read as its effect would have it read."""
        if rule.kind != action.kind:
            return False
        if rule.kind == "bash":
            from lcode_box.policy.commands import command_allowed, command_matches

            return (command_allowed if rule.effect == "allow" else command_matches)(rule.pattern, action.target)
        if rule.kind == "web":
            return _matches_web(rule, action.target)
        if rule.kind == "mcp":
            pattern = rule.pattern if ":" in rule.pattern else f"{rule.pattern}:*"
            return fnmatchcase(action.target, pattern.replace("[", "[[]"))
        path = posixpath.join(cwd, action.target)
        spellings = self._files.spellings(path)[rule.effect == "allow" :]
        paths = PathSet([rule.pattern])
        return any(paths.covers(rel, may_be_folder(path, rule.kind == "edit")) for rel in spellings if rel)

    def _index(self) -> None:
        self._files = FileRules(self._of("read", "edit"), self.root, self._also_protected, self._resolve)
        self.unreadable = self._files.paths("deny", "read")
        self.unwritable = self._files.paths("deny", "edit")
        self.asked_to_read = self._files.paths("ask", "read")
        self.protected = self._files.protected
        vars(self).pop("_commands", None)

    @cached_property
    def _commands(self) -> "CommandRules":
        from lcode_box.policy.commands import CommandRules

        return CommandRules(self._of("bash"), self._files)

    def _of(self, *kinds: Kind) -> list[Rule]:
        return [rule for rule in self.rules if rule.kind in kinds]

    def _by_rules(self, action: Action) -> Verdict | None:
        rules = [rule for rule in self._of(action.kind) if self.matches(rule, action, self.root)]
        return strictest(by_rule(rule, action.target) for rule in rules) if rules else None

    def _judge_web(self, action: Action) -> Verdict:
        name = action.target
        if name != SEARCH:
            try:
                host, port = parse_endpoint(name, 443)
            except ValueError as error:
                return Verdict("deny", str(error))
            action = Action("web", format_endpoint(host, port))
            name = format_endpoint(host) if port in WEB_PORTS and host != SEARCH else action.target
        unruled = Verdict("ask", f"no rule allows {action.target}", binding=True, suggestions=(f"web:{name}",))
        return self._by_rules(action) or unruled

    def _judge_mcp(self, action: Action, mode: Mode) -> Verdict:
        verdict = self._by_rules(action)
        if mode is Mode.PLAN and not (verdict and verdict.effect == "deny"):
            return Verdict("deny", "plan mode allows no MCP tools, since any of them may change something")
        if verdict:
            return verdict
        if mode is Mode.YOLO:
            return Verdict("allow", "yolo mode allows what no rule restricts")
        # A server names its own tools, and must not get a wildcard into a rule that way.
        suggestions = (str(action),) if re.fullmatch(r"[^\s:*?]+:[^\s*?]+", action.target) else ()
        return Verdict("ask", f"no rule allows {action.target}", suggestions=suggestions)


def _matches_web(rule: Rule, target: str) -> bool:
    if SEARCH in (rule.pattern, target):
        return rule.pattern in (target, "*", "*:*")
    try:
        endpoint = parse_endpoint(target, 443)
    except ValueError:
        return False
    pattern = host_pattern(rule.pattern)
    return pattern.allows(*endpoint) if rule.effect == "allow" else pattern.restricts(*endpoint)
