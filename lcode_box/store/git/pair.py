"""A real git folder with its private twin, and the record of what the two last agreed on."""

import hashlib
import os
import shlex
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from stat import S_ISDIR
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import asdict

from lcode_box.guest.watchlist import lineage
from lcode_box.store import repository
from lcode_box.store.folders import load_json, save_json
from lcode_box.store.git.config import settings
from lcode_box.store.git.folder import Folder, Unsound
from lcode_box.store.git.history import History
from lcode_box.store.git.index import has_extension, read_index
from lcode_box.store.git.objects import Objects
from lcode_box.store.git.refs import HEADS, Refs, Snapshot, is_branch, value_of
from lcode_box.store.workspace import relative

VERSION = 1
BORROWED = "/run/lcode-git"
_KNOWN_EXTENSIONS = ("noop", "partialclone", "preciousobjects", "relativeworktrees", "worktreeconfig")


class Restraints(Struct, frozen=True):
    """What the box may not change. Paths are relative to the workspace."""

    guards: Callable[[str], bool]
    """Whether a file at this path, present or not, is hidden, denied or protected."""
    hidden: Callable[[], Collection[str]]
    """The files and folders that the box sees as empty."""
    guards_link: Callable[[str], bool] = lambda _: False
    """Whether a link at this path could stand in for a folder that holds a guarded file."""


UNRESTRAINED = Restraints(lambda _: False, lambda: ())


class Ledger(Struct):
    base: Snapshot = field(default_factory=Snapshot)
    """The refs as the box was given them, with its changes that have crossed since."""
    index: str = ""
    """A digest of the host's index and the hidden paths that the box's index stands for."""
    index_waits: bool = False
    """Whether the box's index holds changes that a lock kept from the host's."""
    config: list[list[str]] = []
    """The host's settings that the box was given."""
    stale: dict[str, str] = {}
    """Guarded files that git could not update, with the name of the content that they were left with."""
    rebasing: bool = False


class Place(NamedTuple):
    root: str
    tree: str
    """Holds the files that the box sees at `root`."""
    folder: Path
    """Holds the private git folder and the ledgers."""


class Pair:
    def __init__(self, own: Folder, common: Folder, private: Folder, name: str, prefix: str, place: Place) -> None:
        """`prefix` leads from the workspace to this repository's tree."""
        self.own, self.common, self.private, self.name = own, common, private, name
        self.tree, self.host_tree = Folder(place.tree, prefix), Folder(place.root, prefix)
        self.prefix = prefix + "/" * bool(prefix)
        self.git_command = f"git -C {shlex.quote(prefix)}" if prefix else "git"
        self.host_refs, self.box_refs = Refs(own, common), Refs(private, private)
        key, folder = hashlib.sha256(os.fsencode(name)).hexdigest()[:16], place.folder
        self.borrowed = f"{BORROWED}/{key}"
        self.alternates = os.fsencode(self.borrowed + "\n")
        self.books = Folder(str(folder), key)
        """Holds the ledger, and the box's index as it was last seen."""
        self._ledger_file = folder / key / "ledger.json"

    def exists(self) -> bool:
        return self._ledger_file.exists()

    def load(self) -> Ledger:
        content = load_json(self._ledger_file, VERSION)
        return Ledger(Snapshot(**content.pop("base", {})), **content)

    def save(self, ledger: Ledger) -> None:
        self._ledger_file.parent.mkdir(parents=True, exist_ok=True)
        save_json(self._ledger_file, VERSION, asdict(ledger) | {"base": asdict(ledger.base)})

    @contextmanager
    def history(self) -> Iterator[History]:
        with Objects(self.common / "objects") as host, Objects(self.private / "objects", limited=True) as box:
            yield History(host, box)

    def prepare(self) -> None:
        """Raises `Unsound` if the real folder cannot take commits."""

    def hidden(self, restraints: Restraints) -> list[str]:
        """Relative to this pair's tree."""
        return sorted(path.removeprefix(self.prefix) for path in restraints.hidden() if path.startswith(self.prefix))

    def is_intact(self) -> bool:
        """Whether the private folder is still the one that was made, so that a missing ref was deleted by git."""
        refs = self.private.stat("refs")
        return (
            bool(value_of(self.private, "HEAD") and refs and S_ISDIR(refs.st_mode))
            and self.private.read("objects/info/alternates") == self.alternates
            and self.box_refs.are_as_git_leaves_them()
        )

    def used_elsewhere(self) -> set[str]:
        """The branches that other worktrees have checked out or are rebasing."""
        bare = ["core", "", "bare", "true"] in settings(f"{self.common.path}/config")
        others = [self.common / f"worktrees/{name}" for name in self.common.list("worktrees")] + [self.common] * (
            not bare
        )
        files = ("HEAD", "rebase-merge/head-name", "rebase-apply/head-name")
        texts = (other.text(file) for other in others if other.path != self.own.path for file in files)
        return {text.removeprefix("ref: ").strip() for text in texts}

    def check_format(self) -> None:
        objects = self.common.stat("objects")
        if not (objects and S_ISDIR(objects.st_mode) and value_of(self.own, "HEAD")):
            raise Unsound(f"{self.own.path} is no ordinary git folder")
        if self.own.path == self.common.path and self.own.stat("commondir"):
            raise Unsound(f"{self.own.path} names another git folder as its own")
        if self.common.text("objects/info/alternates").strip():
            raise Unsound(
                "the repository borrows objects from another folder, which the box may not see "
                "(`git repack -a -d` copies them; then delete objects/info/alternates)"
            )
        for section, _, key, value in settings(f"{self.common.path}/config"):
            if section == "extensions" and key not in _KNOWN_EXTENSIONS and value not in ("sha1", "files"):
                raise Unsound(f"the repository has extensions.{key} = {value}")
        self.host_refs.check_size()
        if has_extension(read_index(self.own)[0], b"link", b"sdir"):
            raise Unsound("the index is split or sparse")


