"""Bash's grammar: lists, pipelines, compound commands, redirects and here-documents.

One pass, without backtracking. What is not understood becomes a doubt, never an error.
"""

import re
from typing import Literal, NamedTuple

from msgspec import Struct

from lcode_box.policy.shell.scanner import Scanner
from lcode_box.policy.shell.words import UNKNOWN, Word

MOST_DEPTH = 16

_END = r"(?=[ \t\n;&|()<>]|\Z)"
_OPENER = re.compile(rf"\(\(|\(|(?:if|while|until|for|select|case|function|coproc|\{{|\[\[){_END}")
_CLOSER = re.compile(rf"\)|;;&?|;&|(?:then|elif|else|fi|do|done|esac|\}}){_END}")
_PREFIX = re.compile(r"!(?=[ \t])|time(?:[ \t]+-p)?[ \t]++(?![-\\])")
_JOINER = re.compile(r"&&|\|\||\|&?|&|;(?![;&])")
_REDIRECT = re.compile(r"([0-9]++|\{\w++\})?(<<<|<<-?|<>|[<>]&|>[>|]|[<>](?!\())|()(&>>?)")
_ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*+\+?=")
_DELIMITER = re.compile(rf"""(?:\\?[\w.-]++|'[\w. -]++'|"[\w. -]++"){_END}""")
_COMMENT = re.compile(r"#[^\n]*")
_LINE = re.compile(r"([^\n]*)\n?")
_IN = re.compile(rf"in{_END}")
_PARENTHESES = re.compile(r"\([ \t]*\)")
_TEST_OPERATOR = re.compile(r"&&|\|\||[<>](?=[ \t])")
_TEST_END = re.compile(rf"\]\]{_END}")


class TooLarge(Exception):
    """The command is beyond a limit on its size."""


class Redirect(NamedTuple):
    writes: bool
    target: Word


class Command(Struct):
    """A simple command, or a compound one with its bodies."""

    kind: Literal["simple", "subshell", "group", "branch", "loop"] = "simple"
    assignments: list[Word] = []
    words: list[Word] = []
    bodies: list["Script"] = []
    substitutions: list["Script"] = []
    redirects: list[Redirect] = []
    inputs: list[str] = []
    """The text of its here-documents and here-strings."""
    negated: bool = False
    joiner: str = ";"
    """What follows it: `|`, `&&`, `||`, `&` or `;`."""


Script = list[Command]


class _HereDocument(NamedTuple):
    command: Command
    delimiter: str
    expands: bool
    strips_tabs: bool


def parse(text: str, doubts: list[str], depth: int = 0) -> Script:
    """Adds to `doubts` what was not understood. Raises `TooLarge`."""
    return _Parser(text, doubts, depth, Command()).script()


