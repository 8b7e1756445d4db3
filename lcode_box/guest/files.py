"""The file tools' work. Each function returns a reply's fields and its data."""

from __future__ import annotations

import errno
import fcntl
import os
import stat
import zlib
from contextlib import suppress

from lcode_box.guest.edits import Unfit, overwrite, replace, shorten

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    Reply = tuple[dict[str, Any], bytes]

MAX_FILE = 32 << 20
MAX_LINE = 2000
ANY_VERSION = "any"
DRAFT = ".lcode-box-"


def read_bytes(path: str, limit: int, dir_fd: int | None = None, flags: int = 0) -> bytes:
    """A regular file's content. Never waits on a pipe or a device."""
    fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK | flags, dir_fd=dir_fd)
    try:
        info = os.fstat(fd)
        if not stat.S_ISREG(info.st_mode):
            raise OSError(errno.EINVAL, "Is a folder" if stat.S_ISDIR(info.st_mode) else "Not a regular file")
        if info.st_size > limit:
            raise OSError(errno.EFBIG, f"Larger than {limit:,} bytes")
        with open(fd, "rb", closefd=False) as file:
            return file.read(limit)
    finally:
        os.close(fd)


def draft_name() -> str:
    return DRAFT + os.urandom(6).hex()


def rename(old: str, new: str, folder: int) -> None:
    os.replace(old, new, src_dir_fd=folder, dst_dir_fd=folder)


def hold(fd: int) -> None:
    """Mark a draft or a lock as in use, for as long as it is open."""
    with suppress(OSError):
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)


def save(
    name: str,
    content: Iterable[bytes],
    folder: int,
    mode: int | None = None,
    install: Callable[[str, str, int], None] = rename,
) -> None:
    """Replace a file in one step, so that a full disk leaves the old one. Keeps its group, and by default its mode."""
    draft = draft_name()
    fd = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
    try:
        hold(fd)
        with open(os.dup(fd), "wb") as file:  # Closed first, which is when some file systems report a full disk.
            with suppress(FileNotFoundError):
                old = os.lstat(name, dir_fd=folder)
                with suppress(OSError):
                    os.fchown(fd, old.st_uid, old.st_gid)
                os.fchmod(fd, stat.S_IMODE(old.st_mode))
            file.writelines(content)
            if mode is not None:
                file.flush()
                os.fchmod(fd, stat.S_IMODE(mode))
        install(draft, name, folder)
    except BaseException:
        with suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=folder)
        raise
    finally:
        os.close(fd)


def version(content: bytes) -> str:
    return f"{len(content)}-{zlib.crc32(content):x}"


def resolve(path: str) -> Reply:
    return {"path": os.path.realpath(path)}, b""


def read(path: str, offset: int, limit: int, room: int) -> Reply:
    """Up to `limit` lines from line `offset`, in `room` characters."""
    content = read_bytes(path, MAX_FILE)
    if b"\0" in content[:8192]:
        raise Unfit(f"This is not UTF-8 text ({len(content):,} bytes). Look at it with bash.")
    total = content.count(b"\n") + (content[-1:] not in (b"", b"\n"))
    start = 0
    for _ in range(min(offset - 1, total)):
        start = content.find(b"\n", start) + 1 or len(content)
    lines: list[str] = []
    shortened = False
    while start < len(content) and len(lines) < limit and room > 0:
        end = content.find(b"\n", start) + 1 or len(content)
        line = content[start:end].decode("utf-8-sig", "replace").rstrip("\r\n")
        shortened = shortened or len(line) > MAX_LINE
        lines.append(shorten(line, MAX_LINE))
        room -= len(lines[-1]) + 6
        start = end
    return {"lines": lines, "total": total, "shortened": shortened, "version": version(content)}, b""


def change(path: str, how: dict[str, Any], expected: str | None, preview: bool) -> Reply:
    """Edit or overwrite the version of a file that the model was shown. A preview returns the new bytes."""
    if os.path.realpath(path) != path:
        raise Unfit("The path became a link after it was judged. Try again.")
    exists = "content" not in how or os.path.lexists(path)
    old = read_bytes(path, MAX_FILE) if exists else b""
    if old and expected is None:
        raise Unfit("Nothing was changed, as you have not been shown this file. Read it with read_file first.")
    if old and expected not in (version(old), ANY_VERSION):
        raise Unfit("The file has changed since you read it. Read it again, then make the change.")
    if old and how.get("unseen"):
        raise Unfit("You have not been shown all of this file as it is now. Read the rest, or use edit_file or bash.")
    new, count = (overwrite(old, how["content"]), 1) if "content" in how else replace(old, **how)
    if len(new) > MAX_FILE:
        raise Unfit(f"The result would be larger than {MAX_FILE:,} bytes.")
    fields = {"created": not exists, "count": count, "version": version(new), "old_size": len(old)}
    if preview:
        return fields, old + new
    folder, name = os.path.split(path)
    os.makedirs(folder, exist_ok=True)
    if exists:
        os.close(os.open(path, os.O_WRONLY))  # A rename would get past a read-only mode.
    fd = os.open(folder, os.O_PATH)
    try:
        save(name, [new], fd)
    finally:
        os.close(fd)
    return fields, b""


def list_folder(path: str, limit: int) -> Reply:
    if os.path.isfile(path):
        raise Unfit("That is a file. Use read_file.")
    with os.scandir(path) as entries:
        names = sorted(entry.name + "/" * entry.is_dir() for entry in entries)
    return {"names": names[:limit], "total": len(names)}, b""
