"""The one way by which text reaches the terminal, so that none of it can steer the terminal."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Literal, TextIO

from lcode_box.ui.output import send

Style = Literal["bold", "dim", "red", "green", "yellow", "magenta", "cyan"]
_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "magenta": 35, "cyan": 36}
_STYLE = re.compile(r"(\x1b\[[0-9;]{0,32}m)")
_SEQUENCE = re.compile(r"\x1b\[[0-?]{0,64}[ -/]{0,8}[@-~]|\x1b\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)")
# Control codes but tab and newline, and the marks that reorder the text around them.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LONE_RETURN = re.compile(r"\r(?=[^\r\n])")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
# Letters and marks that count as printable, and yet draw nothing.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


def clean(text: str) -> str:
    text = _LONE_RETURN.sub("\n", _SEQUENCE.sub("", text))
    return _SURROGATE.sub("\ufffd", _CONTROL.sub("", text))


def spelled_out(text: str) -> str:
    """For approvals: nothing is dropped, and what cannot be seen is written as an escape."""
    return "".join(
        char if char in "\n\t" or (char.isprintable() and not _BLANK.match(char)) else ascii(char)[1:-1]
        for char in text
    )


def in_colour(stream: TextIO | None = None) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    if forced := os.environ.get("FORCE_COLOR"):
        return forced != "0"
    return (stream or sys.stdout).isatty() and os.environ.get("TERM") != "dumb"


def paint(text: str, style: Style | None = None) -> str:
    """For `put`, which drops the style where colour is off."""
    return f"\x1b[{_STYLES[style]}m{clean(text)}\x1b[0m" if style and text else clean(text)


def styles_only(painted: str, stream: TextIO | None = None) -> str:
    """Clean but for its styles, if the stream takes them."""
    if not in_colour(stream):
        return clean(painted)
    return "".join(part if odd % 2 else clean(part) for odd, part in enumerate(_STYLE.split(painted)))


def put(lines: Iterable[str], stream: TextIO | None = None) -> None:
    """Lines whose outside text has all been through `paint`."""
    send(styles_only("".join(f"{line}\n" for line in lines), stream), stream)


def write(text: str, stream: TextIO | None = None) -> None:
    send(clean(text), stream)


def ring(text: str) -> None:
    """`tell`, with the terminal's bell."""
    send(clean(text) + ("\a\n" if sys.stderr.isatty() else "\n"), sys.stderr)


def say(text: str = "") -> None:
    """A line of a command's result."""
    write(text + "\n")


def tell(text: str) -> None:
    """A line about the work, on stderr."""
    write(text + "\n", sys.stderr)


def one_line(text: str, width: int) -> str:
    text = " ".join(clean(text[: width * 8]).split())
    return text if len(text) <= width else text[: width - 3] + "..."


def some(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def table(rows: list[list[str]]) -> None:
    """Columns as wide as their content. The last one is not padded."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    say("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))
