"""Starts a session's containers: on this machine over its folders, on another over copies of them."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from lcode_box.box import head_start
from lcode_box.box.container import Container, Hello, worker_argv
from lcode_box.box.environment import search_paths
from lcode_box.box.launch import Image, Launch, Limits, is_remote
from lcode_box.box.launcher import Request, ask
from lcode_box.box.probe import check_sharing, spellings
from lcode_box.box.scratch import Bind, Scratch
from lcode_box.box.shortcut import offering_shortcut
from lcode_box.errors import EngineError, EngineUnreachable
from lcode_box.store.workspace import Tree

if TYPE_CHECKING:
    from lcode_box.box.engine import Engine
    from lcode_box.box.mirror import Mirror

_PATIENCE_SECONDS = 30


class BoxSettings(Struct, frozen=True):
    session: str
    engine: str
    """Its address."""
    image: str | None
    limits: Limits
    watched_programs: frozenset[str] | None
    own_image: Callable[["Engine", Callable[[str], None]], Awaitable[str | None]] | None = None
    """Finds or builds the repository's image, which then stands in for `image`."""


class Starter:
    def __init__(self, settings: BoxSettings, tree: Tree, scratch: Scratch, progress: Callable[[str], None]) -> None:
        self.mirror: Mirror | None = None
        """Set if the latest container is on another machine."""
        self.leaving = False
        """Ends an image's build, and the wait for a lost engine."""
        self.dispatched = asyncio.Event()
        """Set once the first container is up to the engine, which leaves this process free for other work."""
        self._settings = settings
        self._tree = tree
        self._scratch = scratch
        self._progress = progress
        self._image: Image | None = None
        self._lookup = None if settings.own_image else Request("find_image", settings.image)

    async def connect(self, after_loss: bool) -> None:
        """After a loss, wait for the engine to be back, and make sure that the old container is gone."""
        if lookup := self._lookup:
            self._lookup = None
            self._image, _ = await asyncio.to_thread(lookup.answer)
        self._image = self._image or await self._make_image()
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while after_loss:
            try:
                await asyncio.to_thread(ask, "remove_session", self._settings.session)
                return
            except EngineUnreachable:
                if self.leaving or time.monotonic() > deadline:
                    raise
                self._progress("Waiting for the Docker engine to come back")
                await asyncio.sleep(1)

    async def start(
        self, binds: list[Bind], hidden: list[str], variables: dict[str, str], last_sweep: dict[str, Any]
    ) -> tuple[Container, Hello]:
        assert self._image
        settings, tree = self._settings, self._tree
        own, tmpfs = self._scratch.surroundings(binds)
        launch = Launch(
            self._image.id,
            settings.session,
            worker_argv(),
            variables | search_paths(self._image.search_path, tree.root),
            [*own, *binds],
            tmpfs,
            settings.limits,
            volumes={},
        )
        if is_remote(settings.engine):
            from lcode_box.box.mirror import Mirror

            self.mirror = Mirror(binds, self._scratch.folder)
            launch = await asyncio.to_thread(self.mirror.pack, launch)
        before = self._scratch.prepare_probe()
        ahead = await head_start.take(launch)
        request = ahead or Request("start", launch)
        if not (ahead or tree.isolated or self.dispatched.is_set()):
            head_start.remember(None if settings.image or settings.own_image else launch, tree)
        self.dispatched.set()
        try:
            return await self._greet(await Container.started_by(request, launch.image), hidden, last_sweep, before)
        except EngineError as error:
            if ahead:  # The engine may have been restarted since, while the user read a question.
                raise head_start.Spoilt(str(error)) from error
            raise

    async def _greet(
        self, container: Container, hidden: list[str], last_sweep: dict[str, Any], before: int
    ) -> tuple[Container, Hello]:
        tree, watched = self._tree, self._settings.watched_programs
        os.umask(umask := os.umask(0o077))
        try:
            last_sweep = self._scratch.arm(last_sweep, hidden)
            container.token = last_sweep["token"]
            async with offering_shortcut(self._scratch.handover, container.channel) as shortcut:
                hello = await container.greet(
                    root=tree.root,
                    umask=umask,
                    shortcut=shortcut,
                    watched=None if watched is None else sorted(watched),
                    aliases=spellings(tree, hidden),
                    last_sweep=None if self.mirror else last_sweep,
                )
            if self.mirror:
                await self.mirror.attach(container.channel)
            else:
                check_sharing(tree, hello, hidden, self._scratch.probe, before)
        except BaseException:
            container.channel.close("The box did not start.")
            await container.remove()
            raise
        return container, hello

    @property
    def limitless(self) -> bool:
        return self._image is not None and self._image.limitless

    async def _make_image(self) -> Image:
        """Builds talk to the user and read the workspace, so this process drives them itself."""
        from lcode_box.box.engine import Engine
        from lcode_box.box.images import ensure_image

        loop, name, own_image = asyncio.get_running_loop(), self._settings.image, self._settings.own_image

        def progress(text: str) -> None:
            if self.leaving:
                raise EngineError("Interrupted.")
            loop.call_soon_threadsafe(self._progress, text)

        with closing(await asyncio.to_thread(Engine, self._settings.engine)) as engine:
            name = (own_image and await own_image(engine, progress)) or name
            await asyncio.to_thread(ensure_image, engine.api, name, progress)
        image: Image | None = await asyncio.to_thread(ask, "find_image", name)
        if not image:
            raise EngineError("The box's image was removed as soon as it was made. Try again.")
        return image
