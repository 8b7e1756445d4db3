"""Bash's words: quotes, escapes and expansions.

The scanner never fails. Where it cannot be sure that bash reads the text as it does, it notes a
doubt and goes on, so that what follows is still searched for denied commands.
"""

import re
from abc import ABC, abstractmethod

from lcode_box.policy.shell.words import UNKNOWN, Word

_BLANKS = re.compile(r"[ \t]*")
_PLAIN = re.compile(r"""[^ \t\n;&|()<>'"\\$`]+""")
_QUOTED_PLAIN = re.compile(r'[^"\\$`]+')
_BRACKETED_PLAIN = re.compile(r"""[^(){}'"\\$`]+""")
_VARIABLE = r"(?:[A-Za-z_][A-Za-z0-9_]*+|[0-9@*#?$!-])"
# Forms that evaluate nothing. Subscripts, offsets, `!` and `@P` can run a command held in a variable.
_HARMLESS_EXPANSION = re.compile(
    rf"""\${_VARIABLE}
    | \$\{{ (?!!) \#?{_VARIABLE} (?: \[[0-9@*]\] )?
        (?: (?: :?[-+?] | [#%/^,] ) (?> [^{{}}$`'"\\()<>\n] | \$[A-Za-z_] )*+ | (?: :[0-9]++ ){{1,2}} )? \}}
    | \$\(\( [-+*/%<>=!&|^ 0-9]*+ \)\)""",
    re.VERBOSE,
)
_ANSI_C = re.compile(r"\$'((?>[^'\\]|\\.)*+)'", re.DOTALL)
_SIMPLE_ESCAPES = re.compile(r"""(?>[ -\[\]-~]|\\[abfnrtv\\'"]|\\x[2-7][0-9a-fA-F]|\\1[0-7]{2})*+""")
_BACKTICKS = re.compile(r"`((?>[^`\\]|\\.)*+)(`?)", re.DOTALL)


class Scanner(ABC):
    def __init__(self, text: str, doubts: list[str]) -> None:
        self.text = text
        self.at = 0
        self.doubts = doubts

    @abstractmethod
    def substitution(self, text: str | None = None) -> None:
        """Parse the commands up to the next `)`, or those in `text`."""

    @abstractmethod
    def descend(self, levels: int) -> None:
        """Count the depth of nesting."""

    def peek(self) -> str:
        return self.text[self.at : self.at + 1]

    def sees(self, *starts: str) -> bool:
        return self.text.startswith(starts, self.at)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self.text, self.at)
        if found:
            self.at = found.end()
        return found

    def skip(self, start: str) -> bool:
        found = self.sees(start)
        self.at += len(start) * found
        return found

    def skip_blanks(self) -> None:
        while self.take(_BLANKS) and self.sees("\\\n"):
            self._continue_line()

    def word(self) -> Word | None:
        """The word that starts here, if one does."""
        start, splits = self.at, False
        # `bare` repeats `text` with whatever is quoted blanked out.
        text, bare = [], []
        while True:
            if plain := self.take(_PLAIN):
                text.append(plain[0])
                bare.append(plain[0])
                continue
            if self.sees("\\\n"):
                self._continue_line()
                continue
            if self.sees("<(", ">("):
                self.at += 2
                self.substitution()
                piece = "/dev/fd/63"
            elif self.sees("'", "$'", "\\"):
                piece = self._escaped()
            elif self.skip('"') or self.skip('$"'):
                opened = self.at
                piece = self.quoted('"')
                splits |= UNKNOWN in piece and re.search(r"\$@|[{\[]@", self.text[opened : self.at]) is not None
            elif self.sees("$", "`"):
                piece = self._expansion()
                splits |= piece == UNKNOWN
            else:
                return _finish("".join(text), "".join(bare), splits) if text and self.at > start else None
            text.append(piece)
            bare.append(" " * len(piece))

    def quoted(self, closer: str = "") -> str:
        """The inside of double quotes or, with no closer, the rest of a here-document."""
        pieces = []
        while char := self.peek():
            if closer and self.skip(closer):
                break
            if plain := self.take(_QUOTED_PLAIN):
                pieces.append(plain[0])
            elif char in "$`":
                pieces.append(self._expansion())
            elif self.sees("\\$", "\\`", "\\\\", "\\\n", '\\"'):
                pieces.append(self.text[self.at + 1].strip("\n"))
                self.at += 2
            else:
                pieces.append(char)
                self.at += 1
        else:
            if closer:
                self.doubts.append("a quote is not closed")
        return "".join(pieces)

    def bracketed(self, opener: str, closer: str) -> None:
        """Pass over something that is not understood, and still parse the commands inside it."""
        self.descend(1)
        depth = 0
        while char := self.peek():
            if self.take(_BRACKETED_PLAIN):
                continue
            if char in "$`":
                self._expansion()
            elif char in "'\\":
                self._escaped()
            elif self.skip('"'):
                self.quoted('"')
            else:
                self.at += 1
                depth += (char == opener) - (char == closer)
                if depth <= 0 and char == closer:
                    break
        self.descend(-1)

    def _continue_line(self) -> None:
        before, after = self.text[self.at - 1 : self.at], self.text[self.at + 2 : self.at + 3]
        if before not in " \t\n" and after not in " \t":
            self.doubts.append("a line is continued in the middle of a word")
        self.at += 2

    def _escaped(self) -> str:
        if self.skip("\\"):
            char = self.peek()
            self.at += len(char)
            return char or "\\"
        if found := self.take(_ANSI_C):
            simple = _SIMPLE_ESCAPES.fullmatch(found[1])
            return found[1].encode().decode("unicode_escape") if simple else UNKNOWN
        start = self.text.index("'", self.at) + 1
        end = -1 if self.sees("$") else self.text.find("'", start)
        if end < 0:
            self.doubts.append("a quote is not closed")
            self.at = len(self.text)
            return self.text[start:]
        self.at = end + 1
        return self.text[start:end]

    def _expansion(self) -> str:
        if self.take(_HARMLESS_EXPANSION):
            return UNKNOWN
        if found := self.take(_BACKTICKS):
            if "\\" in found[1] or not found[2]:
                self.doubts.append("backticks hold a backslash or are not closed")
            self.substitution(re.sub(r"\\([$`\\])", r"\1", found[1]))
            return UNKNOWN
        self.at += 1
        if self.sees("((", "{"):
            self.doubts.append("an expansion may evaluate code")
            self.bracketed(*(("{", "}") if self.sees("{") else ("(", ")")))
        elif self.skip("("):
            self.substitution()
        elif self.sees("[", "\\\n"):
            self.doubts.append("an expansion may evaluate code")
        else:
            return "$"
        return UNKNOWN


def _finish(text: str, bare: str, splits: bool) -> Word:
    glob = "*" in bare or "?" in bare or 0 <= bare.find("[") < bare.rfind("]")
    opened, closed = bare.find("{"), bare.rfind("}")
    if 0 <= opened < closed and ("," in bare[opened:closed] or ".." in bare[opened:closed]):
        text, glob = text[:opened] + UNKNOWN + text[closed + 1 :], True
    home = bare.partition("/")[0] == "~"
    if bare.startswith("~") and not home:
        text = UNKNOWN
    return Word(text, glob, splits, home)
