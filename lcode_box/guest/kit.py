"""Files that the host provides. Commands run as the same user, so each is put back in order before use.

The journal does not see these writes, so none follows a link that a command may have left.
"""

from __future__ import annotations

import os
import stat
from contextlib import suppress

from lcode_box.guest.files import read_bytes

# Searched before the image's own programs and modules, so nothing else may lie in them.
EXCLUSIVE = ("/run/lcode/bin", "/run/lcode/python")


class Kit:
    def __init__(self) -> None:
        self._files: dict[str, bytes] = {}

    def add(self, path: str, content: bytes) -> None:
        self._files[path] = content

    def restore(self) -> None:
        for path, content in self._files.items():
            if not _intact(path, content):
                _make_folder(os.path.dirname(path))
                _remove(path)
                with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o555), "wb") as file:
                    file.write(content)
        for folder in EXCLUSIVE:
            for name in os.listdir(folder):
                if f"{folder}/{name}" not in self._files:
                    _make_folder(folder)
                    _remove(f"{folder}/{name}")


def append(path: str, data: bytes = b"") -> tuple[dict[str, object], bytes]:
    _make_folder(os.path.dirname(path))
    if os.path.islink(path) or not os.path.isfile(path):
        _remove(path)
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK | os.O_NOFOLLOW
    with open(os.open(path, flags, 0o600), "wb") as file:
        file.write(data)
    return {}, b""


def _intact(path: str, content: bytes) -> bool:
    try:
        return read_bytes(path, len(content), flags=os.O_NOFOLLOW) == content and os.access(path, os.X_OK)
    except OSError:
        return False


def _make_folder(path: str) -> None:
    if path != "/":
        _make_folder(os.path.dirname(path))
        # The image's own links lie in folders that cannot be written.
        if not os.path.isdir(path) or (os.path.islink(path) and os.access(os.path.dirname(path), os.W_OK)):
            _remove(path)
            os.mkdir(path)
        if not os.access(path, os.W_OK | os.X_OK):
            with suppress(OSError):
                os.chmod(path, 0o755)


def _remove(path: str) -> None:
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(os.lstat(path).st_mode):
            os.chmod(path, 0o700)
            for name in os.listdir(path):
                _remove(f"{path}/{name}")
            os.rmdir(path)
        else:
            os.unlink(path)
