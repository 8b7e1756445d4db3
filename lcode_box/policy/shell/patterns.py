"""The pattern of a `bash:` rule. As an allow it is read to the letter, as a deny or ask by its meaning."""

import re
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache

from lcode_box.policy.shell.line import Part
from lcode_box.policy.shell.reading import git_subcommand
from lcode_box.policy.shell.shapes import Outline, Shape, canonical
from lcode_box.policy.shell.variables import is_harmless
from lcode_box.policy.shell.words import UNKNOWN, Word, Words, exactly, program_name

_BETWEEN = "\1"
"""Joins words, so that one word with a space in it is not taken for two."""

_PIECE = re.compile(r"""\s+|'[^']*'|"(?>[^"\\]|\\.)*+"|\\.|.""", re.DOTALL)
_CHARACTER = re.compile(r"""\\[*?"\\]|[\[?]""")
_OPERATORS = re.compile(r"[;&|<>()]+")
_ASSIGNMENT = re.compile(r"[A-Za-z_][\w*]*\+?=")
_WILDCARDS = {"?": f"[!{UNKNOWN}{_BETWEEN}]", "[": "[[]", "\\*": "[*]", "\\?": "[?]"}


class CommandPattern:
    def __init__(self, text: str) -> None:
        self._text = text
        pieces = _PIECE.findall(text)
        self.is_line = any(piece in (";", "&", "|", "<", ">") for piece in pieces)
        """It spans commands or holds a redirect, and is matched against the line's text."""
        words = _words(pieces)
        count = next((i for i, word in enumerate(words) if not _ASSIGNMENT.match(word)), len(words))
        self._assignments, self._words = words[:count], words[count:] or ["*"]
        self._canonical = canonical(exactly(self._words))

    @cached_property
    def program(self) -> str | None:
        """The family of the only program that it can match, if there is one."""
        name = self._canonical[0].text
        return None if _is_wild(name) else name

    @cached_property
    def subcommand(self) -> str | None:
        first = [word.text for word, _ in self._outline.operands[:1]]
        return first[0] if first and not _is_wild(first[0]) else None

    @cached_property
    def needle(self) -> str:
        """A command without this text need not be matched."""
        return self._outline.needle(self._canonical[0].text)

    @property
    def sees_exec(self) -> bool:
        """Whether an argv alone can match it."""
        return not (self.is_line or self._assignments)

    def allows(self, part: Part) -> bool:
        if self.is_line:
            return False
        if self._words != ["*"] or self._assignments:
            for assignment in part.assignments:
                named = any(fnmatchcase(assignment.text, wanted) for wanted in self._assignments)
                if not (named or is_harmless(assignment, exported=True)):
                    return False
        if not self._finds_assignments(part):
            return False
        if any(map(self._spells, spellings(part.words))):
            return True
        # `timeout 60 make` may be allowed as it is written. `timeout *` does not allow every program.
        return part.words[0].text in self._words[1:] and any(map(self._spells, part.wrappers))

    def restricts(self, part: Part, shape: Shape, perhaps: bool = False) -> bool:
        """With `perhaps`: whether it might, once bash has expanded the words."""
        if self.is_line or not self._finds_assignments(part):
            return False
        if self.program is None:
            if any(fnmatchcase(" ".join(word.text for word in part.words), text) for text in self._texts):
                return True
            perhaps = False
        named = fnmatchcase(shape.program, self._canonical[0].text)
        if named and self._outline.fits(shape, perhaps):
            return True
        return any(fnmatchcase(shape.text, text) for text in self._texts)

    def allows_line(self, line: str) -> bool:
        return self.is_line and self._text == line.strip()

    def restricts_line(self, line: str) -> bool:
        return self.is_line and fnmatchcase(f" {_spaced(line)} ", f"* {_glob(_spaced(self._text))} *")

    @cached_property
    def _outline(self) -> Outline:
        return Outline.of(self._canonical)

    @cached_property
    def _texts(self) -> set[str]:
        return {" ".join(self._words), " ".join(word.text for word in self._canonical)}

    @cached_property
    def _joined(self) -> list[str]:
        words = [program_name(self._words[0]), *self._words[1:]]
        bare = [words[:-1]] if len(words) > 1 and words[-1] == "*" else []
        return [_BETWEEN.join(each) for each in (words, *bare)]

    def _finds_assignments(self, part: Part) -> bool:
        return all(any(fnmatchcase(a.text, wanted) for a in part.assignments) for wanted in self._assignments)

    def _spells(self, words: Words) -> bool:
        program, wanted = program_name(words[0].text), self._words[0]
        # A wildcard in a program's name does not reach into a folder, or out of one.
        if not wanted.startswith("*") and any(mark in program and mark not in wanted for mark in ("/", "..")):
            return False
        text = _BETWEEN.join([program, *(word.text for word in words[1:])])
        return any(fnmatchcase(text, joined) for joined in self._joined)


@lru_cache(maxsize=4096)
def command_pattern(text: str) -> CommandPattern:
    return CommandPattern(text)


def spellings(words: Words) -> list[Words]:
    """The command, and after it git without the harmless options before its subcommand."""
    if program_name(words[0].text) == "git" and (rest := git_subcommand(words[1:])):
        return [words, (Word("git"), *rest)]
    return [words]


def quote(text: str) -> str:
    """The pattern for this one word."""
    escaped = re.sub(r'[*?"\\]', r"\\\g<0>", text)
    return f'"{escaped}"' if re.search(r"[\s';&|<>]|\A\Z", text) else escaped


def _words(pieces: list[str]) -> list[str]:
    words: list[str] = []
    starts = True
    for piece in pieces:
        if piece.isspace():
            starts = True
            continue
        if len(piece) > 1 and piece[0] in "'\"":
            piece = piece[1:-1]
        elif piece.startswith("\\") and not _CHARACTER.match(piece):
            piece = piece[-1]
        words.append(_glob(piece) if starts else words.pop() + _glob(piece))
        starts = False
    return words


def _glob(text: str) -> str:
    return _CHARACTER.sub(lambda found: _WILDCARDS.get(found[0], found[0][-1]), text)


def _is_wild(glob: str) -> bool:
    return "*" in glob or "[" in glob


def _spaced(line: str) -> str:
    return " ".join(_OPERATORS.sub(r" \g<0> ", line).split())
