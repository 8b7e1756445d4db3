"""JSON from a model or its server."""

import json
import math
import re
from typing import Any


def _finite(text: str) -> float:
    # NaN in a call's arguments would go into the history, and the server would refuse every later request.
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a JSON number")
    return number


DECODER = json.JSONDecoder(strict=False, parse_float=_finite, parse_constant=_finite)
"""Not strict, because models write real line breaks inside strings."""


_TOKEN = re.compile(r'"(?>\\.|[^"\\])*+"?|\b(?:None|True|False)\b', re.DOTALL)
_LITERALS = {"None": "null", "True": "true", "False": "false"}
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)


def decode_with_slips(text: str) -> tuple[Any, int]:
    """`raw_decode` for JSON with Python's literals, or with a backslash that was not doubled, as in `\\;`.

    Raises `ValueError` where a string can then be read in two ways: beside such a backslash, is `\\t` a tab, or
    the start of `\\textbf`? Only `\\"` is clear, as the string would otherwise end there.
    """

    def mend(token: re.Match[str]) -> str:
        return _LITERALS.get(token[0]) or _ESCAPE.sub(stand_in, token[0])

    def stand_in(escape: re.Match[str]) -> str:  # Of the same length, so that the end is that in `text`.
        return escape[0] if escape[1] in '"\\/bfnrt' or len(escape[1]) > 1 else f"\0{escape[1]}"

    mended = _TOKEN.sub(mend, text)
    end = DECODER.raw_decode(mended)[1]
    escapes = _ESCAPE.findall(text, 0, end)
    if "\0" in text or ("\0" in mended[:end] and any(each[0] in "\\/bfnrtu'" for each in escapes)):
        raise ValueError("an escape is ambiguous")
    return DECODER.decode(mended[:end].replace("\0", "\\\\")), end


def decoded(text: str) -> Any:
    """The value that `text` spells, or `text` itself if it is not JSON."""
    try:
        return DECODER.decode(text)
    except (ValueError, RecursionError):
        return text


def call_arguments(given: Any) -> dict[str, Any] | None:
    """A call's arguments, be they an object, an object spelt in a string, or absent. Otherwise None."""
    value = decoded(given or "{}") if given is None or isinstance(given, str) else given
    return value if isinstance(value, dict) else None
