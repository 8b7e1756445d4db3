"""Moves as a patch in git's format."""

import os
import re
from collections.abc import Iterable, Iterator
from stat import S_ISDIR, S_ISLNK

from lcode_box.store.alignment import Span, differences
from lcode_box.store.history import History, Move, State

_MOST_CHUNKS = 8
_CONTEXT = 3


def of_files(moves: Iterable[Move]) -> list[Move]:
    """The moves with folders taken for absent paths, as git takes them."""
    files = (Move(path, *(None if s and S_ISDIR(s.mode) else s for s in (old, new))) for path, old, new in moves)
    return [move for move in files if move.old != move.new]


def verb(move: Move) -> str:
    return "modified" if move.old and move.new else "deleted" if move.old else "created"


def patch(history: History, moves: Iterable[Move]) -> Iterator[bytes]:
    for path, old, new in of_files(moves):
        if old and new and S_ISLNK(old.mode) != S_ISLNK(new.mode):
            yield from patch(history, [Move(path, old, None), Move(path, None, new)])
            continue
        before, after = _quoted(b"a/", path), _quoted(b"b/", path)
        yield b"diff --git %b %b\n" % (before, after)
        if not (old and new):
            yield b"%b file mode %o\n" % (b"new" if new else b"deleted", _git_mode(old or new))
        elif old.mode != new.mode:
            yield b"old mode %o\nnew mode %o\n" % (_git_mode(old), _git_mode(new))
        if (old.digests if old else b"") == (new.digests if new else b""):
            continue
        names = before if old else b"/dev/null", after if new else b"/dev/null"
        was, now = _lines(history, old), _lines(history, new)
        if was is None or now is None:
            yield b"Binary files %b and %b differ\n" % names
            continue
        yield from (b"--- %b\n" % names[0], b"+++ %b\n" % names[1])
        for line in hunks(was, now):
            yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def hunks(old: list[bytes], new: list[bytes]) -> Iterator[bytes]:
    groups: list[list[Span]] = []
    for span in differences(old, new, roughly=True):
        if not groups or span.start - groups[-1][-1].end > 2 * _CONTEXT:
            groups.append([])
        groups[-1].append(span)
    for group in groups:
        first, last = group[0], group[-1]
        before, after = min(first.start, _CONTEXT), min(len(old) - last.end, _CONTEXT)
        done = first.start - before
        yield b"@@ -%b +%b @@\n" % (_range(done, last.end + after), _range(first.low - before, last.high + after))
        for start, end, low, high in group:
            for sign, lines in (b" ", old[done:start]), (b"-", old[start:end]), (b"+", new[low:high]):
                yield from (sign + line for line in lines)
            done = end
        yield from (b" " + line for line in old[done : done + after])


def _range(start: int, end: int) -> bytes:
    return b"%d" % end if end - start == 1 else b"%d,%d" % (start + (end > start), end - start)


def _git_mode(state: State | None) -> int:
    return 0o120000 if state is None or S_ISLNK(state.mode) else state.mode


def _lines(history: History, state: State | None) -> list[bytes] | None:
    if state and state.chunk_count > _MOST_CHUNKS:
        return None
    content = b"".join(history.chunks(state)) if state else b""
    return None if b"\0" in content else re.findall(rb"[^\n]*\n|[^\n]+", content)


def _quoted(prefix: bytes, path: str) -> bytes:
    name = prefix + os.fsencode(path)
    escaped = re.sub(rb'[\0-\x1f\x7f"\\]', lambda match: b"\\%03o" % match[0][0], name)
    return name if escaped == name and b" " not in name else b'"%b"' % escaped
