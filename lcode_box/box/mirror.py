"""For an engine on another machine: the mounts travel as archives, and each change is mirrored back.

Nothing can be mounted read-only inside a volume, so ownership does that job. What the box may not change
belongs to another user, and so does the folder above it, whose sticky bit forbids renaming and removing it.
"""

import os
import stat
import tarfile
import tempfile
from pathlib import Path

from msgspec import Struct

from lcode_box.box.channel import Channel, Done
from lcode_box.box.commands import HOME
from lcode_box.box.launch import Launch
from lcode_box.box.scratch import Bind
from lcode_box.errors import StoreError
from lcode_box.guest.frames import MAX_PIECE
from lcode_box.store.folders import storing
from lcode_box.store.writer import Writer


class _Piece(Struct, frozen=True):
    path: str
    mode: int | None
    """`None` for a path that is gone."""
    last: bool


class Mirror:
    def __init__(self, binds: list[Bind], folder: Path) -> None:
        self._binds = {target: (source, writable) for source, target, writable in binds}
        self._pinned = {os.path.dirname(target) for target in self._binds}
        self._tops = [to for to in self._binds if not any(to.startswith(other + "/") for other in self._binds)]
        self._folder = folder
        self._content = tempfile.SpooledTemporaryFile(MAX_PIECE, dir=str(folder))  # noqa: SIM115
        self._failure: StoreError | None = None

    def pack(self, launch: Launch) -> Launch:
        """The launch with volumes, and what to fill them with, in place of all mounts from this machine."""
        sources = {top: self._binds[top] for top in self._tops}
        sources |= dict.fromkeys((HOME, "/tmp"), (str(self._folder / "empty_folder"), True))
        volumes = {}
        for number, (target, (source, writable)) in enumerate(sources.items()):
            volumes[target] = file = self._folder / f"{number}.tar"
            with storing(file), tarfile.open(file, "w") as archive:
                self._add(archive, source, target, "/", writable)
        return launch._replace(binds=[], volumes=volumes)

    async def attach(self, channel: Channel) -> None:
        channel.on("mirror", _Piece, self._receive)
        await channel.begin("mirror", Done, folders=[top for top in self._tops if self._binds[top][1]])[1]

    async def fetch(self, channel: Channel) -> None:
        await channel.begin("mirror", Done)[1]
        if failure := self._failure:
            self._failure = None
            channel.close("The box was stopped, because its changes could not be saved.")
            raise failure

    def _add(self, archive: tarfile.TarFile, source: str, target: str, name: str, writable: bool) -> None:
        source, writable = self._binds.get(target, (source, writable))
        archive.inodes.clear()  # type: ignore[attr-defined]  # A hard link would share its owner.
        if not (member := archive.gettarinfo(source)):
            return
        member.name, member.uname, member.gname = name, "", ""
        member.uid, member.gid = os.getuid(), os.getgid()
        if not writable or target in self._pinned:
            member.uid = 65534 - (os.getuid() == 65534)
            member.mode = 0o1777 if writable else 0o555 if member.mode & stat.S_IXUSR else 0o444
        if member.isreg():
            with open(source, "rb") as content:
                archive.addfile(member, content)
        else:
            archive.addfile(member)
        for child in os.listdir(source) if member.isdir() else ():
            self._add(archive, f"{source}/{child}", f"{target}/{child}", f"{name}/{child}".lstrip("/"), writable)

    def _receive(self, piece: _Piece, data: bytes) -> None:
        target = max((to for to in self._binds if piece.path.startswith(to + "/")), key=len)
        source, writable = self._binds[target]
        content = self._content
        try:
            with storing(self._folder):
                content.write(data)
            if piece.last and writable and piece.path not in self._binds:
                writer, path = Writer(source, self._folder), piece.path[len(target) + 1 :]
                content.seek(0)
                if piece.mode is None:
                    writer.remove(path, with_content=True)
                else:
                    writer.put(path, piece.mode & 0o170777, iter(lambda: content.read(MAX_PIECE), b""))
        except StoreError as error:
            self._failure = error
        if piece.last:
            content.seek(0)
            content.truncate()