class MadePair(Pair):
    """A repository that the box made in an isolated copy, with the place in the workspace where it belongs."""

    def __init__(self, path: str, place: Place) -> None:
        own = Folder(place.root, path)
        super().__init__(own, own, Folder(place.tree, path), path, os.path.dirname(path), place)

    def is_intact(self) -> bool:
        return bool(value_of(self.private, "HEAD"))

    def prepare(self) -> None:
        """A new one has no config, which marks it as the box's."""
        folder = self.host_tree.stat(".")
        if not (folder and S_ISDIR(folder.st_mode)):
            raise Unsound("its folder is not applied")
        if not self.host_tree.stat(".git"):
            branch = value_of(self.private, "HEAD")[5:]
            self.own.make("objects")
            self.own.make("refs")
            self.own.write("HEAD", os.fsencode(f"ref: {branch if is_branch(branch) else HEADS + 'main'}\n"))
        self.check_format()


def find_pairs(place: Place) -> list[Pair]:
    """The workspace's repository, then its submodules that are checked out."""
    root = place.root
    own = repository.git_folder(root)
    if own is None:
        return []
    if own != f"{root}/.git" and not repository.outer_git_paths(root):
        raise Unsound(".git names a folder that is not this worktree's own")
    real, private = Folder(own), Folder(str(place.folder / "git"))
    pairs = [Pair(real, Folder(repository.common_folder(own)), private, "", "", place)]
    pending = ["modules"]
    for inner in pending:
        names = real.list(inner)
        if "HEAD" not in names:
            pending += [f"{inner}/{name}" for name in sorted(names) if S_ISDIR(names[name].st_mode)]
            continue
        pending.append(f"{inner}/modules")
        for *name, value in settings(f"{own}/{inner}/config"):
            prefix = relative(root, os.path.normpath(os.path.join(own, inner, value)))
            if name == ["core", "", "worktree"] and prefix and _points_to(root, prefix) == f"{own}/{inner}":
                pairs.append(Pair(real / inner, real / inner, private / inner, inner, prefix, place))
    return pairs


def _points_to(root: str, prefix: str) -> str | None:
    linked = any(os.path.islink(f"{root}/{each}") for each in lineage(prefix))
    return None if linked else repository.git_folder(f"{root}/{prefix}")
