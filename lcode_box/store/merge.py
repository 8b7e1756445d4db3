"""A three-way merge by lines."""

from lcode_box.store.alignment import differences

Hunk = tuple[int, int, tuple[bytes, ...]]


def merge(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """`None` if the two sides changed the same or neighbouring lines in different ways, as in git."""
    if any(b"\0" in each for each in (base, ours, theirs)):
        return None
    lines = base.splitlines(keepends=True)
    merged: list[bytes] = []
    done = -1
    for start, end, new in sorted({*_hunks(lines, ours), *_hunks(lines, theirs)}):
        if start <= done:
            return None
        merged += [*lines[max(done, 0) : start], *new]
        done = end
    return b"".join([*merged, *lines[max(done, 0) :]])


def _hunks(base: list[bytes], side: bytes) -> list[Hunk]:
    lines = side.splitlines(keepends=True)
    return [(start, end, tuple(lines[low:high])) for start, end, low, high in differences(base, lines)]
