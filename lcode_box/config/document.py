"""A settings file, JSON or TOML, whose every value can say on which line it stands."""

import difflib
import io
import json
import re
import unicodedata
from collections.abc import Collection, Iterator
from typing import Any, TypeVar

import tomli
from msgspec import Struct
from pydantic import BaseModel, ValidationError

from lcode_box.config.schema import UNFIT
from lcode_box.errors import ConfigError

LARGEST = 256 * 1024
DEEPEST = 40
MOST_VALUES = 10_000
# tomli needs memory by the square of a key's parts.
_DEEP_KEY = rf"""(?m)^[ \t\[]*+(?:(?:[\w-]++|"(?>\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){{{DEEPEST}}}"""
_NOTES = re.compile(r"[_$/#].*|comment|description|name|id|version", re.DOTALL)
_JSON_TOKEN = r'("(?:\\.|[^"\\])*")\s*(:)?|[{}\[\],]|[^\s{}\[\],"]+'
_JSONC_EXTRAS = [
    re.compile(rf'("(?:\\.|[^"\\])*"?)|{extra}') for extra in (r"//.*|/\*[\s\S]*?(?:\*/|\Z)", r",(?=\s*[}\]])")
]

Model = TypeVar("Model", bound=BaseModel)
Route = tuple[str | int, ...]


class Document(Struct):
    name: str
    text: str
    foreign: bool
    """Written for another program, which may know keys that this one does not."""
    notices: list[str] = []
    lines: dict[Route, int] | None = None
    """For JSON, where each value starts in the text."""


class Value(Struct, frozen=True):
    document: Document
    route: Route
    data: Any

    def __getitem__(self, key: str) -> "Value":
        return Value(self.document, (*self.route, key), self.table().get(key))

    def __bool__(self) -> bool:
        return self.data is not None

    def __iter__(self) -> Iterator["Value"]:
        if self and not isinstance(self.data, list):
            toml_table = isinstance(self.data, dict) and self.document.lines is None
            mend = f"Write [[{self.label}]] above each entry" if toml_table else "Put it in [ ]"
            raise self.error(f"{self.label} must be a list. {mend}")
        for index, item in enumerate(self.data or ()):
            yield Value(self.document, (*self.route, index), item)

    @property
    def label(self) -> str:
        name = next((step for step in reversed(self.route) if isinstance(step, str)), "the file")
        return f"each entry of {name}" if self.route and isinstance(self.route[-1], int) else name

    def table(self) -> dict[str, Any]:
        if self and not isinstance(self.data, dict):
            shape = "a table" if self.document.lines is None else "an object, in { }"
            raise self.error(f"{self.label} must be {shape}")
        return self.data or {}

    def text(self) -> str:
        if not isinstance(self.data, str):
            raise self.error(f"{self.label} must be a string. Put it in quotes")
        if re.search(UNFIT, self.data):
            raise self.error(f"{self.label} holds a NUL or half a character. Remove it")
        return self.data

    def others(self, known: Collection[str]) -> list[str]:
        """The keys that are not known. One that looks like a slip for a known key is an error."""
        others = [key for key in self.table() if key not in known]
        for key in others:
            if meant := nearest(key, known):
                raise self[key].error(f"'{key}' is not known here. Did you mean '{meant}'?")
        return others

    def expect(self, known: Collection[str]) -> None:
        """Refuse any other key, or in a foreign file say that it has no effect."""
        for key in self.others(known):
            # Beside allow, ask and deny, another list may well be meant to deny.
            if not self.document.foreign or ("deny" in known and isinstance(self[key].data, list)):
                mend = f"The keys are {', '.join(known)}"
                if self.route and not self.document.foreign:
                    mend += ". A general setting goes above the first [table]"
                raise self[key].error(f"'{key}' is not known here. {mend}")
            if not _NOTES.fullmatch(key):
                self.notice(f"'{key}' is not supported, and has no effect")

    def read(self, model: type[Model], also: Collection[str] = ()) -> Model:
        known = [spec.alias or name for name, spec in model.model_fields.items()]
        self.expect([*known, *also])
        try:
            return model.model_validate({key: self[key].data for key in known if self[key]})
        except ValidationError as error:
            first = error.errors()[0]
            key = str(first["loc"][0])
            if first["type"] == "missing":
                raise self.error(f"'{key}' is missing. Add it") from None
            problem = re.sub(r"^(Input|Value error,|String|Value) ", "", first["msg"])
            quoted = first["type"] in ("int_type", "float_type", "bool_type") and isinstance(first["input"], str)
            mend = ". Write it without quotes" * quoted
            raise self[key].error(f"'{key}' {problem}, not {first['input']!r:.60}{mend}") from None

    def notice(self, text: str) -> None:
        self.document.notices.append(f"{self.document.name}: {text}.")

    @property
    def place(self) -> str:
        lines, text, route = self.document.lines, self.document.text, self.route
        if lines is None:
            return _place(self.document.name, text, _toml_offset(text, route, self.data))
        while route and route not in lines:
            route = route[:-1]
        return _place(self.document.name, text, lines.get(route, 0))

    def error(self, problem: str) -> ConfigError:
        return ConfigError(f"{self.place}: {problem}{'' if problem.endswith('?') else '.'}")


