"""Which folder is the workspace, and how paths inside it are spelled."""

import os
from itertools import takewhile
from pathlib import Path

from msgspec import Struct

from lcode_box.errors import ConfigError
from lcode_box.store.folders import state_folder

# The box needs its own of these.
_SYSTEM = ("/bin", "/dev", "/etc", "/home/box", "/lib", "/proc", "/run/lcode", "/sys", "/tmp", "/usr/bin", "/usr/lib")
_MOST_LINKS = 40
_DEEPEST = 2048
"""No deeper path is short enough to be looked at."""


def enter_workspace(start: Path) -> Path:
    """The workspace of `start`. Its folders leave `PATH`, on which `ssh` and Docker's credential helpers are found."""
    workspace = _find(start)
    outside = (folder for folder in os.get_exec_path() if not _leads_through(str(workspace), folder))
    os.environ["PATH"] = os.pathsep.join(outside) or os.defpath
    return workspace


def _leads_through(root: str, folder: str) -> bool:
    ends = (os.path.abspath(folder), os.path.realpath(folder))
    return any(Path(end).is_relative_to(root) for end in ends)


def _find(start: Path) -> Path:
    """The git root around `start`, or else `start` itself."""
    if not start.is_dir():
        raise ConfigError(f"{start} is not a folder. Give the project's folder with -r.")
    try:
        start = start.resolve()
    except FileNotFoundError:
        raise ConfigError("The current folder has been deleted. Change to the project's folder.") from None
    roots = [
        folder
        for folder in takewhile(lambda each: not _unfit(each), (start, *start.parents))
        if os.path.lexists(folder / ".git")
    ]
    if roots:
        # One that a box made has lost its config, and must not stand in for the repository around it.
        return next(
            (root for root in roots if not (root / ".git").is_dir() or (root / ".git/config").exists()), roots[-1]
        )
    if reason := _unfit(start):
        raise ConfigError(f"{start} cannot be the workspace: {reason}. Start in a project's folder, or use -r.")
    return start


def _unfit(folder: Path) -> str | None:
    if Path.home().resolve().is_relative_to(folder):
        return "the box would see your whole home folder"
    if state_folder().resolve().is_relative_to(folder):
        return f"the box could change its own audit in {state_folder()}"
    if folder.is_relative_to(state_folder().resolve()):
        return "it is part of lcode-box's own state"
    if any(Path(system).is_relative_to(folder) for system in _SYSTEM):
        return "it is a system folder"
    return None


def relative(root: str, path: str) -> str | None:
    """A normalised absolute path as seen from the workspace, or `None` if it is not below it."""
    return path[len(root) + 1 :] if path.startswith(root + "/") else None


class Tree(Struct, frozen=True):
    """The files that the box sees at `root`: the workspace itself, or an isolated session's copy of it."""

    root: str
    location: str
    """Where they are on the host."""
    state: Path
    key: str = ""
    """Its name in the journal: empty for the workspace, else the session's id."""

    @property
    def isolated(self) -> bool:
        return bool(self.key)

    def on_host(self, path: str) -> str:
        return self.location + path[len(self.root) :] if (path + "/").startswith(self.root + "/") else path


def follow(root: str, path: str, location: str | None = None) -> tuple[str, dict[str, str]]:
    """Where an absolute path leads, and the links on the way. Reads only links inside the workspace.

    `location` is the folder that stands for `root`, if that is another.
    """
    here: list[str] = []
    rest = path.split("/")[::-1]
    links: dict[str, str] = {}
    hops = 0
    while rest:
        if (name := rest.pop()) == "..":
            del here[-1:]
        if name in ("", ".", ".."):
            continue
        inside = relative(root, "/".join(["", *here, name])) if hops < _MOST_LINKS and len(here) < _DEEPEST else None
        if inside is not None and os.path.islink(link := f"{location or root}/{inside}"):
            hops += 1
            links[inside] = target = os.readlink(link)
            here = [] if os.path.isabs(target) else here
            rest += target.split("/")[::-1]
        else:
            here.append(name)
    return "/" + "/".join(here), links
