"""A command line taken apart: each program that it runs, and each file that it names, with its folder."""

import posixpath
import re
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from lcode_box.policy.paths import PATH_MAX
from lcode_box.policy.shell.grammar import MOST_DEPTH, Command, Script, TooLarge, parse
from lcode_box.policy.shell.operands import files_of
from lcode_box.policy.shell.variables import is_harmless
from lcode_box.policy.shell.words import UNKNOWN, Word, Words, show
from lcode_box.policy.shell.wrappers import Wrapped, unwrap

MOST_CHARACTERS = 100_000
MOST_COMMANDS = 1_000
_MOST_FOLDERS = 8
# Text that wrappers hand on is read again. This keeps the whole cost linear.
_BUDGET = 3 * MOST_CHARACTERS
_COST_OF_A_SCRIPT = 20
MOST_NAMES = 100_000
"""In all the paths that a line names, each from the root. Every one is looked at, in case it is a link."""

HOME = "/~"
"""Stands for the box's home folder, which is outside every workspace."""

_HARMLESS_DEVICES = ("/dev/null", "/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2")

Folders = frozenset[str]
"""Where the shell may be at some point. One of them may be `UNKNOWN`."""


class Part(NamedTuple):
    words: Words
    assignments: Words
    """Every variable that is set for it."""
    needs_allow: bool
    """False for a wrapper that is seen through, and for what an opaque wrapper runs."""
    wrappers: tuple[Words, ...]


class File(NamedTuple):
    path: str
    """Absolute. It keeps any `..`, whose meaning depends on links."""
    writes: bool
    redirect: bool


class Line(Struct):
    text: str
    parts: list[Part] = []
    files: list[File] = []
    doubts: list[str] = []
    """What was not understood."""
    complete: bool = True
    """False if it passed a limit, so that some of it was not looked at."""


class _Context(NamedTuple):
    depth: int = 0
    judged: bool = True
    """False inside an opaque wrapper."""
    assignments: Words = ()
    wrappers: tuple[Words, ...] = ()


class _Outcome(NamedTuple):
    """Where the shell is after a command that succeeds, and after one that fails."""

    success: Folders
    failure: Folders

    @property
    def either(self) -> Folders:
        folders = self.success | self.failure
        return folders if len(folders) <= _MOST_FOLDERS else frozenset([UNKNOWN])


@lru_cache(maxsize=8)
def take_apart(text: str, cwd: str) -> Line:
    walk = _Walk(Line(text))
    try:
        if len(text) > MOST_CHARACTERS:
            raise TooLarge(f"it is longer than {MOST_CHARACTERS:,} characters")
        # Bash uses \1 and \177 as marks of its own.
        if re.search(r"[\0\1\177]", text):
            walk.line.doubts.append("it holds control characters")
        walk.text(text, frozenset([cwd]), _Context())
    except TooLarge as error:
        walk.line.doubts.insert(0, str(error))
        walk.line.complete = False
    return walk.line


