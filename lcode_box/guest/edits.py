"""What an edit or an overwrite makes of a file's bytes. Pure functions."""

from __future__ import annotations

import re
from codecs import BOM_UTF8

_ENDING = re.compile(rb"\r?\n")
_NEAREST_LINES = 30
_NEAREST_CANDIDATES = 20_000


class Unfit(Exception):
    """The change cannot be made. The message tells the model what to do instead."""


def replace(content: bytes, old: str, new: str, everywhere: bool) -> tuple[bytes, int]:
    """The content with `old` replaced, and how often. Either line ending matches the other."""
    if not old:
        raise Unfit("old_string is empty. Give the text to replace, or use write_file for a new file.")
    if old == new:
        raise Unfit("old_string and new_string are the same, so nothing would change.")
    if not new.isascii() and not _is_utf8(content):
        raise Unfit("The file is not UTF-8, so only ASCII text can be put into it. Convert it first.")
    pattern = re.compile(rb"(?:\r\n|(?<!\r)\n)".join(map(re.escape, _ENDING.split(_encode(old)))))
    first = pattern.search(content)
    if not first:
        raise Unfit(f"old_string is not in the file.{_nearest(content, old)}")
    if not everywhere and pattern.search(content, first.start() + 1):
        count = max(2, len(pattern.findall(content)))
        raise Unfit(f"old_string occurs {count} times. Add the lines around it, or set replace_all.")
    lines = _ENDING.split(_encode(new))
    last = content.rfind(b"\n")

    def substitute(match: re.Match[bytes]) -> bytes:
        if len(lines) == 1:
            return lines[0]
        nearest = content.find(b"\n", match.start()) if match.start() <= last else last
        return (b"\r\n" if nearest > 0 and content[nearest - 1] == ord("\r") else b"\n").join(lines)

    return pattern.subn(substitute, content)


def overwrite(content: bytes, text: str) -> bytes:
    """`text` in the manner of the file that it replaces: with its byte order mark and line endings."""
    if not text.isascii() and not _is_utf8(content):
        raise Unfit("The file is not UTF-8, and rewriting it would damage its accented letters. Use edit_file.")
    new = _encode(text)
    if content.count(b"\r\n") * 2 > content.count(b"\n"):
        new = _ENDING.sub(b"\r\n", new)
    return BOM_UTF8 + new if content.startswith(BOM_UTF8) and not new.startswith(BOM_UTF8) else new


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")


def _is_utf8(content: bytes) -> bool:
    return content.decode(errors="ignore").encode() == content


def _nearest(content: bytes, old: str) -> str:
    from collections import Counter
    from difflib import get_close_matches

    lines = re.split(r"\r?\n", content.decode("utf-8-sig", "replace"))
    wanted = [line.strip()[:200] for line in old.split("\n")[:_NEAREST_LINES]]
    places: dict[str, list[int]] = {}
    for number, line in enumerate(lines):
        places.setdefault(line.strip()[:200], []).append(number)
    longest = max(wanted, key=len)
    for close in get_close_matches(longest, list(places)[:_NEAREST_CANDIDATES], 1, 0.4):
        places.setdefault(longest, places[close])
    # Each wanted line that the file has votes for where the passage would start; long lines count for more.
    votes: Counter[int] = Counter()
    for offset, line in enumerate(wanted):
        for number in places.get(line, ()) if line else ():
            votes[max(0, number - offset)] += len(line)
    if not votes:
        return " Nothing in it is similar. Copy old_string from the lines that read_file shows."
    start = votes.most_common(1)[0][0]
    passage = "\n".join(shorten(line, 500) for line in lines[start : start + len(wanted)])
    return f" The nearest text, from line {start + 1}:\n{passage}"


def shorten(line: str, width: int) -> str:
    return line if len(line) <= width else f"{line[:width]}[... {len(line) - width} characters cut]"
