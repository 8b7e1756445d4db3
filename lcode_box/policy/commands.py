"""Verdicts on shell commands: before the call on the whole line, and during it on each `execve`."""

from collections.abc import Iterator, Sequence

from lcode_box.policy.files import FileRules
from lcode_box.policy.modes import Mode
from lcode_box.policy.rules import Rule
from lcode_box.policy.shell.line import Line, Part, take_apart
from lcode_box.policy.shell.patterns import CommandPattern, command_pattern
from lcode_box.policy.shell.reading import only_reads
from lcode_box.policy.shell.shapes import Shape, canonical
from lcode_box.policy.shell.suggestions import suggest
from lcode_box.policy.shell.variables import is_harmless
from lcode_box.policy.shell.words import Words, exactly, members, show
from lcode_box.policy.shell.wrappers import INTERPRETERS, interpreted
from lcode_box.policy.verdict import Verdict, by_rule, strictest


class _Index:
    """Rules by the program that they name."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.all = [(rule, command_pattern(rule.pattern)) for rule in rules]
        self.lines = [(rule, pattern) for rule, pattern in self.all if pattern.is_line]
        self._by_program: dict[str | None, list[tuple[Rule, CommandPattern]]] = {}
        for rule, pattern in self.all:
            self._by_program.setdefault(pattern.program, []).append((rule, pattern))

    def for_commands(self, *commands: Words, perhaps: bool = False) -> list[tuple[Rule, CommandPattern]]:
        """The few that may match one of the commands."""
        programs = dict.fromkeys([*(canonical(words[:1])[0].text for words in commands), None])
        text = " ".join(word.text for words in commands for word in words)
        entries = (entry for program in programs for entry in self._by_program.get(program, ()))
        return [entry for entry in entries if perhaps or entry[1].needle in text]


class CommandRules:
    def __init__(self, rules: Sequence[Rule], files: FileRules) -> None:
        self._files = files
        self._allows = _Index([rule for rule in rules if rule.effect == "allow"])
        self._restrictions = _Index([rule for rule in rules if rule.effect != "allow"])

    def judge(self, command: str, mode: Mode, cwd: str) -> Verdict:
        return strictest(self._verdicts(take_apart(command, cwd), mode))

    def judge_exec(self, argv: Sequence[str], program: str) -> Verdict | None:
        """Wrappers are not opened here: what they run comes by as an `execve` of its own."""
        commands = [exactly([name, *argv[1:]]) for name in dict.fromkeys([*argv[:1], program]) if name]
        commands += filter(None, [interpreted(words) for words in commands])
        parts = [Part(words, (), False, ()) for words in commands]
        verdicts = [verdict for part in parts for verdict in self._restrict(part)]
        return strictest(verdicts) if verdicts else None

    def watched_programs(self) -> frozenset[str] | None:
        watched: set[str] = set()
        for _, pattern in self._restrictions.all:
            if not pattern.sees_exec:
                continue
            if pattern.program is None or (pattern.program == "git" and pattern.subcommand is None):
                return None
            watched |= {pattern.program, *INTERPRETERS}
            watched |= {f"git-{pattern.subcommand}"} if pattern.program == "git" else set()
        return frozenset(name for program in watched for name in members(program))

    def _verdicts(self, line: Line, mode: Mode) -> Iterator[Verdict]:
        if not line.complete and self._restrictions.all:
            yield Verdict("ask", f"the command cannot be checked against the rules: {line.doubts[0]}", binding=True)
        if line.doubts:
            yield _unruled(mode, f"the command is not understood: {line.doubts[0]}")
        for rule, pattern in self._restrictions.lines:
            if pattern.restricts_line(line.text):
                yield by_rule(rule, "this command")
        whole = next((rule for rule, pattern in self._allows.lines if pattern.allows_line(line.text)), None)
        for part in dict.fromkeys(line.parts):
            yield from self._restrict(part)
            if mode is not Mode.YOLO:
                yield from self._suspect(part, mode)
            if part.needs_allow:
                yield self._permit(part, mode, whole)
        for path, writes, redirect in dict.fromkeys(line.files):
            if writes and redirect:
                yield self._files.judge_edit(path, mode, redirect=True)
            elif verdict := self._files.restriction(path, writes):
                yield verdict
        yield Verdict("allow", "the command runs nothing", harmless=True)

    def _matching(self, part: Part, perhaps: bool) -> list[Rule]:
        entries = self._restrictions.for_commands(part.words, perhaps=perhaps)
        if not entries:
            return []
        shape = Shape(part.words)
        return [rule for rule, pattern in entries if pattern.restricts(part, shape, perhaps)]

    def _restrict(self, part: Part) -> list[Verdict]:
        return [by_rule(rule, show(part.words)) for rule in self._matching(part, perhaps=False)]

    def _suspect(self, part: Part, mode: Mode) -> Iterator[Verdict]:
        if self._restrictions.all and not all(word.known for word in part.words) and not only_reads(part.words):
            for rule in self._matching(part, perhaps=True)[:1]:
                yield _unruled(mode, f"{show(part.words)} may expand to what the rule '{rule}' names")

    def _permit(self, part: Part, mode: Mode, whole: Rule | None) -> Verdict:
        subject = show(part.words)
        entries = () if mode is Mode.PLAN else self._allows.for_commands(part.words, *part.wrappers)
        for rule, pattern in entries:
            if pattern.allows(part):
                return by_rule(rule, subject)
        risky = [word for word in part.assignments if not is_harmless(word, exported=True)]
        if not risky and only_reads(part.words):
            return Verdict("allow", f"{subject} only reads", harmless=True)
        if whole and mode is not Mode.PLAN:
            return by_rule(whole, "this command")
        if risky:
            subject += f" with {risky[0].text.partition('=')[0]} set"
        if mode is Mode.PLAN:
            return _unruled(mode, f"{subject} may do more")
        return _unruled(mode, f"no rule allows {subject}", None if mode is Mode.YOLO else suggest(part))


def command_matches(pattern: str, command: str) -> bool:
    """Whether any part of a command line matches, as it would for a deny. Too large a line always does."""
    wanted, line = command_pattern(pattern), take_apart(command, "/")
    if not line.complete or wanted.restricts_line(command):
        return True
    return any(wanted.restricts(part, Shape(part.words)) for part in line.parts)


def command_allowed(pattern: str, command: str) -> bool:
    """Whether the pattern, as an allow, covers some part of a command line."""
    wanted = command_pattern(pattern)
    return wanted.allows_line(command) or any(map(wanted.allows, take_apart(command, "/").parts))


def _unruled(mode: Mode, reason: str, suggestion: str | None = None) -> Verdict:
    if mode is Mode.YOLO:
        return Verdict("allow", "yolo mode allows what no rule restricts")
    if mode is Mode.PLAN:
        return Verdict("deny", f"plan mode allows only commands that read, and {reason}")
    return Verdict("ask", reason, suggestions=(suggestion,) if suggestion else ())
