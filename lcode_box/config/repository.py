"""Reads a repository's files on the host, as untrusted data."""

import hashlib
import os
import stat
import time
from pathlib import Path

from msgspec import Struct

from lcode_box.errors import ConfigError
from lcode_box.store.trees import open_folder
from lcode_box.store.workspace import follow, relative

MOST_BYTES = 128 << 20
MOST_TEXT = 1 << 20
_CPU_SECONDS = 10


class Trail(Struct, frozen=True):
    """Where a path in the workspace leads, found without looking outside the workspace."""

    links: dict[str, str]
    """Each link on the way, with its text."""
    end: str | None
    """Relative and free of links. None if a link leaves the workspace, or there are too many, as in a circle."""


def trace(workspace: Path, rel: str) -> Trail:
    path, links = follow(str(workspace), f"{workspace}/{rel}")
    gave_up = links and follow(str(workspace), path)[1]
    return Trail(links, None if gave_up else relative(str(workspace), path))


def read_inside(workspace: Path, end: str, limit: int) -> bytes | None:
    """The file at a trail's end, or None if there is none. A link put there meanwhile is an error."""
    folder, _, name = end.rpartition("/")
    try:
        with open_folder(str(workspace), folder) as at:
            return _read(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=at), end, limit)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise _unreadable(end, error) from error


class TooMuch(ConfigError):
    """A `Reader` has come to its total."""


class Reader:
    """Reads any number of files within one total, since links and repeats make a small repository name much."""

    def __init__(self, workspace: Path, subject: str) -> None:
        self._workspace = workspace
        self._subject = subject
        self._bytes = self._text = 0
        self._deadline = time.thread_time() + _CPU_SECONDS

    def trace(self, rel: str) -> Trail:
        trail = trace(self._workspace, rel)
        self.spend(len(rel) + sum(map(len, trail.links.values())))
        return trail

    def read(self, end: str, limit: int) -> bytes | None:
        content = read_inside(self._workspace, end, limit)
        self._bytes += len(content or b"")
        if self._bytes > MOST_BYTES:
            raise TooMuch(f"{self._subject} come to more than {MOST_BYTES >> 20} MB, with {end}. Keep fewer.")
        return content

    def spend(self, characters: int) -> None:
        """For a path that is followed, or a text that is parsed."""
        self._text += characters
        if self._text > MOST_TEXT or time.thread_time() > self._deadline:
            raise TooMuch(f"{self._subject} hold too much text and name too many paths to be examined. Keep fewer.")


def read_own(path: Path, limit: int) -> bytes | None:
    """One of the user's own files, which may well be a link into their dotfiles."""
    try:
        return _read(os.open(path, os.O_RDONLY | os.O_NONBLOCK), str(path), limit)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise _unreadable(str(path), error) from error


def digest(content: bytes | None) -> str:
    return "absent" if content is None else hashlib.sha256(content).hexdigest()


def _read(fd: int, name: str, limit: int) -> bytes:
    try:
        status = os.fstat(fd)
        if not stat.S_ISREG(status.st_mode):
            raise ConfigError(f"{name} is not a regular file. Replace it with one, or remove it.")
        if status.st_size > limit:
            raise ConfigError(f"{name} is larger than {limit // 1024} KB. Make it smaller.")
        with open(fd, "rb", closefd=False) as file:
            return file.read(status.st_size)
    finally:
        os.close(fd)


def _unreadable(name: str, error: OSError) -> ConfigError:
    return ConfigError(f"Cannot read {name}: {error.strerror}. Make it a file that you can read, or remove it.")
