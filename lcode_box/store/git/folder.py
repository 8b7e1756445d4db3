"""Files below a folder, reached without following a link. A git folder is untrusted on either side."""

import errno
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from stat import S_ISDIR

from lcode_box.guest.files import hold, read_bytes, save
from lcode_box.store.leftovers import LOCK_MODE
from lcode_box.store.trees import open_folder, remove_tree

_SMALL = 1 << 20
_LOCK_WAIT = 1.0


class Unsound(Exception):
    """Data that cannot cross. The message completes "because ..."."""


class Folder:
    def __init__(self, top: str, inner: str = "") -> None:
        """Only the way to `top` is trusted."""
        self.top, self.inner = top, inner
        self.path = f"{top}/{inner}".rstrip("/")

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.top, os.path.join(self.inner, name))

    @contextmanager
    def parent(self, path: str, create: bool = False) -> Iterator[tuple[int, str]]:
        folder, name = os.path.split(os.path.join(self.inner, path))
        with open_folder(self.top, folder, create) as fd:
            yield fd, name

    def stat(self, path: str) -> os.stat_result | None:
        with suppress(OSError), self.parent(path) as (fd, name):
            return os.lstat(name, dir_fd=fd)
        return None

    def open(self, path: str, flags: int = os.O_RDONLY, mode: int = 0o666) -> int:
        with self.parent(path, create=bool(flags & os.O_CREAT)) as (fd, name):
            return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, mode, dir_fd=fd)

    def read(self, path: str, limit: int = _SMALL) -> bytes | None:
        """`None` for whatever is absent, too large or no ordinary file."""
        with suppress(OSError), self.parent(path) as (fd, name):
            return read_bytes(name, limit, fd, os.O_NOFOLLOW)
        return None

    def text(self, path: str, limit: int = _SMALL) -> str:
        return os.fsdecode(self.read(path, limit) or b"")

    def write(self, path: str, content: bytes, modified: int | None = None) -> None:
        with self.parent(path, create=True) as (fd, name):
            save(name, [content], fd)
            if modified is not None:
                os.utime(name, ns=(modified, modified), dir_fd=fd, follow_symlinks=False)

    def ensure(self, path: str, content: bytes | None) -> None:
        """Have exactly this file at the path, or nothing."""
        if content is None:
            self.remove(path)
        elif self.read(path, len(content)) != content:
            self.remove(path)
            self.write(path, content)

    def make(self, path: str) -> None:
        with self.parent(f"{path}/", create=True):
            pass

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError, NotADirectoryError), self.parent(path) as (fd, name):
            remove_tree(name, fd)

    def list(self, path: str = "") -> dict[str, os.stat_result]:
        """Empty for a folder that is absent."""
        found = {}
        with suppress(FileNotFoundError, NotADirectoryError), self.parent(os.path.join(path, "")) as (fd, _):
            for name in os.listdir(fd):
                with suppress(FileNotFoundError):
                    found[name] = os.lstat(name, dir_fd=fd)
        return found

    def walk(self, top: str, enter: Callable[[str], bool] = lambda _: True) -> Iterator[tuple[str, os.stat_result]]:
        """All that is no folder. `enter` is asked before each folder is listed."""
        folders = [top]
        for folder in filter(enter, folders):
            for name, info in self.list(folder).items():
                if S_ISDIR(info.st_mode):
                    folders.append(os.path.join(folder, name))
                else:
                    yield os.path.join(folder, name), info

    @contextmanager
    def locked(self, path: str, wait: bool = True) -> Iterator[None]:
        """Hold git's own lock on a file. Raises `BlockingIOError` if another holds it for long."""
        deadline = time.monotonic() + _LOCK_WAIT * wait
        while True:
            with suppress(FileExistsError):
                hold(fd := self.open(f"{path}.lock", os.O_WRONLY | os.O_CREAT | os.O_EXCL, LOCK_MODE))
                break
            if time.monotonic() > deadline:
                raise BlockingIOError(errno.EAGAIN, f"{self.path}/{path}.lock exists")
            time.sleep(0.02)
        try:
            yield
        finally:
            self.remove(f"{path}.lock")
            os.close(fd)