class _Walk:
    def __init__(self, line: Line) -> None:
        self.line = line
        self._budget = _BUDGET
        self._commands = 0
        self._names = 0
        self._relative_writes = 0
        self._piped: list[str] = []
        """Text that the current pipeline has produced, in case a shell runs it."""

    def text(self, text: str, here: Folders, context: _Context) -> _Outcome:
        self._spend(len(text) + _COST_OF_A_SCRIPT, context)
        script = parse(text, self.line.doubts if context.judged else [], context.depth)
        return self._script(script, here, context)

    def _spend(self, characters: int, context: _Context) -> None:
        self._budget -= characters
        if self._budget < 0 or context.depth > MOST_DEPTH:
            raise TooLarge("it is wrapped too often")

    def _note(self, file: File) -> None:
        self._names += file.path.count("/")
        if self._names > MOST_NAMES:
            raise TooLarge("it names too many files")
        self.line.files.append(file)

    def _doubt(self, doubt: str, context: _Context) -> None:
        if context.judged:
            self.line.doubts.append(doubt)

    def _script(self, script: Script, here: Folders, context: _Context) -> _Outcome:
        context = context._replace(depth=context.depth + 1)
        outcome, start, joiner, piped = _Outcome(here, frozenset()), here, ";", False
        for command in script:
            if not piped:
                self._piped = []
                here = {"&&": outcome.success, "||": outcome.failure}.get(joiner, outcome.either) or here
                start = here if joiner in (";", "&") else start
            last = self._command(command, here, context)
            if piped:
                last = _Outcome(here, here)
            piped = command.joiner == "|"
            if piped:
                continue
            outcome = _Outcome(
                last.success | outcome.success if joiner == "||" else last.success,
                last.failure | outcome.failure if joiner == "&&" else last.failure,
            )
            joiner = command.joiner
            if joiner == "&":
                outcome = _Outcome(start, start)
        return outcome

    def _command(self, command: Command, here: Folders, context: _Context) -> _Outcome:
        self._commands += 1
        if self._commands > MOST_COMMANDS:
            raise TooLarge(f"it has more than {MOST_COMMANDS:,} commands")
        if len(here) > _MOST_FOLDERS:
            here = frozenset([UNKNOWN])
        piped = self._piped
        for script in command.substitutions:
            self._script(script, here, context)
        self._piped = piped
        piped += command.inputs
        for writes, target in command.redirects:
            self._redirect(target, writes, here, context)
        if command.words:
            assignments = (*context.assignments, *command.assignments)
            outcome = self._run(tuple(command.words), here, context._replace(assignments=assignments))
        else:
            for assignment in command.assignments:
                if not is_harmless(assignment, exported=False):
                    self._doubt(f"it sets {assignment.text.partition('=')[0]} for what follows", context)
            outcome = self._compound(command, here, context)
        if command.redirects:
            # A redirect may fail, and then none of the command runs.
            outcome = _Outcome(outcome.success, outcome.failure | here)
        return _Outcome(*reversed(outcome)) if command.negated else outcome

    def _compound(self, command: Command, start: Folders, context: _Context) -> _Outcome:
        here, writes = start, self._relative_writes
        for body in command.bodies:
            outcome = self._script(body, here, context)
            if command.kind == "group":
                return outcome
            here = _Outcome(here, outcome.either).either
        if command.kind == "loop" and here != start:
            here |= {UNKNOWN}
            if self._relative_writes > writes:
                self._doubt("it writes to a file in a loop that changes folder", context)
        return _Outcome(start, start) if command.kind == "subshell" else _Outcome(here, here)

    def _run(self, words: Words, here: Folders, context: _Context) -> _Outcome:
        self._spend(sum(map(len, (context.assignments, *context.wrappers))), context)
        if not words[0].known:
            self._doubt(f"the program in {show(words)} is known only when it runs", context)
        wrapped = unwrap(words)
        clear = wrapped is not None and wrapped.clear
        self.line.parts.append(Part(words, context.assignments, context.judged and not clear, context.wrappers))
        for writes, files in zip((False, True), files_of(words), strict=True):
            for path in (path for word in files for path in _paths(word, here) if path != UNKNOWN):
                self._note(File(path, writes, False))
        if wrapped:
            return self._run_wrapped(words, wrapped, here, context)
        name = words[0].text
        if name in ("echo", "printf"):
            self._piped.append(" ".join(w.text for w in words[1:] if w.text != "-e").replace("\\n", "\n"))
        if name in ("cd", "pushd", "popd"):
            return _Outcome(_after_cd(words, here), here)
        if name == "exit" and len(words) <= 2 and all(word.text.isdecimal() for word in words[1:]):
            return _Outcome(frozenset(), frozenset())
        return _Outcome(here, here)

    def _run_wrapped(self, words: Words, wrapped: Wrapped, here: Folders, context: _Context) -> _Outcome:
        if wrapped.clear and wrapped.own:
            self.line.parts.append(Part(wrapped.own, context.assignments, context.judged, context.wrappers))
        inner = _Context(
            context.depth + 1,
            context.judged and wrapped.clear,
            (*context.assignments, *wrapped.assignments),
            (*context.wrappers, words),
        )
        folder = frozenset(map(posixpath.normpath, _paths(wrapped.folder, here))) if wrapped.folder else here
        reached = here
        for command in filter(None, wrapped.commands):
            self._spend(sum(len(word.text) + 1 for word in command), inner)
            reached |= self._run(command, folder, inner).either
        scripts = [*wrapped.scripts, *map(Word, self._piped if wrapped.reads_script else ())]
        for script in scripts:
            if not script.known:
                self._doubt(f"the script in {show(words)} is known only when it runs", inner)
            reached |= self.text(script.text, folder, inner._replace(wrappers=())).either
        if words[0].text in ("source", "."):
            reached |= {UNKNOWN}
        in_this_shell = words[0].text in ("eval", "command", "builtin", "source", ".")
        return _Outcome(reached, reached) if in_this_shell else _Outcome(here, here)

    def _redirect(self, target: Word, writes: bool, here: Folders, context: _Context) -> None:
        if target.text in _HARMLESS_DEVICES:
            return
        self._relative_writes += writes and not target.text.startswith("/")
        for path in _paths(target, here):
            if path != UNKNOWN:
                self._note(File(path, writes, context.judged))
            # These lead back into the workspace, or to the network.
            special = re.match(r"/+(proc|dev(?!/shm/))/" if writes else r"/dev/(tcp|udp)/", posixpath.normpath(path))
            if special or (writes and (path == UNKNOWN or not target.known)):
                self._doubt(f"it is unclear which file {show((target,))} is", context)


def _paths(word: Word, here: Folders) -> list[str]:
    """The absolute path from each folder, with `?` for what is unknown after its start."""
    text = word.text.replace(UNKNOWN, "?")
    if word.text.startswith((UNKNOWN, "." + UNKNOWN)) or len(text) > PATH_MAX:
        return [UNKNOWN]
    if text.startswith("/"):
        return [text]
    if word.home:
        text, here = "." + text[1:], frozenset([HOME])
    lost = {UNKNOWN, *(folder for folder in here if ".." in text and folder.startswith(HOME))}
    return [UNKNOWN if folder in lost else posixpath.join(folder, text) for folder in sorted(here)]


def _after_cd(words: Words, here: Folders) -> Folders:
    name, *arguments = (word for word in words if word.text != "--")
    if name.text == "cd" and not arguments:
        return frozenset([HOME])
    if name.text == "popd" or len(arguments) != 1 or not arguments[0].known or arguments[0].text[:1] in "-+":
        return frozenset([UNKNOWN])
    return frozenset(
        path if len(path) < PATH_MAX else UNKNOWN for path in map(posixpath.normpath, _paths(arguments[0], here))
    )
