"""Notices a model that is stuck, writing one passage over and over until its context is full."""

from lcode_box.models.failures import Repeating

_RUN = 16_000
"""Characters of exact repetition. A zero-filled grid of 64 by 64 takes 13,000."""
_LONGEST_PASSAGE = 2000
_LOOK_EVERY = 500


class Watch:
    """For one stream of text. A look costs the same however much has come."""

    def __init__(self) -> None:
        self._tail = ""
        self._fresh: list[str] = []
        self._size = 0

    def add(self, piece: str) -> None:
        """Raises `Repeating` only if a run goes on, so what a server sends in one piece is never lost."""
        if self._size >= _LOOK_EVERY:
            self._tail = "".join([self._tail, *self._fresh])[-_RUN:]
            self._fresh, self._size = [], 0
            if _period(self._tail):
                raise Repeating
        self._fresh.append(piece)
        self._size += len(piece)


def without_repetition(text: str) -> str:
    """With one copy left of a passage that it ends in. A model that reads the whole run would take it up again."""
    period, end = _period(text[-_RUN:]), len(text)
    while 0 < period < end and text[end - 1] == text[end - 1 - period]:
        end -= 1
    return text[:end]


def _period(tail: str) -> int:
    """The length of the passage that a whole run consists of, or 0."""
    period = tail.find(tail[:_LONGEST_PASSAGE], 1) if len(tail) == _RUN else -1
    return period if 0 < period <= _LONGEST_PASSAGE and tail.startswith(tail[period:]) else 0
