"""The mount plan: a pure function from what the survey marked to what the box sees."""

import hashlib
import os
from typing import Literal

from msgspec import Struct

from lcode_box.errors import EngineError
from lcode_box.guest.watchlist import lineage
from lcode_box.store.survey import Marks

MAX_MOUNTS = 1000


class Mount(Struct, frozen=True):
    target: str
    shows: Literal["itself", "empty_file", "empty_folder", "git_config", "dependencies"]
    writable: bool = False

    @property
    def key(self) -> str:
        """A file name for what stands in for the target."""
        return hashlib.sha256(os.fsencode(self.target)).hexdigest()[:16]


def plan_mounts(root: str, marks: Marks, outer_git: list[str], writable: bool) -> tuple[Mount, ...]:
    """`outer_git` is the git folder outside the workspace, if there is one, and then its config files."""
    mounts = {path: Mount(f"{root}/{path}", "itself") for path in marks.read_only}
    mounts |= {path: Mount(f"{root}/{path}", "git_config") for path in marks.git_configs}
    mounts |= {path: Mount(f"{root}/{path}", "dependencies", writable) for path in marks.dependencies}
    for path, is_folder in marks.hidden.items():
        mounts[path] = Mount(f"{root}/{path}", "empty_folder" if is_folder else "empty_file")

    def above(path: str) -> list[str]:
        return list(lineage(os.path.dirname(path)))

    covered = {*marks.hidden, *marks.dependencies}
    for path in [*mounts, *marks.links]:
        folders = above(path)
        frozen = not writable or not marks.read_only.isdisjoint(folders)
        if not covered.isdisjoint(folders) or (frozen and path in mounts and mounts[path].shows == "itself"):
            mounts.pop(path, None)
            continue
        if frozen and path in marks.dependencies:
            mounts[path] = Mount(f"{root}/{path}", "dependencies")
        if path in marks.dependencies:  # Its cover goes wherever the folder above it is moved.
            continue
        # A mount point cannot be renamed, but the folder above it can, unless it is one too.
        for depth, folder in enumerate(folders):
            if writable and marks.read_only.isdisjoint(folders[depth:]):
                mounts.setdefault(folder, Mount(f"{root}/{folder}", "itself", writable=True))
    _check(root, mounts)
    outer = [Mount(path, "git_config" if number else "itself") for number, path in enumerate(outer_git)]
    return (*outer, Mount(root, "itself", writable), *(mounts[path] for path in sorted(mounts)))


def _check(root: str, mounts: dict[str, Mount]) -> None:
    if len(mounts) > MAX_MOUNTS:
        raise EngineError(
            f"The rules and the protected paths need {len(mounts):,} mounts, such as {max(mounts)}, and the limit "
            f"is {MAX_MOUNTS:,}. Deny the folders that hold them (edit:FOLDER/ or read:FOLDER/): a folder takes one."
        )
    for path in (root, *mounts):
        if path != path.encode(errors="replace").decode():
            raise EngineError(f"Docker cannot mount {path!r}, because the name is not UTF-8. Rename it.")
