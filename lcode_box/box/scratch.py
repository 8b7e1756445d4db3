"""A session's folders on the host: the box's `$HOME` and `/tmp`, which outlive a replaced box, and stand-ins.

A lock marks them as in use. Folders whose lock is free were left by a killed controller.
"""

import fcntl
import os
import secrets
from typing import Any

from lcode_box.box.commands import HOME
from lcode_box.box.plan import Mount
from lcode_box.errors import StoreError
from lcode_box.guest.frames import HANDOVER
from lcode_box.store.folders import save_json, storing
from lcode_box.store.repository import harmless_config
from lcode_box.store.sessions import Activity, Stored
from lcode_box.store.trees import discard, discard_at_once
from lcode_box.store.workspace import Tree, relative

VERSION = 1
Bind = tuple[str, str, bool]
"""A source on the host, its target in the box, and whether it is writable."""


class Scratch:
    def __init__(self, session: Stored, tree: Tree) -> None:
        self.folder = folder = session.live
        self.handover = session.handover
        self.probe = session.handover / "probe"
        self._tree = tree
        self._project = session.project
        with storing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            draft = folder / f"lock.{os.getpid()}"
            self._lock = os.open(draft, os.O_RDWR | os.O_CREAT, 0o600)
            fcntl.flock(self._lock, fcntl.LOCK_EX)
            self.mark(Activity.IDLE)
            try:
                os.link(draft, folder / "lock")  # Seen only once it is held.
            except FileExistsError:
                raise StoreError(f"Session {session.id} is still running. Leave it before you resume it.") from None
            for each in (folder / "home", folder / "tmp", folder / "empty_folder", self.handover):
                each.mkdir(exist_ok=True)
            (folder / "empty_file").touch()
            (folder / "hosts").write_text("127.0.0.1 localhost box\n::1 localhost\n")
            user = f"box:x:{os.getuid()}:{os.getgid()}::{HOME}:/bin/bash\n"
            (folder / "passwd").write_text(f"{user}root:x:0:0::/root:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n")

    def mark(self, activity: Activity) -> None:
        self._activity = activity
        os.pwrite(self._lock, activity, 0)

    def arm(self, last_sweep: dict[str, Any], hidden: list[str]) -> dict[str, Any]:
        """Leave what the next start needs to settle a call that a kill cut short. Returns the worker's part of it."""
        last_sweep = {**last_sweep, "token": secrets.token_hex(16)}
        inside = [relative(self._tree.root, path) for path in hidden]
        save_json(self.folder / "sweep.json", VERSION, {**last_sweep, "hidden": inside})
        return {**last_sweep, "watchlist": {**last_sweep["watchlist"], "root": self._tree.root}}

    def prepare_probe(self) -> int:
        """Returns the time of the workspace's last change, which the box must see too."""
        with storing(self.probe):
            self.handover.chmod(0o700)
            discard(self.probe)
            return int(os.stat(self._tree.location).st_mtime)

    def surroundings(self, binds: list[Bind]) -> tuple[list[Bind], dict[str, str]]:
        """The bind mounts and the memory mounts that a box has besides those of the workspace."""
        folder = self.folder
        own = [(f"{folder}/home", HOME, True), (f"{folder}/tmp", "/tmp", True), (str(self.handover), HANDOVER, True)]
        own += [(str(folder / name), f"/etc/{name}", False) for name in ("hosts", "passwd")]
        tmpfs = {"/run/lcode": "exec,mode=1777,size=64m"}
        targets = {target for _, target, _ in binds}
        for name, base in (("tmp", "/tmp/"), ("home", HOME + "/")):
            for top in {target[len(base) :].partition("/")[0] for target in targets if target.startswith(base)}:
                # Made here, since the engine would make it as root. Read-only, so that the folders above the
                # workspace cannot be swapped for others.
                with storing(folder):
                    (folder / name / top).mkdir(exist_ok=True)
                tmpfs[base + top] = "ro"
        return own, {target: options for target, options in tmpfs.items() if target not in targets}

    def source(self, mount: Mount) -> str:
        if mount.shows == "itself":
            return self._tree.on_host(mount.target)
        source = self.folder / mount.shows
        with storing(self.folder):
            if mount.shows == "dependencies":
                source = self._tree.state / "dependencies" / mount.key
                source.mkdir(parents=True, exist_ok=True)
            elif mount.shows == "git_config":
                source = self.folder / mount.key
                source.write_bytes(harmless_config(self._tree.on_host(mount.target)))
        return str(source)

    def close(self) -> None:
        if self._activity == Activity.IDLE:  # Otherwise the next start finishes what failed.
            discard_at_once(self.folder, self._project)
        os.close(self._lock)
