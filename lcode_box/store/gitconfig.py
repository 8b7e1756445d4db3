"""The syntax of git's config files.

Dulwich's differs from git's: after a comment that ends in a backslash, for one, it loses the next line.
"""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

_ITEM = re.compile(
    r"""(?>[ \t\r\n]++|[#;].*+)++
    | \[(?P<section>[A-Za-z0-9.-]*+)(?:[ \t\r]++"(?P<subsection>(?>[^"\\\n]++|\\.)*+)")?\]
    | (?P<key>[A-Za-z][A-Za-z0-9-]*+)[ \t]*+(?:$|=(?P<value>(?>[^"\\\n#;]++|ESCAPE|"(?>[^"\\\n]++|ESCAPE)*+")*+)
      (?:[#;].*+)?$)
    | (?P<faulty>.++)""".replace("ESCAPE", r'\\[\nntb"\\]'),
    re.VERBOSE | re.MULTILINE,
)
_LONGEST_PATH = 4096
_PIECE = re.compile(r'\\.|"|[ \t\r]+|[^\\" \t\r]+', re.DOTALL)
_UNESCAPED = {"\\\n": "", "\\n": "\n", "\\t": "\t", "\\b": "\b", '\\"': '"', "\\\\": "\\"}
_ESCAPED = str.maketrans({plain: escape for escape, plain in _UNESCAPED.items() if plain})


class Setting(NamedTuple):
    """The section and the key are in lower case."""

    section: str
    subsection: str | None
    key: str
    value: str

    @property
    def name(self) -> str:
        """With `*` for the subsection, as in `remote.*.url`."""
        return f"{self.section}.{'*.' * (self.subsection is not None)}{self.key}"


def parse(content: bytes) -> list[Setting]:
    """A line that git refuses is passed over: once the user has mended it, git obeys the rest."""
    section, subsection, settings = "", None, []
    for item in _ITEM.finditer(os.fsdecode(content.removeprefix(BOM_UTF8)).replace("\r\n", "\n") + "\n"):
        if item["key"]:
            value = "true" if item["value"] is None else _value(item["value"])
            settings.append(Setting(section, subsection, item["key"].lower(), value))
        elif item["section"] is not None:
            quoted = "" if item["subsection"] is None else "." + re.sub(r"\\(.)", r"\1", item["subsection"])
            section, dot, rest = (item["section"].lower() + quoted).partition(".")
            subsection = rest if dot else None
        elif item[0].startswith("["):
            section, subsection = "", None
    return settings


def render(settings: Iterable[Setting]) -> bytes:
    lines = []
    for (section, subsection), group in groupby(settings, lambda each: (each.section, each.subsection)):
        quoted = "" if subsection is None else ' "{}"'.format(re.sub(r'["\\]', r"\\\g<0>", subsection))
        lines.append(f"[{section}{quoted}]\n")
        for *_, key, value in group:
            quote = '"' if re.search(r"[#;\r]|^ | \Z", value) else ""
            lines.append(f"\t{key} = {quote}{value.translate(_ESCAPED)}{quote}\n")
    return os.fsencode("".join(lines))


def path_in(value: str, base: str) -> str:
    """What a setting that holds a path names. One that is too long to open names nothing."""
    path = os.path.expanduser(value.removeprefix(":(optional)"))
    return os.path.join(base, path) if len(path) < _LONGEST_PATH else os.devnull


def included(file: str, setting: Setting) -> str | None:
    """The file that a setting in `file` includes, perhaps under a condition."""
    is_include = setting.value and setting.name in ("include.path", "includeif.*.path")
    return path_in(setting.value, os.path.dirname(file)) if is_include else None


def with_includes(
    files: Sequence[str], read: Callable[[str], bytes], holds: Callable[[str], bool] = lambda _: True
) -> Iterator[tuple[str, Setting]]:
    """Each setting with its file, in git's order. `holds` judges the conditions. A file is read only once."""
    pending: list[str | tuple[str, Setting]] = [*reversed(files)]
    seen = set()
    while pending:
        if isinstance(item := pending.pop(), tuple):
            yield item
            if (file := included(*item)) and (item[1].subsection is None or holds(item[1].subsection)):
                pending.append(file)
        elif (place := (os.path.realpath(os.path.dirname(item)), os.path.basename(item))) not in seen:
            seen.add(place)
            pending += [(item, setting) for setting in reversed(parse(read(item)))]


def _value(text: str) -> str:
    """Blanks outside of quotes count only if something comes before and after them."""
    parts: list[str] = []
    quoted, kept = False, 0
    for piece in _PIECE.findall(text):
        if piece[0] in " \t\r" and not quoted:
            parts += [piece] * bool(parts)
            continue
        if piece == '"':
            quoted = not quoted
        elif piece != "\\\n":
            parts.append(_UNESCAPED.get(piece, piece))
        kept = len(parts)
    return "".join(parts[:kept]).partition("\0")[0]
