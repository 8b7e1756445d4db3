"""Git's index file. Entries stay bytes until one is looked at: dulwich takes seconds over 100,000 of them."""

import hashlib
import os
import re
import struct
from bisect import bisect
from typing import NamedTuple

from lcode_box.store.git.folder import Folder, Unsound
from lcode_box.store.git.history import Entry
from lcode_box.store.git.objects import offset_number

MAX_INDEX = 256 << 20
ASSUMED, SKIPPED, INTENDED = 0x8000_0000, 0x4000, 0x2000
"""Flags: `--assume-unchanged`, `--skip-worktree` and `--intent-to-add`."""
_EXTENDED = 0x4000_0000
_STAGES = (b"", b"\0\1", b"\0\2", b"\0\3")


class Staged(NamedTuple):
    entry: Entry
    flags: int = 0
    stat: bytes = bytes(40)

    @property
    def modified(self) -> int:
        seconds, nanoseconds = struct.unpack_from(">II", self.stat, 8)
        return int(seconds * 10**9 + nanoseconds)

    def describes(self, info: os.stat_result) -> bool:
        """Whether the file has the times and the size that git noted."""
        now = stat_data(info)
        return (now[:16], now[36:]) == (self.stat[:16], self.stat[36:])


Stages = dict[int, Staged]
"""What is staged at one path: stage 0, or the sides of a conflict."""


def stat_data(info: os.stat_result) -> bytes:
    times = (*divmod(info.st_ctime_ns, 10**9), *divmod(info.st_mtime_ns, 10**9))
    fields = (*times, info.st_dev, info.st_ino, info.st_mode, info.st_uid, info.st_gid, info.st_size)
    return struct.pack(">10I", *(field & 0xFFFF_FFFF for field in fields))


def meaning(stages: Stages) -> dict[int, tuple[Entry, int]]:
    return {stage: (staged.entry, staged.flags & INTENDED) for stage, staged in stages.items()}


def plain(entry: Entry | None) -> Stages:
    return {0: Staged(entry)} if entry else {}


def read_index(folder: Folder) -> tuple[bytes, int | None]:
    """The file's content, empty if there is none, and its time."""
    info, content = folder.stat("index"), folder.read("index", MAX_INDEX)
    if info and not content:
        raise Unsound("the index cannot be read")
    return content or b"", info.st_mtime_ns if info else None


def entry_count(data: bytes) -> int:
    return int.from_bytes(data[8:12])


def has_extension(data: bytes, *names: bytes) -> bool:
    """Without reading the entries: an extension's size leads from one to the next, and so to the checksum."""
    end = len(data) - 20
    for name in names:
        start = end
        while (start := data.rfind(name, 12, start)) >= 0:
            at = start
            while at + 8 <= end and data[at : at + 4].isalpha():
                at += 8 + int.from_bytes(data[at + 4 : at + 8])
            if at == end:
                return True
    return False


class Index:
    def __init__(self, data: bytes) -> None:
        self._entries: dict[bytes, bytes] = {}
        """By name, with the stage appended unless it is 0: what precedes the name."""
        try:
            if data:
                self._parse(data)
        except (IndexError, ValueError) as error:
            raise Unsound("the index is corrupt") from error

    def get(self, path: str) -> Stages:
        name, stages = os.fsencode(path), {}
        for stage, suffix in enumerate(_STAGES):
            if head := self._entries.get(name + suffix):
                flags = int.from_bytes(head[60:].ljust(4, b"\0")) & (ASSUMED | SKIPPED | INTENDED)
                stages[stage] = Staged((int.from_bytes(head[24:28]), head[40:60].hex()), flags, head[:40])
        return stages

    def set(self, path: str, stages: Stages) -> None:
        name = os.fsencode(path)
        for stage, suffix in enumerate(_STAGES):
            if stage not in stages:
                self._entries.pop(name + suffix, None)
                continue
            (mode, oid), flags, stat = stages[stage]
            flags |= _EXTENDED * bool(flags & 0xFFFF) | stage << 28 | min(len(name), 0xFFF) << 16
            head = stat[:24] + mode.to_bytes(4) + stat[28:] + bytes.fromhex(oid) + flags.to_bytes(4)
            self._entries[name + suffix] = head if flags & _EXTENDED else head[:62]

    def paths(self) -> list[str]:
        return [*map(_path, self._entries)]

    def differences(self, other: "Index") -> list[str]:
        """The paths whose entries differ in any byte."""
        return sorted({_path(key) for key, _ in self._entries.items() ^ other._entries.items()})

    def within(self, paths: list[str]) -> list[str]:
        """The entries at these paths, or below them."""
        below = re.compile(b"(?:%b)(?:/|\0|\\Z)" % b"|".join(re.escape(os.fsencode(path)) for path in paths))
        return [_path(key) for key in filter(below.match, self._entries)] if paths else []

    def clashes(self, paths: list[str]) -> list[str]:
        """Those of the paths that are staged as a file and as a folder, or lie below a file."""
        keys, found = sorted(self._entries) if paths else [], []
        for path in paths:
            name = os.fsencode(path)
            at = bisect(keys, name + b"/")
            above = any(name[: slash.start()] in self._entries for slash in re.finditer(b"/", name))
            if name in self._entries and (above or any(key.startswith(name + b"/") for key in keys[at : at + 1])):
                found.append(path)
        return found

    def render(self) -> bytes:
        """With no extension: git makes its caches again, and does without the record of resolved conflicts."""
        entries, parts = self._entries, []
        for key in sorted(entries):
            entry = entries[key] + (key[:-2] if key[-2:-1] == b"\0" else key)
            parts.append(entry.ljust(len(entry) + 8 & ~7, b"\0"))
        version = 3 if 64 in map(len, entries.values()) else 2
        data = struct.pack(">4sII", b"DIRC", version, len(parts)) + b"".join(parts)
        return data + hashlib.sha1(data).digest()

    def _parse(self, data: bytes) -> None:
        version, count, room = int.from_bytes(data[4:8]), entry_count(data), MAX_INDEX
        checksums = (bytes(20), hashlib.sha1(memoryview(data)[:-20]).digest())
        if data[:4] != b"DIRC" or version not in (2, 3, 4) or data[-20:] not in checksums:
            raise ValueError("no index")
        entries, find, at, name = self._entries, data.index, 12, b""
        for _ in range(count):
            flags = data[at + 60]
            start = at + (64 if flags & 0x40 else 62)
            head = data[at:start]
            if version == 4:
                cut, start = offset_number(data, start)
                at = find(0, start) + 1
                name = name[: (before := len(name)) - cut] + data[start : at - 1]
                if cut > before or len(name) > 4096 or (room := room - len(name)) < 0:
                    raise ValueError("endless names")
            else:
                end = find(0, start)
                name = data[start:end]
                at += end - at + 8 & ~7
            if (size := (flags & 0xF) << 8 | head[61]) != len(name) and not size == 0xFFF < len(name):
                raise ValueError("git would read another name")
            entries[name + _STAGES[flags >> 4 & 3] if flags & 0x30 else name] = head
        while at < len(data) - 20:
            if not data[at : at + 1].isupper():
                raise Unsound("the index is split or sparse")
            at += 8 + int.from_bytes(data[at + 4 : at + 8])
        if at != len(data) - 20 or len(entries) != count or list(entries) != sorted(entries):
            raise ValueError("out of order")


def _path(key: bytes) -> str:
    return os.fsdecode(key.partition(b"\0")[0])
