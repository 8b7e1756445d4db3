"""One container's life: start it with the worker, probe it, and end it."""

import asyncio
import os
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from lcode_box import guest
from lcode_box.box.channel import Channel, Done
from lcode_box.box.commands import Place
from lcode_box.box.launcher import Request, ask
from lcode_box.errors import BoxLost, EngineError, ToolError

_GUEST = Path(guest.__file__).parent
_START_SECONDS = 60
_STOP_SECONDS = 5


class Hello(Struct, frozen=True):
    names: list[str]
    modified: int
    usable: bool
    aliases: list[str]
    unjudged: str
    """Why programs cannot be judged as they start, if they cannot."""


def worker_argv() -> list[str]:
    return ["python3", "-I", "-S", "-X", "utf8", "-c", (_GUEST / "boot.py").read_text()]


class Container:
    def __init__(self, channel: Channel, place: Place) -> None:
        self.channel = channel
        self.place = place
        self.stopping = ""
        """Why it was told to stop, once it was."""
        self.token = ""
        """Marks what its worker leaves in the handover folder."""
        channel.on("stopped", Done, lambda *_: channel.close(self.stopping or "The box stopped unasked."))

    @classmethod
    async def started_by(cls, request: Request, image: str) -> "Container":
        identity, [stream] = await asyncio.to_thread(request.answer)
        os.set_inheritable(stream, False)
        _, channel = await asyncio.get_running_loop().create_connection(Channel, sock=socket.socket(fileno=stream))
        return cls(channel, Place(identity, image))

    async def greet(self, **settings: Any) -> Hello:
        try:
            async with asyncio.timeout(_START_SECONDS):
                return (await self.channel.begin("hello", Hello, **settings)[1])[0]
        except (BoxLost, ToolError, TimeoutError) as error:
            raise EngineError(
                f"The box's worker did not start: {str(error) or 'it gave no answer.'} Check that the image's python3 "
                "works, and that the limits in config.toml leave it room."
            ) from error

    async def finish_requests(self) -> None:
        """The worker takes requests in order, so it has done all earlier ones when it answers this."""
        try:
            with suppress(BoxLost):
                await self.channel.begin("resolve", Done, path="/")[1]
        except asyncio.CancelledError:
            self.channel.close("The box was stopped, because it was interrupted twice.")
            raise

    def begin_to_stop(self, reason: str) -> None:
        """Requests under way will fail with the reason."""
        if not self.stopping:
            self.stopping = reason
            self.channel.send("stop")

    async def stop(self, reason: str) -> None:
        """Returns when no process is left in it."""
        self.begin_to_stop(reason)
        await asyncio.wait([self.channel.closed], timeout=_STOP_SECONDS)
        if not self._has_stopped():
            await self.remove()
        self.channel.close(reason)

    async def remove(self) -> None:
        await asyncio.to_thread(ask, "remove", self.place.container, self._has_stopped())

    def _has_stopped(self) -> bool:
        return self.channel.closed.done() and self.channel.closed.result() == self.stopping
