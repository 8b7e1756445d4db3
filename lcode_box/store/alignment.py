"""Which lines differ between two versions of a file, in bounded time. Difflib alone can take hours over a few MB."""

from difflib import Match, SequenceMatcher
from itertools import takewhile
from typing import NamedTuple

_MOST_STEPS = 20_000_000
_MOST_LINES = 1 << 20


class Span(NamedTuple):
    """Lines `start` to `end` of the old version gave way to lines `low` to `high` of the new."""

    start: int
    end: int
    low: int
    high: int


class _Matcher(SequenceMatcher[bytes]):
    """Once its steps are spent it finds no more matches, so each part that is left counts as one change."""

    a: list[bytes]
    b2j: dict[bytes, list[int]]
    steps = 0

    def find_longest_match(self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None) -> Match:
        if self.steps <= _MOST_STEPS:
            self.steps += sum(len(self.b2j.get(line, ())) or 1 for line in self.a[alo:ahi])
        return super().find_longest_match(alo, ahi, blo, bhi) if self.steps <= _MOST_STEPS else Match(alo, blo, 0)


def differences(old: list[bytes], new: list[bytes], roughly: bool = False) -> list[Span]:
    """`roughly` is quicker: a very common line matches only next to others that do."""
    head = _alike(old, new)
    tail = _alike(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if max(len(old), len(new)) > _MOST_LINES:
        return [Span(head, head + len(old), head, head + len(new))]
    steps = _Matcher(None, old, new, autojunk=roughly).get_opcodes()
    return [Span(*(head + at for at in step[1:])) for step in steps if step[0] != "equal"]


def _alike(one: list[bytes], other: list[bytes]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))