class _Parser(Scanner):
    def __init__(self, text: str, doubts: list[str], depth: int, current: Command) -> None:
        super().__init__(text, doubts)
        self._depth = depth
        self._current = current
        self._waiting: list[_HereDocument] = []
        self._substituting = False

    def descend(self, levels: int) -> None:
        self._depth += levels
        if self._depth > MOST_DEPTH:
            raise TooLarge(f"it is nested more than {MOST_DEPTH} deep")

    def substitution(self, text: str | None = None) -> None:
        if text is not None:
            self._current.substitutions.append(parse(text, self.doubts, self._depth))
            return
        outer = self._current, self._waiting, self._substituting
        self._waiting, self._substituting, start = [], True, self.at
        script, _ = self._body(")")
        if self._waiting or (outer[1] and "\n" in self.text[start : self.at]):
            self.doubts.append("a here-document overlaps a substitution")
        self._current, self._waiting, self._substituting = outer
        self._current.substitutions.append(script)

    def script(self) -> Script:
        script, _ = self._body()
        if self._waiting:
            self.doubts.append("a here-document is not closed")
        return script

    def _body(self, *closers: str) -> tuple[Script, str]:
        """The commands up to one of the closers, and which it was."""
        self.descend(1)
        script: Script = []
        closer = ""
        while not closer and self._skip_lines():
            if found := self.take(_CLOSER):
                closer = found[0] if found[0] in closers else ""
                if not closer:
                    self.doubts.append(f"{found[0]!r} is out of place")
                continue
            script.append(self._command(piped=bool(script) and script[-1].joiner == "|"))
            self.skip_blanks()
            if joiner := self.take(_JOINER):
                script[-1].joiner = "|" if joiner[0] == "|&" else joiner[0]
            elif self.peek() not in "\n#" and not _CLOSER.match(self.text, self.at):
                self.doubts.append(f"{self.peek()!r} is out of place")
        if (closers and not closer) or (script and script[-1].joiner not in (";", "&")):
            self.doubts.append("it ends too early")
        self.descend(-1)
        return script, closer

    def _skip_lines(self) -> bool:
        """Pass blanks, comments and the here-documents that follow a line. False at the end."""
        while True:
            self.skip_blanks()
            self.take(_COMMENT)
            if not self.skip("\n"):
                return self.at < len(self.text)
            waiting, self._waiting = self._waiting, []
            for document in waiting:
                self._here_document(document)

    def _command(self, piped: bool) -> Command:
        command = self._current = Command()
        while not piped and (prefix := self.take(_PREFIX)):
            command.negated ^= prefix[0] == "!"
            self.skip_blanks()
        if opener := self.take(_OPENER):
            self._compound(command, opener[0])
            self._current = command
            while self._redirect(command):
                pass
        else:
            self._simple(command)
        return command

    def _simple(self, command: Command) -> None:
        while True:
            if self._redirect(command):
                continue
            assigns = not command.words and _ASSIGNMENT.match(self.text, self.at)
            if self.sees("#") or (word := self.word()) is None:
                break
            (command.assignments if assigns else command.words).append(word)
        if not (command.words or command.assignments or command.redirects or command.inputs):
            self.doubts.append("a command is missing")
        elif self.take(_PARENTHESES):
            self.doubts.append("it defines a function or an array")
            command.words.clear()

    def _compound(self, command: Command, opener: str) -> None:
        if opener in ("(", "{"):
            command.kind = "subshell" if opener == "(" else "group"
            command.bodies.append(self._body(")" if opener == "(" else "}")[0])
        elif opener == "if":
            command.kind, closer = "branch", opener
            while closer not in ("fi", ""):
                body, closer = self._body("then", "elif", "else", "fi")
                command.bodies.append(body)
        elif opener in ("while", "until", "for"):
            command.kind = "loop"
            if opener == "for":
                self._loop_variable(command)
            command.bodies += [self._body("do")[0], self._body("done")[0]]
        elif opener == "case":
            self._case(command)
        elif opener == "[[":
            self._test(command)
        else:
            self.doubts.append(f"it uses {opener!r}")
            if opener == "((":
                self.at -= 2
                self.bracketed("(", ")")
            elif opener == "function":
                self._next_word()

    def _next_word(self) -> Word | None:
        self.skip_blanks()
        return None if self.sees("#") else self.word()

    def _loop_variable(self, command: Command) -> None:
        name = self._next_word()
        command.assignments.append(Word(f"{name.text if name else ''}={UNKNOWN}"))
        self.skip_blanks()
        if self.sees("(("):
            self.doubts.append("it uses '(('")
            self.bracketed("(", ")")
        elif self.take(_IN):
            while self._next_word():
                pass
        self.skip(";")

    def _case(self, command: Command) -> None:
        command.kind, closer = "branch", ";;"
        sound = bool(self._next_word() and self._skip_lines() and self.take(_IN))
        while sound and closer.startswith(";") and self._skip_lines():
            if found := self.take(_CLOSER):
                closer = found[0]
                break
            self.skip("(")
            while self._next_word():
                self.skip_blanks()
                if not self.skip("|"):
                    break
            sound = self.skip(")")
            body, closer = self._body(";;", ";&", ";;&", "esac")
            self._current = command
            command.bodies.append(body)
        if not sound or closer != "esac":
            self.doubts.append("a 'case' is malformed")

    def _test(self, command: Command) -> None:
        command.words.append(Word("[["))
        while True:
            self.skip_blanks()
            if self.take(_TEST_END):
                return
            word = Word(found[0]) if (found := self.take(_TEST_OPERATOR)) else self._next_word()
            if word is None:
                self.doubts.append("a '[[' test is not a simple one")
                return
            command.words.append(Word(word.text))

    def _redirect(self, command: Command) -> bool:
        self.skip_blanks()
        found = self.take(_REDIRECT)
        if not found:
            return False
        descriptor, operator = found[1] or "", found[2] or found[4]
        self.skip_blanks()
        start, plain_delimiter = self.at, _DELIMITER.match(self.text, self.at)
        target = self._next_word()
        # Input on another descriptor could be opened again for writing, through /dev/stdout.
        if target is None or descriptor not in (("", "0") if "<" in operator else ("", "1", "2")):
            self.doubts.append(f"the redirect {found[0]!r} is unusual")
        if target is None:
            return True
        spelled = self.text[start : self.at]
        if operator == "<<<":
            command.inputs.append(target.text)
        elif operator.startswith("<<"):
            if not plain_delimiter:
                self.doubts.append("a here-document's delimiter is unusual")
            self._waiting.append(_HereDocument(command, target.text, spelled == target.text, "-" in operator))
            command.inputs.append("")
        elif operator == ">&" and spelled in ("1", "2", "-"):
            command.redirects.append(Redirect(True, Word("/dev/null")))
        elif operator.endswith("&") and not (operator == ">&" and re.fullmatch(r"[A-Za-z./][\w./-]*", spelled)):
            # Bash expands the word after `>&` twice.
            self.doubts.append(f"the redirect {found[0]!r} is unusual")
        else:
            command.redirects.append(Redirect(operator != "<", target))
        return True

    def _here_document(self, document: _HereDocument) -> None:
        lines = []
        while self.at < len(self.text) and (found := self.take(_LINE)):
            line = found[1].lstrip("\t") if document.strips_tabs else found[1]
            if line == document.delimiter:
                break
            # Bash joins continued lines before it looks for the end, and in `$( )` it also ends at `EOF)`.
            continued = document.expands and line.endswith("\\")
            if continued or (self._substituting and line.startswith(document.delimiter)):
                self.doubts.append("it is unclear where a here-document ends")
            lines.append(line)
        else:
            self.doubts.append("a here-document is not closed")
        text = "\n".join(lines)
        if document.expands:
            text = _Parser(text, self.doubts, self._depth, document.command).quoted()
        document.command.inputs.append(text)
