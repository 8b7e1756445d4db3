"""The channel's messages, for both ends: two lengths, a JSON object, and raw bytes."""

from __future__ import annotations

import json
import struct

TYPE_CHECKING = False  # Importing `typing` would delay the box's start.
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_LENGTHS = struct.Struct(">II")
MAX_FIELDS = 8 << 20
MAX_DATA = 64 << 20
MAX_PIECE = 1 << 20
MAX_ARGV = 1 << 20
"""Of a program that is judged as it starts, with 8 for each argument's pointer."""
HANDOVER = "/run/lcode-handover"
"""Holds the channel's socket while it is made, and what the worker has for the host once the channel is gone."""
ORIGIN, SWEPT = ".origin", "swept"


def encode(fields: dict[str, Any], data: bytes = b"") -> bytes:
    text = json.dumps(fields).encode()
    if len(text) > MAX_FIELDS or len(data) > MAX_DATA:
        raise ValueError("the message is too large for the channel")
    return _LENGTHS.pack(len(text), len(data)) + text + data


class Decoder:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, chunk: bytes) -> Iterator[tuple[dict[str, Any], bytes]]:
        """Each message that is now complete. Raises `ValueError` on anything else than messages."""
        buffer = self._buffer
        buffer += chunk
        while len(buffer) >= _LENGTHS.size:
            text_size, data_size = _LENGTHS.unpack_from(buffer)
            if text_size > MAX_FIELDS or data_size > MAX_DATA:
                raise ValueError("a message is too large")
            middle = _LENGTHS.size + text_size
            end = middle + data_size
            if len(buffer) < end:
                return
            try:
                fields = json.loads(buffer[_LENGTHS.size : middle])
            except RecursionError:
                raise ValueError("a message is nested too deeply") from None
            if not isinstance(fields, dict):
                raise ValueError("a message is not an object")
            data = bytes(memoryview(buffer)[middle:end])
            del buffer[:end]
            yield fields, data
