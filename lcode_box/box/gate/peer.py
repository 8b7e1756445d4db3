"""HTTP/1.1 messages over a pipe."""

import asyncio
from collections.abc import AsyncIterator

import h11

from lcode_box.box.gate.streams import Pipe

MAX_HEAD = 64 << 10
_PIECE = 4096
Headers = list[tuple[bytes, bytes]]


class Peer:
    def __init__(self, pipe: Pipe, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        """`role` is the gate's own."""
        self.pipe = pipe
        self.http = h11.Connection(role, max_incomplete_event_size=MAX_HEAD)
        self._chunked = False

    async def receive(self) -> object:
        """h11 caps only what is incomplete, so a head or a chunk's first line must not reach it in one piece."""
        size = 0
        while (event := self.http.next_event()) is h11.NEED_DATA:
            in_body = self.http.their_state is h11.SEND_BODY
            if in_body and self._chunked:
                if size > _PIECE:  # h11 takes time by the square of such a line.
                    raise h11.RemoteProtocolError("a chunk's first line, or the trailers, are too long")
                await asyncio.sleep(0)  # A window of tiny chunks takes seconds, and other work must go on.
            data = await (self.pipe.read() if in_body and not self._chunked else self.pipe.read(_PIECE))
            size += len(data)
            self.http.receive_data(data)
        if isinstance(event, h11.Request | h11.Response):
            self._chunked = any(name == b"transfer-encoding" for name, _ in event.headers)
        return event

    async def response(self) -> h11.Response:
        """The final one."""
        while not isinstance(event := await self.receive(), h11.Response):
            pass
        return event

    async def body(self) -> AsyncIterator[bytes]:
        """The pieces of the message whose head has been received."""
        while isinstance(event := await self.receive(), h11.Data):
            yield event.data

    async def send(self, *events: h11.Event) -> None:
        await self.pipe.write(b"".join(self.http.send(event) or b"" for event in events))

    async def pass_body(self, other: "Peer") -> None:
        """Framed anew and without trailers, so that both sides agree on where it ends."""
        async for piece in self.body():
            await other.send(h11.Data(piece))
        await other.send(h11.EndOfMessage())
