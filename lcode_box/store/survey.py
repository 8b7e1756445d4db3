"""Which of the workspace's paths need a mount of their own, kept current change by change."""

import os
import re
from contextlib import suppress
from stat import S_IFDIR, S_IFLNK, S_IFREG, S_ISDIR, S_ISLNK, S_ISREG, S_ISSOCK
from typing import Any

from msgspec import Struct

from lcode_box.guest.files import read_bytes
from lcode_box.guest.index import Change, Entry, look_at
from lcode_box.guest.watchlist import SIGNS, Watchlist, is_dependency_folder, lineage
from lcode_box.policy.judge import Policy
from lcode_box.policy.paths import PathSet
from lcode_box.policy.protected import in_git_folder, is_secret_name, may_be_key, suggests_a_secret
from lcode_box.policy.verdict import Verdict
from lcode_box.store import repository
from lcode_box.store.folders import load_json, save_json
from lcode_box.store.git.pair import Restraints
from lcode_box.store.workspace import Tree, follow, relative

VERSION = 1
_MAX_KEY = 1 << 20


class Marks(Struct, frozen=True):
    """Paths are relative to the workspace. All exist, and none but `links` is or passes through a link."""

    hidden: dict[str, bool]
    """Whether each is a folder."""
    read_only: frozenset[str]
    git_configs: frozenset[str]
    dependencies: frozenset[str]
    links: dict[str, str]
    """Guarded links and their targets. No mount can hold a link, so the journal puts these back."""


