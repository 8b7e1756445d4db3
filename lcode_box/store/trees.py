"""Opens, moves, copies and removes file trees by descriptors, so that no link is followed."""

import errno
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_TRASH = "trash-"
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


@contextmanager
def open_folder(root: str, path: str, create: bool = False) -> Iterator[int]:
    """A descriptor for a folder below `root`, reached without following a link."""
    with ExitStack() as stack:
        fd = stack.enter_context(opened(root))
        for name in filter(None, path.split("/")):
            if create and not exists(name, fd):
                os.mkdir(name, dir_fd=fd)
            fd = stack.enter_context(opened(name, fd))
        yield fd


def discard(folder: Path) -> None:
    with suppress(OSError, RecursionError):  # What stays costs only space.
        remove_tree(str(folder))


def discard_at_once(folder: Path, project: Path) -> None:
    """For a folder of which a kill must not leave half. `empty_trash` finishes the job then."""
    trash = project / f"{_TRASH}{secrets.token_hex(4)}"
    try:
        folder.rename(trash)
    except OSError:
        trash = folder
    discard(trash)


def empty_trash(project: Path) -> None:
    for folder in project.glob(_TRASH + "*"):
        discard(folder)


def remove_tree(name: str, folder: int | None = None) -> None:
    """Remove whatever a box left under this name, however it set the modes."""
    if not stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
        return os.unlink(name, dir_fd=folder)
    grant(name, folder)
    with opened(name, folder) as fd:
        for child in os.listdir(fd):
            remove_tree(child, fd)
    os.rmdir(name, dir_fd=folder)


@contextmanager
def opened(name: str | Path, folder: int | None = None) -> Iterator[int]:
    fd = os.open(name, _FOLDER, dir_fd=folder)
    try:
        yield fd
    finally:
        os.close(fd)


def exists(name: str, folder: int) -> bool:
    try:
        os.lstat(name, dir_fd=folder)
    except FileNotFoundError:
        return False
    return True


def grant(name: str, folder: int | None) -> None:
    """Let the owner read a file, or do anything with a folder."""
    mode = os.lstat(name, dir_fd=folder).st_mode
    needed = 0o700 if stat.S_ISDIR(mode) else 0o400
    if mode & needed != needed:
        os.chmod(name, mode | needed, dir_fd=folder, follow_symlinks=False)


def move(name: str, folder: int, new_name: str, new_folder: int) -> None:
    grant(name, folder)
    try:
        os.rename(name, new_name, src_dir_fd=folder, dst_dir_fd=new_folder)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        copy_entry(name, folder, new_name, new_folder)
        remove_tree(name, folder)


def copy_entry(name: str, folder: int, new_name: str, new_folder: int) -> None:
    """By descriptors, unlike `shutil`, so that a link swapped in meanwhile leads nowhere."""
    mode = os.lstat(name, dir_fd=folder).st_mode
    if stat.S_ISLNK(mode):
        os.symlink(os.readlink(name, dir_fd=folder), new_name, dir_fd=new_folder)
    elif stat.S_ISDIR(mode):
        os.mkdir(new_name, stat.S_IMODE(mode), dir_fd=new_folder)
        with opened(name, folder) as source, opened(new_name, new_folder) as target:
            for child in os.listdir(source):
                grant(child, source)
                copy_entry(child, source, child, target)
    elif stat.S_ISREG(mode):
        with (
            open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as old,
            open(os.open(new_name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode & 0o777, dir_fd=new_folder), "wb") as new,
        ):
            shutil.copyfileobj(old, new)
            new.flush()
            info = os.fstat(old.fileno())
            os.fchmod(new.fileno(), mode & 0o777)
            os.utime(new.fileno(), ns=(info.st_atime_ns, info.st_mtime_ns))
