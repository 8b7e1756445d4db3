"""Packs that git would take too long to make."""

import hashlib
import zlib

from dulwich.pack import write_pack_index_v2


def _number(value):
    return bytes([value & 127 | 128]) + _number(value >> 7) if value > 127 else bytes([value])


def _head(code, size):
    return bytes([128 | code << 4 | size & 15]) + _number(size >> 4)


def write_chain(folder, size, depth):
    """A pack of blobs under 16 MB, each a delta on the one before. Returns their names."""
    start = hashlib.sha1(b"blob %d\0" % size + bytes(size - 4))
    pack, entries = bytearray(b"PACK\0\0\0\2" + (depth + 1).to_bytes(4)), []
    for number in range(depth + 1):
        (digest := start.copy()).update(end := number.to_bytes(4))
        delta = _number(size) * 2 + b"\xf0" + (size - 4).to_bytes(3, "little") + b"\4" + end
        head, content = (_head(7, len(delta)) + entries[-1][0], delta) if number else (_head(3, size), bytes(size))
        entries.append((digest.digest(), len(pack), zlib.crc32(entry := head + zlib.compress(content, 1))))
        pack += entry
    checksum = hashlib.sha1(pack).digest()
    (folder / f"pack-{checksum.hex()}.pack").write_bytes(pack + checksum)
    with (folder / f"pack-{checksum.hex()}.idx").open("wb") as index:
        write_pack_index_v2(index, sorted(entries), checksum)
    return [name.hex() for name, *_ in entries]
