"""Replaces or removes a file only if it is the one that was looked at, however late the user saves another.

A look before the rename would leave a gap. So the rename keeps what it displaces, and the look comes after.
What is displaced has an *aside* name. Whatever stays under one, as after a kill or a second save, may be the user's.
"""

import ctypes
import errno
import os
from contextlib import suppress

from lcode_box.guest.files import rename
from lcode_box.guest.index import Entry, entry_of

_NOREPLACE, _EXCHANGE = 1, 2
_LIBC = ctypes.CDLL(None, use_errno=True)


class Changed(Exception):
    """The path is not what it was, and stays as it is. The text, if any, has more to say about that."""


def replace_if(seen: Entry | None, aside: str, name: str, folder: int) -> None:
    """Put the file or link at `aside` in the place of `name`."""
    ours = _look(aside, folder)
    try:
        _expect(seen, name, folder)
        if not _rename(aside, name, folder, _EXCHANGE if seen else _NOREPLACE):
            rename(aside, name, folder)
        elif seen and _look(aside, folder) != _timeless(seen):
            _rename(aside, name, folder, _EXCHANGE)
            raise Changed
    except (FileExistsError, FileNotFoundError):
        raise Changed from None
    finally:
        if (left := _look(aside, folder)) and left in (ours, _timeless(seen)):
            os.unlink(aside, dir_fd=folder)


def remove_if(seen: Entry | None, aside: str, name: str, folder: int) -> None:
    _expect(seen, name, folder)
    rename(name, aside, folder)
    if _look(aside, folder) == _timeless(seen):
        return os.unlink(aside, dir_fd=folder)
    with suppress(FileExistsError):
        if not _rename(aside, name, folder, _NOREPLACE):
            rename(aside, name, folder)
    raise Changed


def _expect(seen: Entry | None, name: str, folder: int) -> None:
    if _look(name, folder) != _timeless(seen):
        raise Changed


def _look(name: str, folder: int) -> Entry | None:
    with suppress(FileNotFoundError):
        return _timeless(entry_of(os.lstat(name, dir_fd=folder)))
    return None


def _timeless(entry: Entry | None) -> Entry | None:
    """Without the time of the inode's last change, since a rename sets it."""
    return entry and entry._replace(changed=0)


def _rename(old: str, new: str, folder: int, flags: int) -> bool:
    """False where the system or the file system has no such rename."""
    call = getattr(_LIBC, "renameat2", None)
    if call and not call(folder, os.fsencode(old), folder, os.fsencode(new), flags):
        return True
    if not call or (number := ctypes.get_errno()) in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
        return False
    raise OSError(number, os.strerror(number))
