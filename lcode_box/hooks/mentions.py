"""Finds the programs and scripts that a hook's command names, without running it.

A script is a file that is started, or that an interpreter is given. The files that a command merely
reads or writes are not scripts: protecting them would stop the very work that the hook checks.
"""

import posixpath
import re
import time
from collections.abc import Iterator, Sequence

import tree_sitter_bash
from msgspec import Struct
from tree_sitter import Language, Node, Parser

from lcode_box.box.commands import HOME
from lcode_box.errors import ConfigError
from lcode_box.policy.paths import PATH_MAX

SHELLS = ("bash", "sh", "dash", "zsh")
INTERPRETER = re.compile(r"(?:ba|da|z)?sh|source|\.|python[\d.]*|node|ruby|perl|php|deno|bun|tsx|ts-node|pwsh")
FOLDER = re.compile(
    r"\$(?P<brace>\{)?(?:(?:CLAUDE|LOOPCODE)_PROJECT_DIR|PWD)\b(?(brace)(?::?-[^}$]*(?:\$PWD|\$\(pwd\))?)?\})"
    r"|\$\((?:pwd|git rev-parse --show-toplevel)\)"
)
"""The ways in which hooks spell the project's root."""

_WRAPPER = re.compile(r"env|exec|command|time|timeout|nice|nohup|stdbuf|xargs|npx|bunx|uvx?|poetry|pipenv|pnpm")
_PROGRAM_FILES = ("jq", "awk", "gawk", "sed", "grep", "rg", "make")
_TAKES_VALUE = ("-W", "-X", "-o", "--with", "--python", "--project", "--directory", "--env-file")
_LOADS = ("-r", "--require", "--import")
_UNKNOWN = "\0"
_PIECE = 1024
PARSE_SECONDS: float = 1
_PARSER = Parser(Language(tree_sitter_bash.language()))


class Mentions(Struct):
    root: str
    cwd: str
    beside: str = ""
    """For a script, its own folder: what `$(dirname "$0")` or a variable before a path mostly stands for."""
    programs: list[str] = []
    """Names to look for on the PATH, and absolute paths."""
    scripts: list[str] = []
    """Absolute paths that an interpreter is given."""
    guesses: list[str] = []
    """Absolute paths that are scripts if they exist."""
    _optional: set[str] = set()

    def scan(self, script: str, depth: int = 0) -> None:
        for node in walk(parse(script)):
            if node.type == "function_definition":
                self._optional.add(text_of(node.named_children[0]))
            elif node.type == "command":
                words = [child for child in node.named_children if not _beside_argv(child)]
                self.follow([self._word(word) for word in words], depth)
        self.programs = [name for name in self.programs if name not in self._optional]

    def follow(self, argv: Sequence[str], depth: int = 0) -> None:
        """Take note of one simple command."""
        if not argv or depth > 8:
            return
        program, *rest = argv
        name = posixpath.basename(program)
        if name in ("which", "type", "hash") or (name == "command" and rest[:1] == ["-v"]):
            self._optional.update(rest)  # The hook looks for these itself.
            return
        if "/" in program:
            self._note(program, self.programs)
        elif re.fullmatch(r"[\w.+-]+", program):
            self.programs.append(program)
        if name == "cd" and rest and _UNKNOWN not in rest[-1]:
            self.cwd = posixpath.normpath(posixpath.join(self.cwd, rest[-1]))[:PATH_MAX]
        elif INTERPRETER.fullmatch(name):
            self._interpreted(name, rest, depth)
        elif _WRAPPER.fullmatch(name):
            self._wrapped(rest, depth)
        elif name in _PROGRAM_FILES and "-f" in rest[:-1]:
            self._note(rest[rest.index("-f") + 1], self.scripts)

    def _interpreted(self, name: str, arguments: Sequence[str], depth: int) -> None:
        words = iter(arguments)
        for word in words:
            if name in SHELLS and re.fullmatch(r"-[a-z]*c", word):
                return self.scan(next(words, "").replace(_UNKNOWN, "$_"), depth + 1)
            if word == "-" or (name not in SHELLS and re.fullmatch(r"-[a-zA-Z]{0,3}[ce]|-p|--eval", word)):
                return None
            if word == "-m" and name.startswith("python"):
                module = next(words, "").replace(".", "/")
                self._note(f"{module}.py", self.guesses)
                return self._note(f"{module}/__main__.py", self.guesses)
            if word in _TAKES_VALUE or (name in SHELLS and re.fullmatch(r"-[a-z]*o", word)):
                next(words, "")
            elif word in _LOADS:
                self._note(next(words, ""), self.guesses)
            elif not word.startswith("-") and word != "run":
                return self._note(word, self.scripts if re.search(r"[./]", word) else self.guesses)
        return None

    def _wrapped(self, arguments: Sequence[str], depth: int) -> None:
        for index, word in enumerate(arguments):
            skipped = re.fullmatch(r"-.*|\w+=.*|[\d.]+[smh]?|run|exec|\{\}", word, re.DOTALL)
            if skipped or (index and arguments[index - 1] in _TAKES_VALUE):
                continue
            if word.endswith(".py") and not word.startswith(("./", "/")):
                return self._note(word, self.scripts)
            known = len(self.programs)
            self.follow(arguments[index:], depth + 1)
            if "/" not in word:
                del self.programs[known : known + 1]  # npx and its like bring their own PATH.
            break
        return None

    def _note(self, path: str, kind: list[str]) -> None:
        if self.beside and path.startswith(f"{_UNKNOWN}/"):
            path, kind = self.beside + path[1:], self.guesses
        if path and not re.search(r"[\0*?]|\{(?:path|tool)\}", path):
            kind.append(posixpath.normpath(posixpath.join(self.cwd, path)))

    def _word(self, node: Node) -> str:
        text = text_of(node)
        if FOLDER.fullmatch(text):
            return self.root
        match node.type:
            case "word" | "number":
                return re.sub(r"\\(.)", r"\1", re.sub(r"^~(?=/|$)", HOME, text))
            case "string_content":
                return re.sub(r'\\([$"\\`])', r"\1", text)
            case "raw_string":
                return text[1:-1]
            case "command_name" | "concatenation":
                return "".join(self._word(child) for child in node.named_children)
            case "string":
                return self._string(node)
        return HOME if text in ("$HOME", "${HOME}") else _UNKNOWN

    def _string(self, node: Node) -> str:
        """The parser leaves a string's blanks out of its children, so the gaps between them count too."""
        source, at, parts = node.text or b"", 1, []
        for child in node.named_children:
            parts += [source[at : child.start_byte - node.start_byte].decode(), self._word(child)]
            at = child.end_byte - node.start_byte
        return "".join(parts) + source[at:-1].decode()


def parse(script: str) -> Node:
    """Bad syntax costs the parser time by the square, so a long text is first tried against the clock."""
    source, deadline = script.encode(), time.thread_time() + PARSE_SECONDS
    if len(source) > 4 * _PIECE:
        _PARSER.parse(lambda at, _: source[at : at + _PIECE] if time.thread_time() < deadline else b"")
        if time.thread_time() >= deadline:
            raise ConfigError(f"The shell code {script[:40]!r}... takes too long to read. Mend its syntax.")
    return _PARSER.parse(source).root_node


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def walk(node: Node) -> Iterator[Node]:
    """Every named node, in the order of the text."""
    stack = [node]
    while stack:
        yield (node := stack.pop())
        stack += reversed(node.named_children)


def _beside_argv(node: Node) -> bool:
    return node.type == "variable_assignment" or node.type.endswith("_redirect")
