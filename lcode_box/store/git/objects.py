"""One folder of git objects, loose and packed.

Dulwich's own store follows links and alternates, maps files that the box could truncate, and inflates
packed objects of any size.
"""

import hashlib
import math
import os
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property

from lcode_box.store.git.folder import Folder, Unsound

MAX_OBJECT = 100 << 20
_TOO_LARGE = f"it is larger than {MAX_OBJECT >> 20} MiB"
MOST_UNPACKED = 32 << 30
"""Of the box's objects, for one command. A delta counts with all that is built on the way to it."""
_STEP = 4096
"""What one step along a chain counts as."""
_KINDS = {1: "commit", 2: "tree", 3: "blob", 4: "tag"}
_BY_OFFSET, _BY_NAME = 6, 7
_LONGEST_CHAIN = 4096
_FANOUT = struct.Struct(">256I")
_VERSION_2 = b"\377tOc\0\0\0\2"


def name_of(kind: str, content: bytes) -> str:
    digest = hashlib.sha1(b"%b %d\0" % (kind.encode(), len(content)))
    digest.update(content)
    return digest.hexdigest()


def offset_number(data: bytes, at: int) -> tuple[int, int]:
    """A number as packs and indexes spell distances, and where it ends."""
    number = data[at] & 0x7F
    for end in range(at + 1, at + 10):
        if data[end - 1] < 0x80:
            return number, end
        number = (number + 1) << 7 | data[end] & 0x7F
    raise ValueError("endless number")


def _size(data: bytes, at: int, first_bits: int) -> tuple[int, int]:
    size, shift = data[at] & (1 << first_bits) - 1, first_bits
    while data[at] >= 0x80:
        at += 1
        size, shift = size | (data[at] & 0x7F) << shift, shift + 7
    return size, at + 1


def _inflate(fd: int, at: int, size: int) -> bytes:
    """The first `size` bytes of a compressed stream."""
    stream, content, end = zlib.decompressobj(), bytearray(), at + 2 * size + 4096
    while len(content) < size and at < end and not stream.eof and (chunk := os.pread(fd, min(size + 512, 1 << 20), at)):
        content += stream.decompress(chunk, size - len(content))
        at += len(chunk)
    return bytes(content)


def _built_size(delta: bytes) -> int:
    """From a delta's first bytes, which give the size of its base and then of its result."""
    return _size(delta, _size(delta, 0, 7)[1], 7)[0]


class _Pack:
    def __init__(self, index: int, data: int, spend: Callable[[int], None]) -> None:
        self._index, self._data, self._spend = index, data, spend
        self._first_version = os.pread(index, 8, 0) != _VERSION_2
        start = 0 if self._first_version else 8
        self._fanout = (0, *_FANOUT.unpack(os.pread(index, _FANOUT.size, start)))
        self._table = start + _FANOUT.size

    def find(self, name: bytes) -> int | None:
        low, high = self._fanout[name[0]], self._fanout[name[0] + 1]
        while low < high:
            middle = (low + high) // 2
            found = self._field(24 * middle + 4 if self._first_version else 20 * middle, 20)
            if found == name:
                return self._offset(middle)
            low, high = (middle + 1, high) if found < name else (low, middle)
        return None

    def read(self, offset: int, whole: bool) -> tuple[str, bytes]:
        *deltas, (code, start, size) = self._chain(offset)
        if not whole:
            return _KINDS[code], b""
        from dulwich.errors import ApplyDeltaError
        from dulwich.pack import apply_delta

        built = [_built_size(_inflate(self._data, at, min(length, 20))) for _, at, length in deltas]
        sizes = [size, *built, *(length for *_, length in deltas)]
        if max(sizes) > MAX_OBJECT:
            raise Unsound(_TOO_LARGE)
        self._spend(sum(sizes))
        content = _inflate(self._data, start, size)
        for _, start, size in reversed(deltas):
            delta = _inflate(self._data, start, size)
            if _built_size(delta[:20]) != built.pop():  # A job may have rewritten the pack.
                raise ValueError("changed delta")
            try:
                content = b"".join(apply_delta(content, delta))
            except BaseException as error:  # Its Rust half reports some bad input as a panic.
                if isinstance(error, ApplyDeltaError) or type(error).__name__ == "PanicException":
                    raise ValueError("bad delta") from error
                raise
        return _KINDS[code], content

    def _offset(self, number: int) -> int:
        if self._first_version:
            return int.from_bytes(self._field(24 * number, 4))
        count = self._fanout[-1]
        offset = int.from_bytes(self._field(24 * count + 4 * number, 4))
        return int.from_bytes(self._field(28 * count + 8 * (offset & 0x7FFFFFFF), 8)) if offset >> 31 else offset

    def _field(self, at: int, size: int) -> bytes:
        return os.pread(self._index, size, self._table + at)

    def _chain(self, offset: int) -> Iterator[tuple[int, int, int]]:
        """The type, start and size of an entry and of each one that it builds on."""
        for _ in range(_LONGEST_CHAIN):
            self._spend(_STEP)
            head = os.pread(self._data, 40, offset)
            code, (size, at) = head[0] >> 4 & 7, _size(head, 0, 4)
            if code == _BY_OFFSET:
                distance, at = offset_number(head, at)
                base = offset - distance
            elif code == _BY_NAME:
                base, at = self.find(head[at : at + 20]) or -1, at + 20
            yield code, offset + at, size
            if code not in (_BY_OFFSET, _BY_NAME):
                return
            offset = base
        raise ValueError("endless chain")


