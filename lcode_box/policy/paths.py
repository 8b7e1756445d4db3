"""Gitignore patterns over workspace-relative paths, for rules and hook filters alike.

pathspec translates each pattern but the plainest. The translations are joined into one expression, so a path that
matches nothing costs one call of the regex engine. A repository chooses both its rules and its file
names, so no expression may backtrack over more than one wildcard.
"""

import re
from collections.abc import Iterable
from functools import cached_property, lru_cache

_AT_ANY_DEPTH = "^(?:.+/)?"
_ANY_FOLDERS = "(?:/.+)?"
_ANY_TEXT = "[^/]*"
_PLAIN = re.compile(r"((?:\*\*)?/)?(?(1)(\.?\w[\w.-]*/)*)\*?[.-]?\w([\w.-]|\*(?!\*))*", re.ASCII)
_MOST_STARS = 4
PATH_MAX = 4096


class PathSet:
    """Raises `ValueError` on first use if `check_pattern` refuses one of the patterns."""

    def __init__(self, patterns: Iterable[str], ignore_case: bool = False) -> None:
        self.patterns = tuple(patterns)
        self._flags = "(?si)" if ignore_case else "(?s)"

    def __bool__(self) -> bool:
        return bool(self.patterns)

    @cached_property
    def regex(self) -> str:
        """For `re.search` on a path, with a trailing `/` if it is a folder."""
        return self._join(self.patterns)

    def match(self, rel: str, is_dir: bool = False) -> str | None:
        """The first pattern that matches the path or a folder above it."""
        subject = rel + "/" if is_dir else rel
        if not self._any.match(subject):
            return None
        return next(pattern for pattern, regex in self._each if regex.match(subject))

    def covers(self, rel: str, is_dir: bool = False) -> bool:
        """`match`, for callers that need not know which pattern it was."""
        return self._any.match(rel + "/" if is_dir else rel) is not None

    @cached_property
    def _any(self) -> re.Pattern[str]:
        return re.compile(self.regex)

    @cached_property
    def _each(self) -> list[tuple[str, re.Pattern[str]]]:
        return [(pattern, re.compile(self._join([pattern]))) for pattern in self.patterns]

    def _join(self, patterns: Iterable[str]) -> str:
        anchored, floating = [], []
        for regex in map(_translate, patterns):
            if regex.startswith(_AT_ANY_DEPTH):
                floating.append(regex.removeprefix(_AT_ANY_DEPTH))
            else:
                anchored.append(regex[1:] if regex.startswith("^") else ".*" + regex)
        if floating:
            anchored.append(f"(?:.*/)?(?:{'|'.join(floating)})")
        return rf"{self._flags}\A(?:{'|'.join(anchored) or '(?!)'})"


def literal(rel: str) -> str:
    """The pattern for this one path, and for what lies below it."""
    escaped = re.sub(r"[\\*?\[\]]", r"\\\g<0>", rel)
    return "/" + re.sub(r"\s\Z", r"[\g<0>]", escaped)


def tidy(pattern: str) -> str:
    """The pattern as a line of .gitignore would spell it."""
    line = re.sub(r"(?:^\.|/\.?)(?:/\.?)*(?:/|\Z)", "/", pattern)
    return "**" if line == "/" else re.sub(r"^#", r"\\#", line)


def check_pattern(pattern: str) -> None:
    """Raise `ValueError`, with the cause and the mend, for a pattern that cannot do what it seems to."""
    names = pattern.split("/")
    if pattern.startswith("!"):
        raise ValueError(r"'!' makes no exceptions here. Narrow the other pattern, or write '\!' for a name")
    if pattern.startswith("~/"):
        raise ValueError("the box has no home folder of yours. Give a path inside the workspace")
    if ".." in names:
        raise ValueError("'..' never matches. Give the path from the workspace's root")
    if max(names.count("**"), *(len(re.findall(r"(?<!\\)\*+", name)) for name in names)) > _MOST_STARS:
        raise ValueError(f"more than {_MOST_STARS} `*` in one name, or `**` in one path, are too slow. Use fewer")
    try:
        re.compile(_translate(pattern))
    except re.error as error:
        raise ValueError(f"{error.msg}. Mend the brackets") from None


@lru_cache(maxsize=4096)
def _translate(pattern: str) -> str:
    """The built-in patterns are all plain, so a start without path rules is spared the import of pathspec."""
    if not (plain := _PLAIN.fullmatch(pattern)):
        return _first_fit_of_folders(_by_pathspec(pattern))
    escaped = re.escape(pattern.removeprefix(plain[1] or "")).replace(r"\*", _ANY_TEXT)
    return _first_fit_of_folders(rf"{'^' if plain[1] == '/' else _AT_ANY_DEPTH}{escaped}(?:/|\Z)")


def _by_pathspec(pattern: str) -> str:
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    if re.search(r"(?<!\\)\[[^\]]*(\[|--|&&|~~|\|\|)", pattern):
        raise ValueError("brackets take only characters and ranges. Write them as in [a-z0-9]")
    try:
        regex, include = GitIgnoreSpecPattern.pattern_to_regex(tidy(pattern))
    except ValueError:
        regex = include = None
    if regex is None or not include:
        raise ValueError(r"it is no gitignore pattern. Close each '[', or write '\[' and '\\' for a name")
    # `$` would also match before a newline that ends a file's name.
    regex = re.sub(r"\|\$\)\Z", r"|\\Z)", re.sub(r"\(\?P<\w+>/\)", "/", regex))
    return re.sub(r"\\.|(\[\^(?!/\]))", lambda found: "(?!/)[^" if found[1] else found[0], regex)


def _first_fit_of_folders(regex: str) -> str:
    """What lies between two `**` is taken where it first fits, since no later place can do better."""
    floats = regex.startswith(_AT_ANY_DEPTH)
    first, *rest = map(_first_fit_in_names, regex.removeprefix(_AT_ANY_DEPTH).split(_ANY_FOLDERS))
    if not rest:
        return _AT_ANY_DEPTH * floats + first
    head = f"^(?:(?!{first}/)[^/]*/)*{first}" if floats else first
    return "".join([head, *(f"(?:(?!{each}/)/[^/]*)*{each}" for each in rest[:-1]), _ANY_FOLDERS, rest[-1]])


def _first_fit_in_names(regex: str) -> str:
    """The same for what lies between two `*` of one name. The worker's Python has no atomic groups."""
    first, *rest = regex.split(_ANY_TEXT)
    for number, piece in enumerate(rest, 1):
        ends_name = number == len(rest) or "/" in piece.replace("[^/]", "").replace("(?!/)", "")
        first += _ANY_TEXT + piece if ends_name else f"(?:(?!{piece})[^/])*{piece}"
    return first