class Survey:
    def __init__(self, policy: Policy, tree: Tree) -> None:
        self._tree = tree
        self._root = root = tree.location
        self._policy = policy
        self._revealed = PathSet(
            r.pattern for r in policy.rules if (r.effect, r.kind, r.own) == ("allow", "read", True)
        )
        guarded = [paths for paths in (policy.unreadable, policy.unwritable, policy.protected) if paths]
        names = (pattern.strip("/").split("/") for paths in guarded for pattern in paths.patterns)
        tails = {"/".join(parts[start:]) for parts in names for start in range(1, len(parts))}
        self.watchlist = Watchlist(root, [paths.regex for paths in guarded], sorted(tails))
        self.revision = 0
        """Grows whenever the marks may have changed."""
        self._hidden: dict[str, bool] = {}
        self._read_only: set[str] = set()
        self._git_configs: set[str] = set()
        self._dependencies: set[str] = set()
        self._links: dict[str, str] = {}
        self._newly_hidden: list[str] = []
        self._bulk: dict[str, bool] = {}
        self._ever_hidden: set[str | tuple[int, int]] = set()
        self._unlisted: set[str] = set()
        self._tracked: dict[str, repository.Tracked] = {}
        self._made_file = tree.state / "made.json"
        self._made: dict[str, Any] = {"dependencies": {}, "repositories": [], "mixed": []} | load_json(
            self._made_file, VERSION
        )
        self._mixed: set[str] = set(self._made["mixed"])
        """Ordinary folders that the box made look like dependency folders. They stay ordinary."""
        self._covered_inodes: set[int] = set()
        self._made_now: set[str] = set()

    def marks(self) -> Marks:
        return Marks(
            dict(self._hidden),
            frozenset(self._read_only),
            frozenset(self._git_configs),
            frozenset(self._dependencies),
            {path: target for path, target in self._links.items() if not self.mounted(path)},
        )

    def mounted(self, path: str) -> bool:
        """Whether the path lies in one that the box cannot write."""
        while path and path not in self._read_only and path not in self._hidden:
            path = path.rpartition("/")[0]
        return bool(path)

    def hidden(self, path: str) -> bool:
        return any(each in self._hidden for each in lineage(path))

    def guards(self, path: str, mode: int = S_IFREG) -> bool:
        """Whether the box may neither change nor create this."""
        return self.mounted(path) or self.watchlist.covers(path, mode)

    def restraints(self) -> Restraints:
        return Restraints(self.guards, self._hidden.keys, lambda path: self.guards(path, S_IFLNK))

    def holds(self, path: str) -> bool:
        """Whether the journal keeps this path's content: it does for all that the box can overwrite."""
        return not (self.mounted(path) or self.unheld(path) or path in self._links or in_git_folder(path))

    def unheld(self, path: str) -> bool:
        """Whether it is a dependency folder or bulk data."""
        return path in self._unlisted or bool(self._bulk and not self._bulk.keys().isdisjoint(lineage(path)))

    def bulk(self, read_only: bool = False) -> list[str]:
        return [path for path, writable in self._bulk.items() if not (read_only and writable)]

    def set_aside(self, path: str, writable: bool) -> None:
        self._bulk[path] = writable
        if not writable:
            self.freeze(path)

    def freeze(self, path: str) -> None:
        """What the journal cannot hold, the box cannot overwrite."""
        self._read_only.add(path)
        self.revision += 1

    def tighten(self, verdict: Verdict, kind: str, location: str, mode: int = S_IFREG) -> Verdict:
        """The verdict on reading or editing a link-free path, with what only the listing can tell."""
        path = relative(self._tree.root, location)
        if path is None or verdict.effect == "deny":
            return verdict
        if self.hidden(path):
            return Verdict("deny", f"{path} is hidden from the box, since it may hold secrets")
        if kind != "edit" or not self.guards(path, mode):
            return verdict
        if self.unheld(path):
            return Verdict("deny", f"{path} is read-only, since it is part of data that is too large for undo")
        protected = Verdict("ask", f"{path} is protected, since the host may run or load it", binding=True)
        return verdict if verdict.binding else protected

    def take_newly_hidden(self) -> list[str]:
        paths, self._newly_hidden = self._newly_hidden, []
        return paths

    def link(self, path: str) -> str | None:
        return self._links.get(path)

    def enter(self, folder: str) -> bool:
        """Whether the index is to list a folder that it has just met."""
        location = f"{self._root}/{folder}"
        if in_git_folder(folder):
            return not (folder.endswith(("/objects", "/lfs")) and os.path.lexists(f"{location}/../HEAD"))
        if is_dependency_folder(location) and folder not in self._mixed and not self._is_tracked(folder, below=True):
            self._unlisted.add(folder)
            return False
        return True

    def take_in(self, changes: list[Change], by_box: bool, surely: bool = True) -> None:
        """Unless the changes are `surely` the box's, a new dependency folder among them is covered as the host's."""
        if not surely:
            new = self._unlisted - self._made_now
            self._covered_inodes.update(after.inode for path, _, after, _ in changes if after and path in new)
        if not by_box and self._made_now:
            self._adopt({path for change in changes for path in lineage(change.path) if path in self._made_now})
        for path, before, after, _ in changes:
            if before:
                self._unmark(path, after is None or S_ISDIR(before.mode) != S_ISDIR(after.mode) or S_ISLNK(after.mode))
            if after and not self._is_ordinary(path, after):
                self._mark(path, after, by_box)
        self._tracked.clear()
        if by_box:
            self._remember_what_the_box_made()

    def guard(self, path: str, hide: bool = False) -> None:
        """Guard a path wherever it leads, whether or not it exists."""
        inside, links = self._follow(path)
        self._links.update(links)
        self.revision += 1
        if inside is None or (inside in self.watchlist.paths and not hide):
            return
        self.watchlist.paths.add(inside)
        if hide:
            self._ever_hidden.add(inside)
        if entry := look_at(f"{self._root}/{inside}"):
            self._mark(inside, entry, by_box=False)

    def _is_ordinary(self, path: str, entry: Entry) -> bool:
        """A quick yes for nearly every file. It errs only towards no."""
        name = path[path.rfind("/") + 1 :]
        if not S_ISREG(entry.mode) or name in SIGNS or suggests_a_secret(name) or self.watchlist.guards(path, S_IFREG):
            return False
        return path not in self._ever_hidden and (entry.inode, entry.modified) not in self._ever_hidden

    def _adopt(self, touched: set[str]) -> None:
        """Once the user has worked in a repository that the box made, its history is theirs."""
        for path in filter(in_git_folder, touched):
            if os.path.isdir(f"{self._root}/{path}") and not os.path.islink(f"{self._root}/{path}"):
                self._made_now.discard(path)
                self._hold(path, S_IFDIR)

    def _follow(self, path: str) -> tuple[str | None, dict[str, str]]:
        root = self._tree.root
        end, links = follow(root, f"{root}/{path}", self._root)
        return relative(root, end), links

    def _unmark(self, path: str, gone: bool) -> None:
        if self._links.pop(path, None):
            self.revision += 1
        if gone and (self.mounted(path) or path in self._dependencies or path in self._git_configs):
            self._hidden.pop(path, None)
            for marked in (self._read_only, self._git_configs, self._dependencies):
                marked.discard(path)
            self.revision += 1
        if gone:
            self._unlisted.discard(path)
            self._bulk.pop(path, None)

    def _mark(self, path: str, entry: Entry, by_box: bool) -> None:
        name, mode = path.rpartition("/")[2], entry.mode
        if self._is_to_hide(path, entry, by_box):
            if S_ISLNK(mode):
                self.guard(path, hide=True)
            elif path not in self._hidden:
                self._hidden[path] = S_ISDIR(mode)
                self._newly_hidden += [path] * by_box
                self.revision += 1
            self._ever_hidden |= {path, (entry.inode, entry.modified)}
        elif by_box and not self.mounted(path):
            if path in self._unlisted and entry.inode in self._covered_inodes:  # The box moved the folder above it.
                self._cover(path, entry)
            elif name == ".git" or path in self._unlisted:
                self._made_now.add(path)
            elif name in SIGNS and is_dependency_folder(f"{self._root}/{os.path.dirname(path)}"):
                self._mixed.add(os.path.dirname(path))
        elif self.watchlist.guards(path, mode) or (name == ".git" and path not in self._made_now):
            self._hold(path, mode)
        elif S_ISLNK(mode) and self.watchlist.covers(path) and not self._policy.unwritable.covers(path):
            self.guard(path)  # Such as a git hook that is a link to a script.
        elif path in self._unlisted and not self.mounted(path):
            if self._made["dependencies"].get(path, -1) == _last_touched(f"{self._root}/{path}"):
                self._made_now.add(path)
            elif path not in self._made_now and path not in self._dependencies:
                self._cover(path, entry)

    def _cover(self, path: str, entry: Entry) -> None:
        self._dependencies.add(path)
        self._covered_inodes.add(entry.inode)
        self.revision += 1

    def _hold(self, path: str, mode: int) -> None:
        folder, _, name = path.rpartition("/")
        if S_ISLNK(mode):
            return self._guard_behind(path)
        if not self.mounted(path):
            self._read_only.add(path)
            self.revision += 1
        if name in ("config", "config.worktree") and S_ISREG(mode) and in_git_folder(folder):
            self._git_configs.add(path)
            self.revision += 1
        if name in (".git", "config") and in_git_folder(path):
            tree = f"{self._root}/{path}".rpartition("/.git")[0]
            for loaded in repository.paths_that_git_loads(self._root, tree):
                self.guard(loaded)
            pointed_to = relative(self._root, repository.git_folder(tree) or "")
            if pointed_to and not in_git_folder(pointed_to):
                self.guard(pointed_to)

    def _guard_behind(self, link: str) -> None:
        """A rule on a path through the link holds for where that leads. With a wildcard, for the whole folder."""
        unreadable, behind = self._policy.unreadable, self.watchlist.completions(link)
        if not behind or self.watchlist.covers(link, S_IFDIR):
            self.guard(link, hide=unreadable.covers(link, is_dir=True))
        for path in behind:
            literal_part = re.split(r"/[^/]*[*?\[]", path)[0]
            self.guard(literal_part, hide=unreadable.covers(path, is_dir=True))

    def _is_to_hide(self, path: str, entry: Entry, by_box: bool) -> bool:
        mode, location = entry.mode, f"{self._root}/{path}"
        if path in self._ever_hidden or (
            self._policy.unreadable and self._policy.unreadable.covers(path, S_ISDIR(mode))
        ):
            return not self.hidden(os.path.dirname(path))
        if S_ISDIR(mode):  # What the host cannot list, it cannot vouch for.
            return not os.access(location, os.R_OK | os.X_OK)
        if S_ISSOCK(mode):  # It leads to a program on the host.
            return not by_box and not self._revealed.covers(path)
        secret = (
            (entry.inode, entry.modified) in self._ever_hidden
            or (is_secret_name(path) and not os.path.isdir(location))
            or (may_be_key(path) and S_ISREG(mode) and _holds_private_key(location))
        )
        if not secret or self._revealed.covers(path):
            return False
        inside, _ = self._follow(path)
        return inside is not None and not self._is_tracked(inside)

    def _is_tracked(self, path: str, below: bool = False) -> bool:
        """By the nearest repository above it, unless the box made that one and so wrote its index."""
        for folder in [*lineage(os.path.dirname(path)), ""]:
            dot_git = os.path.join(folder, ".git")
            if dot_git in self._made["repositories"] or not os.path.lexists(f"{self._tree.root}/{dot_git}"):
                continue
            if folder not in self._tracked:
                self._tracked[folder] = repository.Tracked(f"{self._tree.root}/{folder}".rstrip("/"))
            inner = path.removeprefix(folder + "/") if folder else path
            return self._tracked[folder].below(inner) if below else self._tracked[folder].file(inner)
        return False

    def _remember_what_the_box_made(self) -> None:
        """A dependency folder counts as the box's own until the host touches it."""
        made = {
            "dependencies": {path: _last_touched(f"{self._root}/{path}") for path in self._made_now & self._unlisted},
            "repositories": sorted({*self._made["repositories"], *filter(in_git_folder, self._made_now)}),
            "mixed": sorted(self._mixed),
        }
        if made != self._made:
            self._made = made
            save_json(self._made_file, VERSION, made)


def _last_touched(location: str) -> int | None:
    with suppress(OSError):
        return os.lstat(location).st_ctime_ns
    return None


def _holds_private_key(location: str) -> bool:
    try:
        return b"PRIVATE KEY" in read_bytes(location, _MAX_KEY, flags=os.O_NOFOLLOW)
    except OSError:
        return False