class Objects(ExitStack):
    def __init__(self, folder: Folder, limited: bool = False) -> None:
        """If `limited`, all reading shares `MOST_UNPACKED`, since a few bytes on disk can stand for hours of work."""
        super().__init__()
        self._folder = folder
        self._room = MOST_UNPACKED if limited else math.inf

    def kind(self, oid: str) -> str | None:
        """`None` if there is no such object."""
        with suppress(Unsound):
            return self._find(oid, whole=False)[0]
        return None

    def read(self, oid: str) -> tuple[str, bytes]:
        kind, content = self._find(oid, whole=True)
        if name_of(kind, content) != oid:
            raise Unsound(f"object {oid[:12]} is corrupt")
        return kind, content

    def add(self, oid: str, kind: str, content: bytes) -> None:
        stream = zlib.compressobj(1)
        parts = stream.compress(b"%b %d\0" % (kind.encode(), len(content))), stream.compress(content), stream.flush()
        self._folder.write(f"{oid[:2]}/{oid[2:]}", b"".join(parts))

    @cached_property
    def _packs(self) -> list[_Pack]:
        packs = []
        with suppress(OSError):
            for name in self._folder.list("pack"):
                with suppress(OSError, struct.error):
                    if name.endswith(".idx"):
                        index, data = self._open(f"pack/{name}"), self._open(f"pack/{name[:-4]}.pack")
                        packs.append(_Pack(index, data, self._spend))
        return packs

    def _spend(self, size: int) -> None:
        """Before the work. What does not fit costs nothing, so smaller objects can still be read."""
        if size > self._room:
            raise Unsound(f"more than {MOST_UNPACKED >> 30} GiB would be unpacked at once, with the bases of deltas")
        self._room -= size

    def _open(self, path: str) -> int:
        self.callback(os.close, fd := self._folder.open(path))
        return fd

    def _find(self, oid: str, whole: bool) -> tuple[str, bytes]:
        name = bytes.fromhex(oid)
        for pack in self._packs:
            with suppress(OSError, ValueError, LookupError, OverflowError, zlib.error):
                if (offset := pack.find(name)) is not None:
                    return pack.read(offset, whole)
        with suppress(OSError, ValueError, zlib.error):
            fd = self._folder.open(f"{oid[:2]}/{oid[2:]}")
            try:
                header = _inflate(fd, 0, 32).partition(b"\0")[0]
                kind, size = header.decode().split(" ")
                if not whole:
                    return kind, b""
                if int(size) > MAX_OBJECT:
                    raise Unsound(_TOO_LARGE)
                self._spend(max(int(size), _STEP))
                return kind, _inflate(fd, 0, len(header) + 1 + int(size))[len(header) + 1 :]
            finally:
                os.close(fd)
        raise Unsound(f"object {oid[:12]} is missing or corrupt")
