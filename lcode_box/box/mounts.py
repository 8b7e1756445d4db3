"""What the running container was given to see, and whether that still fits the workspace."""

import os
from collections.abc import Callable
from contextlib import suppress
from stat import S_IMODE, S_ISDIR

from msgspec import Struct

from lcode_box.box.plan import Mount, plan_mounts
from lcode_box.box.scratch import Bind, Scratch
from lcode_box.errors import StoreError
from lcode_box.guest.index import Entry, look_at
from lcode_box.store import repository
from lcode_box.store.git.bridge import Bridge
from lcode_box.store.listing import Listing
from lcode_box.store.workspace import relative
from lcode_box.store.writer import Writer


class _Layout(Struct, frozen=True):
    mounts: tuple[Mount, ...]
    git: list[Bind]
    links: dict[str, str]
    outer_configs: tuple[Entry | None, ...]


class Mounts:
    def __init__(self, listing: Listing, scratch: Scratch, bridge: Bridge, writable: Callable[[], bool]) -> None:
        self._listing = listing
        self._root = listing.tree.root
        self._scratch = scratch
        self._bridge = bridge
        self._writable = writable
        self._outer_git = [] if bridge.binds() else repository.outer_git_paths(self._root)
        self._layout: _Layout | None = None
        self._planned: object = None
        self._identities: dict[str, Entry | None] = {}
        self._mounted: dict[str, Mount] = {}

    def lay_out(self) -> list[Bind]:
        """The workspace's part of a new container's mounts."""
        self._listing.replaced.clear()
        self._bridge.unlock()
        self._layout = layout = self._plan()
        bridged = [Mount(target, "itself") for _, target, _ in layout.git]
        self._mounted = {relative(self._root, mount.target) or "": mount for mount in (*layout.mounts, *bridged)}
        self._identities = {
            path: self._listing.index.get(path) for path, mount in self._mounted.items() if mount.shows != "itself"
        }
        return [*((self._scratch.source(each), each.target, each.writable) for each in layout.mounts), *layout.git]

    def hidden(self) -> list[str]:
        return [mount.target for mount in self._mounted.values() if mount.shows.startswith("empty")]

    def is_loose(self) -> bool:
        return not self._listing.replaced.isdisjoint(self._mounted)

    def fit(self) -> bool:
        if self.is_loose() or (self._planned != self._basis() and self._layout != self._plan()):
            self.outdate()
        self._listing.replaced.clear()
        return self._layout is not None

    def remove_placeholders(self) -> None:
        remove_placeholders(self._identities, self._listing.writer)

    def outdate(self) -> None:
        self._layout = None

    def is_exposed_by_replacing(self, path: str) -> bool:
        """A save by rename on the host takes a mount off."""
        mount = self._mounted.get(path)
        return mount is not None and (mount.shows != "git_config" or repository.may_hold_credentials(mount.target))

    def _basis(self) -> tuple[int, bool, tuple[Entry | None, ...]]:
        return self._listing.survey.revision, self._writable(), tuple(map(look_at, self._outer_git[1:]))

    def _plan(self) -> _Layout:
        basis = _, writable, outer_configs = self._basis()
        marks = self._listing.survey.marks()
        bridged = self._bridge.binds() if ".git" in marks.read_only else []
        git = [(source, to, may and writable) for source, to, may in bridged]
        planned = plan_mounts(self._root, marks, self._outer_git, writable)
        mounts = tuple(
            each for each in planned if not any((each.target + "/").startswith(to + "/") for _, to, _ in git)
        )
        self._planned = basis
        return _Layout(mounts, git, marks.links, outer_configs)


def remove_placeholders(targets: dict[str, Entry | None], writer: Writer) -> bool:
    """If a path vanished while a container started, the engine has made it anew: empty, and as root. Tells if so."""
    removed = False
    for path, planned in targets.items():
        with suppress(OSError, StoreError):
            now = os.lstat(f"{writer.root}/{path}")
            engines = now.st_uid == 0 and S_IMODE(now.st_mode) == 0o755 and (S_ISDIR(now.st_mode) or not now.st_size)
            if engines and planned and (now.st_ino, now.st_mode) != (planned.inode, planned.mode):
                writer.remove(path)
                removed = True
    return removed