def nearest(word: str, known: Collection[str]) -> str | None:
    """The known word that this one differs from by case, separators or a slip of the finger."""
    folded = {_fold(each): each for each in reversed(list(known))}
    close = difflib.get_close_matches(_fold(word[:80]), folded, n=1, cutoff=0.75 if len(word) < 6 else 0.82)
    return folded[close[0]] if close else None


def parse(name: str, content: bytes, *, foreign: bool = True, comments: bool = False) -> Value:
    try:
        text = io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{name}, line {line}: this is not UTF-8. Save the file as UTF-8.") from None
    for extra in _JSONC_EXTRAS if comments else ():  # Blanked, so that every position stays what it was.
        text = extra.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)
    document = Document(name, text, foreign)
    try:
        data = _json(document) if name.endswith(".json") else _toml(text)
        if _count(data, 0) > MOST_VALUES:
            raise ConfigError(f"{name} holds more than {MOST_VALUES:,} values. Make it smaller.")
        return Value(document, (), data)
    except (json.JSONDecodeError, tomli.TOMLDecodeError) as error:
        problem = f"{error.msg.removesuffix(' at')} at column {error.colno}. {_mend(error)}"
        raise ConfigError(f"{name}, line {error.lineno}: {problem}.") from None
    except (RecursionError, ValueError):
        raise ConfigError(f"{name}: it is nested too deeply, or has an endless number. Simplify it.") from None


def _count(data: Any, depth: int) -> int:
    if depth > DEEPEST or (isinstance(data, int) and data.bit_length() > 1000):
        raise ValueError
    items = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    return sum(1 + _count(item, depth + 1) for item in items)


def _toml(text: str) -> Any:
    if text.count(".") >= DEEPEST and re.search(_DEEP_KEY, text):
        raise RecursionError
    return tomli.loads(text)


def _json(document: Document) -> Any:
    """Also notes where each value stands, and refuses a key given twice: `json` would drop the first."""
    name, text = document.name, document.text
    data = json.loads(text) if text.strip() else {}
    document.lines = {}
    route: list[str | int] = []
    for token in re.finditer(_JSON_TOKEN, text):
        if token[2]:
            route[-1] = json.loads(token[1])
            if tuple(route) in document.lines and not _NOTES.fullmatch(str(route[-1])):
                place = _place(name, text, token.start())
                raise ConfigError(f"{place}: {token[1]} is given twice, and only one would count. Merge them.")
        if token[0] in "}]":
            route.pop()
        elif token[0] == ",":
            route[-1] = route[-1] + 1 if isinstance(route[-1], int) else ""
        else:
            document.lines.setdefault(tuple(route), token.start())
            route += {"{": [""], "[": [0]}.get(token[0], [])  # type: ignore[arg-type]
            if len(route) > DEEPEST:
                raise RecursionError
    return data


def _toml_offset(text: str, route: Route, data: Any) -> int:
    """The parser keeps no positions, so follow the route through the text, step by step."""
    at = 0
    for depth, step in enumerate(route):
        if isinstance(step, str):
            pattern, skip = rf"""(?m)^(?:[^#\n]*[ \t\[.{{,])?["']?{re.escape(step)}["']?\s*[=\].]""", 0
        elif isinstance(data, str) and depth == len(route) - 1:
            pattern, skip = rf"""["']{re.escape(data)}["']""", 0
        else:
            pattern, skip = rf"(?m)^[ \t]*\[\[[ \t]*{re.escape(str(route[depth - 1]))}[ \t]*\]\]", step
        places = [found.start() for found in re.compile(pattern).finditer(text, at)]
        at = places[skip] if skip < len(places) else at
    return at


def _mend(error: json.JSONDecodeError | tomli.TOMLDecodeError) -> str:
    here, before = error.doc[error.pos :], error.doc[: error.pos].rstrip()
    if not here[:1].isascii():
        return f"Replace the {unicodedata.name(here[0], 'character').lower()} there with a plain one"
    if isinstance(error, tomli.TOMLDecodeError):
        if "overwrite" in error.msg or "twice" in error.msg:
            return "Give each key and table once"
        return "TOML wants text in straight quotes, single ones around a backslash, and commas in a list"
    if here.startswith(("//", "/*", "#")):
        return "JSON has no comments: remove it"
    if "trailing comma" in error.msg or (before.endswith(",") and here[:1] in ("}", "]")):
        return "Remove the comma before the closing bracket"
    return "JSON wants text in straight double quotes, a comma between items, and each bracket closed"


def _fold(word: str) -> str:
    return re.sub(r"[-_\s]", "", word).lower()


def _place(name: str, text: str, offset: int) -> str:
    line = text.count("\n", 0, offset) + 1
    return f"{name}, line {line}"
