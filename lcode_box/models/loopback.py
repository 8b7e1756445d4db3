"""A `Connection` by h11, for plain HTTP to a server on this machine.

Importing httpx, httpcore and anyio would add a seventh to the agent's start.
"""

import asyncio
import os
import select
import socket
from collections.abc import AsyncIterator, Awaitable, Mapping
from contextlib import asynccontextmanager, closing, suppress
from typing import TypeVar
from urllib.parse import quote, urlsplit

import h11

from lcode_box.box.gate.peer import Peer
from lcode_box.models.connection import Broken, NotConnected, Request, Response

T = TypeVar("T")
_UNQUOTED = "/?%:@!$&'*+,;=()"


class _Socket:
    """A `Pipe`. Unlike asyncio's streams, it can still read a refusal after the server has stopped reading."""

    def __init__(self, connected: socket.socket) -> None:
        self.socket = connected
        self.patience: float | None = None

    async def read(self, most: int = 1 << 16) -> bytes:
        await asyncio.sleep(0)  # Or a server that never pauses would keep all else from running.
        return await self._wait_for(asyncio.get_running_loop().sock_recv(self.socket, most))

    async def write(self, data: bytes) -> None:
        await self._wait_for(asyncio.get_running_loop().sock_sendall(self.socket, data))

    def write_eof(self) -> None:
        self.socket.shutdown(socket.SHUT_WR)

    def is_quiet(self) -> bool:
        """Between requests, a server speaks only to hang up."""
        (poll := select.poll()).register(self.socket, select.POLLIN)
        return not poll.poll(0)

    async def _wait_for(self, transfer: Awaitable[T]) -> T:
        async with asyncio.timeout(self.patience):
            try:
                return await transfer
            except OSError as error:
                raise Broken(error.strerror or "") from error


class Loopback:
    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self._url = urlsplit(url)
        self._headers = [("Host", self._url.netloc), *headers.items()]
        self._idle: list[_Socket] = []

    @asynccontextmanager
    async def send(self, request: Request) -> AsyncIterator[Response]:
        pipe = self._unused() or await self._connect(request.connect_seconds)
        pipe.patience = request.silence_seconds
        peer = Peer(pipe, h11.CLIENT)
        try:
            with suppress(Broken):  # The response may say why.
                await self._ask(peer, request)
            try:
                status = (await peer.response()).status_code
            except h11.RemoteProtocolError as error:
                raise Broken("it sent no HTTP response") from error
            yield Response(status, _body(peer))
        finally:
            if peer.http.our_state is peer.http.their_state is h11.DONE and not peer.http.trailing_data[0]:
                self._idle.append(pipe)
            else:
                pipe.socket.close()

    async def aclose(self) -> None:
        while self._idle:
            self._idle.pop().socket.close()

    async def _ask(self, peer: Peer, request: Request) -> None:
        def head(*framing: tuple[str, str]) -> h11.Request:
            target = quote(self._url.path + request.path, _UNQUOTED)
            return h11.Request(method=request.method, target=target, headers=[*self._headers, *framing])

        if (body := request.body) is None:
            await peer.send(head(), h11.EndOfMessage())
        elif isinstance(body, bytes):
            await peer.send(head(("Content-Length", str(len(body)))), h11.Data(body), h11.EndOfMessage())
        else:
            await peer.send(head(("Transfer-Encoding", "chunked")))
            async for piece in body:
                await peer.send(h11.Data(piece))
            await peer.send(h11.EndOfMessage())

    def _unused(self) -> _Socket | None:
        while self._idle:
            if (pipe := self._idle.pop()).is_quiet():
                return pipe
            pipe.socket.close()
        return None

    async def _connect(self, seconds: float) -> _Socket:
        try:
            async with asyncio.timeout(seconds):
                _, writer = await asyncio.open_connection(self._url.hostname, self._url.port)
            with closing(writer):
                return _Socket(writer.get_extra_info("socket").dup())
        except OSError as error:
            raise NotConnected(os.strerror(error.errno) if error.errno and error.errno > 0 else "") from error
        except UnicodeError as error:
            raise NotConnected("that is no host's name") from error


async def _body(peer: Peer) -> AsyncIterator[bytes]:
    try:
        async for piece in peer.body():
            yield bytes(piece)
    except h11.RemoteProtocolError as error:
        raise Broken("its response was cut short") from error
