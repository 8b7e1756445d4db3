"""A session's box: keeps one container whose mounts fit the workspace, and has the journal look at all it does."""

import asyncio
import os
import shlex
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from lcode_box.box import environment
from lcode_box.box.channel import Channel, Shape
from lcode_box.box.commands import HOME
from lcode_box.box.container import Container
from lcode_box.box.head_start import Spoilt
from lcode_box.box.mounts import Mounts
from lcode_box.box.recovery import adopt_handover
from lcode_box.box.scratch import Scratch
from lcode_box.box.starter import Starter
from lcode_box.errors import BoxLost, EngineError, LcodeBoxError
from lcode_box.store import repository
from lcode_box.store.audit import Audit
from lcode_box.store.git.bridge import Bridge
from lcode_box.store.history import BACKGROUND
from lcode_box.store.journal import Journal
from lcode_box.store.sessions import Activity
from lcode_box.store.workspace import relative
from lcode_box.store.writer import Kept

_MOST_STARTS = 5
_LOOK_SECONDS = 0.05
_FIRST_LOOK = 600
"""Paths listed before the first container starts, and in each slice of the rest."""


class _Resolved(Struct, frozen=True):
    path: str


class Box:
    def __init__(
        self,
        starter: Starter,
        scratch: Scratch,
        journal: Journal,
        bridge: Bridge,
        audit: Audit,
        writable: Callable[[], bool],
        notice: Callable[[str], None],
    ) -> None:
        self.root = journal.tree.root
        self.journal = journal
        self.on_new_channel: list[Callable[[Channel], None]] = []
        self.variables = dict(environment.VARIABLES)
        self.notes: list[str] = []
        """What the model has yet to be told."""
        self.unjudged = ""
        """Why programs cannot be judged as they start, if they cannot."""
        self._starter = starter
        self._scratch = scratch
        self._listing = journal.listing
        self._bridge = None if journal.tree.isolated else bridge
        self._audit = audit
        self._writable = writable
        self._notice = notice
        self._mounts = Mounts(journal.listing, scratch, bridge, writable)
        self._files = environment.kit(repository.box_config(self.root))
        self._container: Container | None = None
        self._turn = asyncio.Lock()
        self._renewal: asyncio.Task[Container] | None = None
        self._chores: set[asyncio.Task[None]] = set()
        self._told: set[str] = set()
        self._active = 0
        self._foreground = 0
        self._looking = 0
        self._next_look: asyncio.TimerHandle | None = None
        self._unsettled = False

    def provide(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            self._files[path := os.path.join(HOME, name)] = content
            if self._container:
                self._container.channel.send("provide", content, path=path)

    def place(self) -> dict[str, str]:
        """The audit's fields for where things run now."""
        return {"environment": "docker", **asdict(self._container.place)} if self._container else {}

    async def ready(self, early: bool = False) -> Container:
        """The container, which is first started or replaced if need be.

        An `early` one does not wait until a large workspace is listed. Only its top folders have their mounts.
        """
        async with self._turn:
            while True:
                if self._renewal is None:
                    if self._container and self._is_usable(self._container, early):
                        return self._container
                    self._renewal = asyncio.create_task(self._renew(early))
                try:
                    # Shielded, since a start that is dropped halfway would leave a container behind.
                    await asyncio.shield(self._renewal)
                finally:
                    if self._renewal.done():
                        self._renewal = None

    async def request(
        self, op: str, shape: type[Shape], data: bytes = b"", early: bool = False, **fields: Any
    ) -> tuple[Shape, bytes]:
        """Ask the worker for something that leaves the workspace as it is, and so can be asked twice."""
        with suppress(BoxLost):
            return await (await self.ready(early)).channel.begin(op, shape, data, **fields)[1]
        return await (await self.ready(early)).channel.begin(op, shape, data, **fields)[1]

    async def resolve(self, path: str) -> str:
        """An absolute path without links, as the box sees them. The box is asked only what the listing cannot tell."""
        await self.ready()
        if not self._active and self._listing.is_plain_file(relative(self.root, path) or ""):
            return path
        return (await self.request("resolve", _Resolved, path=path))[0].path

    async def prepare(self) -> Container:
        """Get to where the box may change the workspace: all is listed, and all it can overwrite is stored."""
        while True:
            container = await self.ready()
            if not self._writable() or await self.journal.hold(alone=not self._active):
                return container

    async def list_until(self, enough: Callable[[], bool]) -> None:
        """Use a wait to go on listing the workspace, and then to store it."""
        while not (self._listing.index.complete or self._starter.leaving or enough()):
            self._listing.catch_up(_FIRST_LOOK)
            await asyncio.sleep(0.0005)
        if self._listing.index.complete and self._writable() and not (self._active or self._starter.leaving):
            self.journal.begin_to_hold()

    async def prepare_meanwhile(self) -> None:
        """`prepare`, while the model loads. What fails here fails again for the first call."""
        with suppress(LcodeBoxError):
            await asyncio.sleep(0.05)  # The first request goes first.
            await self.list_until(lambda: False)
            if not (self._starter.leaving or self._active):
                await self.prepare()

    @asynccontextmanager
    async def working(
        self, cause: str, container: Container | None = None, background: bool = False
    ) -> AsyncIterator[Container]:
        """For the time in which the workspace may change. Pass `container` to prolong work under way."""
        container = container or await self.prepare()
        if self._bridge and not self._foreground:
            self._tell(self._bridge.push(busy=bool(self._active)))
        self._active += 1
        self._foreground += not background
        self._mark()
        try:
            yield container
        except asyncio.CancelledError:
            await container.finish_requests()  # Or an edit could land after the journal has looked.
            raise
        finally:
            try:
                await self._collect(container)
            finally:
                self._active -= 1
                self._foreground -= not background
                if not self._foreground:
                    self._settle(BACKGROUND if background else cause)

    @asynccontextmanager
    async def looking(self, early: bool) -> AsyncIterator[Container]:
        """For a program of the host's own choosing that writes nothing."""
        container = await self.ready(early)
        self._looking += 1
        try:
            yield container
        finally:
            self._looking -= 1

    def in_background(self, chore: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(chore)
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)

    async def aclose(self) -> None:
        self._starter.leaving = True
        await self.journal.give_up_holding()
        async with self._turn:
            if self._renewal:
                with suppress(LcodeBoxError):
                    await self._renewal
            if self._container:
                await self._retire(self._container, "The session has ended.")
        # The kernel takes some 20 ms to end the watches, which can pass while the engine removes the container.
        closers = [] if self._active else [self._listing.close, *([self._bridge.close] if self._bridge else [])]
        await asyncio.gather(*self._chores, *map(asyncio.to_thread, closers), return_exceptions=True)

    def _is_usable(self, container: Container, early: bool) -> bool:
        """Takes in what has changed, except in the middle of a call, which is judged as a whole when it ends."""
        if container.channel.closed.done() or container.stopping:
            return False
        if early or self._foreground:
            return True
        self._take_in()
        return self._mounts.fit()

    def _take_in(self, most: int | None = None) -> None:
        if self._active or self._unsettled:
            self._settle(BACKGROUND)
        else:
            self._listing.catch_up(most)
        news = {
            f"{path} is read-only in the box, as it is too large for undo. See `writable` in config.toml."
            for path in self.journal.survey.bulk(read_only=True)
        }
        if self._listing.watcher.blind and self._listing.watcher.fd >= 0:
            news.add("Every call has to list the whole workspace, which is slow. Raise fs.inotify.max_user_watches.")
        if self._starter.limitless:
            news.add("A rootless engine cannot limit the box's memory, CPUs or processes on cgroup v1. Switch to v2.")
        for text in news - self._told:
            self._notice(text)
        self._told |= news

    async def _renew(self, early: bool) -> Container:
        old = self._container
        if self._starter.leaving:
            raise BoxLost("The session has ended.")
        lost = old is not None and old.channel.closed.done() and not old.stopping
        await self._starter.connect(after_loss=lost)
        if old and (lost or self._starter.mirror):
            kept = "The workspace is" if self._starter.mirror else "The workspace, $HOME and /tmp are"
            self.notes.append(f"The box was replaced. {kept} as before; all else in it is gone, processes too.")
        # The workspace may change while a container starts, and then its mounts cannot be relied on.
        for _ in range(_MOST_STARTS):
            if self._container:
                await self._retire(self._container, "The box was replaced, because its mounts had to change.")
            self._take_in(_FIRST_LOOK if early else None)
            try:
                container = await self._start()
            except EngineError as error:
                self._take_in()
                if not (isinstance(error, Spoilt) or self._mounts.is_loose()):
                    raise
            else:
                self._mounts.remove_placeholders()
                if self._is_usable(container, early):
                    return container
        raise EngineError("Hidden or protected files keep changing while the box starts. Stop what writes them.")

    async def _start(self) -> Container:
        binds = self._mounts.lay_out()
        container, hello = await self._starter.start(
            binds, self._mounts.hidden(), self.variables, self.journal.last_sweep()
        )
        self._container = container
        if hello.unjudged and not self.unjudged:
            self.unjudged = hello.unjudged
            self._notice(f"bash: rules are checked before each command, but not inside scripts: {hello.unjudged}.")
        self._audit.record("session", event="box", **self.place())
        for path, content in self._files.items():
            container.channel.send("provide", content, path=path)
        for attach in self.on_new_channel:
            attach(container.channel)
        if not self._listing.watcher.blind and not self._starter.mirror:
            asyncio.get_running_loop().add_reader(self._listing.watcher.fd, self._watch, container)
        return container

    async def _retire(self, container: Container, reason: str) -> None:
        if self._listing.watcher.fd >= 0:
            asyncio.get_running_loop().remove_reader(self._listing.watcher.fd)
        if self._starter.mirror and self._active:  # What a job has written is nowhere else yet.
            with suppress(LcodeBoxError):
                await self._starter.mirror.fetch(container.channel)
        await container.stop(reason)
        self.in_background(container.remove())

    def _watch(self, container: Container) -> None:
        """What is running must not go on once a mount has come off."""
        for path in self._listing.watcher.poll():
            if (
                (self._active or self._looking)
                and not container.stopping
                and self._mounts.is_exposed_by_replacing(path)
            ):
                reason = f"The box was stopped, because {path} was replaced on the host and lost its protection."
                container.begin_to_stop(reason)
                self._notice(reason)
        if self._active and not self._foreground and not self._next_look:
            self._next_look = asyncio.get_running_loop().call_later(_LOOK_SECONDS, self._look_at_jobs, container)

    def _look_at_jobs(self, container: Container, patience: int = 100) -> None:
        """A job may run for hours, so what it plants, and a secret that the user saves, cannot wait for a call."""
        self._next_look = None
        if os.path.lexists(f"{self.root}/.git/index.lock") and patience:  # The user's git is in mid-checkout.
            loop = asyncio.get_running_loop()
            self._next_look = loop.call_later(_LOOK_SECONDS, self._look_at_jobs, container, patience - 1)
        elif self._active and not self._foreground and not container.stopping:
            try:
                if not self._is_usable(container, early=False):
                    container.begin_to_stop("The box was replaced, because a hidden or protected path appeared.")
            except LcodeBoxError as error:
                container.begin_to_stop(str(error))

    async def _collect(self, container: Container) -> None:
        """Bring the end of the box's work to the host, where the journal can see it."""
        if self._starter.mirror:
            with suppress(BoxLost):
                await self._starter.mirror.fetch(container.channel)
        if container.channel.closed.done():
            await container.remove()  # Nothing may be running when the journal looks.
            taken = adopt_handover(self._scratch.handover, container.token, self._listing.writer)
            self._report(list(taken), "the end of a lost box")

    def _settle(self, cause: str) -> None:
        self._unsettled = True
        taken, host_wrote = self.journal.settle(cause)
        if host_wrote and self._starter.mirror:
            self._mounts.outdate()
        self._report(taken, cause)
        self._report_secrets(self.journal.survey.take_newly_hidden(), cause)
        if self._writable():
            self.journal.log()
        if self._bridge:
            self._tell(self._bridge.pull())
            self.journal.log_shifts(self._bridge.take_shifts(), cause)
        self._unsettled = False
        self._mark()
        if not self._active and self._container:
            self._container.channel.send("settled")

    def _mark(self) -> None:
        self._scratch.mark(
            Activity.CALL if self._foreground else Activity.BACKGROUND if self._active else Activity.IDLE
        )

    def _report(self, taken: list[Kept], cause: str) -> None:
        for kept in taken:
            self._notice(f"Took back {kept.path}: the box may not create it." if self._bridge is None else kept.offer())
            self._audit.record("change", path=kept.path, change="taken_back", cause=cause, kept=kept.id)
        self.notes += [
            f"{kept.path} is protected or denied, so it was removed from the workspace. Do not work around this."
            for kept in taken[:10]
        ]

    def _report_secrets(self, paths: list[str], cause: str) -> None:
        for path in paths:
            self._audit.record("change", path=path, change="hidden", cause=cause)
        self._tell(
            [
                f"{path} looks like a secret, so from now on it is empty and read-only in the box. "
                f"The user can show it with --allow {shlex.quote(f'read:/{path}')}"
                for path in paths[:5]
            ]
        )

    def _tell(self, texts: list[str]) -> None:
        self.notes += texts
        for text in texts:
            self._notice(text)
