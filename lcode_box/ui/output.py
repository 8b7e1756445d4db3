"""Writes to stdout and stderr. A failed write does not stop the work halfway, and is not passed off as a success."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

_losses: list[str] = []


def prepare_streams() -> None:
    # Always with a buffer, since only that notices a write that is cut short.
    sys.stdout = open(sys.stdout.fileno(), "w", encoding=sys.stdout.encoding, errors="replace", closefd=False)  # noqa: SIM115
    sys.stderr.reconfigure(errors="replace")  # type: ignore[union-attr]


def send(text: str, stream: TextIO | None = None) -> None:
    with suppress(OSError), _delivering(stream := stream or sys.stdout):
        stream.write(text)


def send_bytes(pieces: Iterable[bytes], stream: TextIO) -> None:
    """Raises `OSError`, so that whatever makes them can be stopped."""
    with _delivering(stream):
        stream.buffer.writelines(pieces)


def loss() -> str | None:
    """What to tell the user, if stdout lacks something. A reader that has gone, such as `head`, wanted no more."""
    if _losses:
        return f"The output is incomplete, as it could not be written: {_losses[0]}. Send it somewhere else."
    return None


@contextmanager
def _delivering(stream: TextIO) -> Iterator[None]:
    try:
        yield
        stream.flush()
    except OSError as error:
        if stream is sys.stdout and not isinstance(error, ConnectionError):
            _losses.append(error.strerror or str(error))
        if not stream.isatty():  # Or a file could get a gap, and Python would try again at the exit, and complain.
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), stream.fileno())
        raise
