"""httpx's transport for plain HTTP to one server on this machine, where no proxy or certificate is involved.

httpx's own one loads httpcore and anyio, which would add a tenth to the agent's start and to each of its steps.
"""

import asyncio
import os
import select
import socket
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import TypeVar

import h11
import httpx

from lcode_box.box.gate.peer import Peer

T = TypeVar("T")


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
        try:
            async with asyncio.timeout(self.patience):
                return await transfer
        except TimeoutError as error:
            raise httpx.TimeoutException("") from error
        except OSError as error:
            raise httpx.NetworkError(error.strerror or "") from error


class _Exchange(httpx.AsyncByteStream):
    """One request on a connection, and then the body of its response."""

    def __init__(self, pipe: _Socket, idle: list[_Socket]) -> None:
        self._pipe = pipe
        self._peer = Peer(pipe, h11.CLIENT)
        self._idle = idle

    async def ask(self, request: httpx.Request) -> httpx.Response:
        assert isinstance(request.stream, httpx.AsyncByteStream)
        self._pipe.patience = request.extensions["timeout"]["read"]
        unsent: list[h11.Event] = [
            h11.Request(method=request.method, target=request.url.raw_path, headers=request.headers.raw)
        ]
        with suppress(httpx.NetworkError):  # The response may say why.
            async for piece in request.stream:
                await self._peer.send(*unsent, h11.Data(piece))
                unsent.clear()
            await self._peer.send(*unsent, h11.EndOfMessage())
        response = await self._peer.response()
        return httpx.Response(response.status_code, headers=list(response.headers), stream=self)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with _as_errors_of_httpx():
            while isinstance(event := await self._peer.receive(), h11.Data):
                yield bytes(event.data)

    async def aclose(self) -> None:
        http = self._peer.http
        if http.our_state is http.their_state is h11.DONE and not http.trailing_data[0]:
            self._idle.append(self._pipe)
        else:
            self._pipe.socket.close()  # Which also tells the server to stop generating.


class Loopback(httpx.AsyncBaseTransport):
    def __init__(self) -> None:
        self._idle: list[_Socket] = []

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        exchange = _Exchange(await self._connection(request), self._idle)
        try:
            with _as_errors_of_httpx():
                return await exchange.ask(request)
        except BaseException:
            await exchange.aclose()
            raise

    async def aclose(self) -> None:
        while self._idle:
            self._idle.pop().socket.close()

    async def _connection(self, request: httpx.Request) -> _Socket:
        while self._idle:
            if (pipe := self._idle.pop()).is_quiet():
                return pipe
            pipe.socket.close()
        try:
            async with asyncio.timeout(request.extensions["timeout"]["connect"]):
                _, writer = await asyncio.open_connection(request.url.host, request.url.port or 80)
            with closing(writer):
                return _Socket(writer.get_extra_info("socket").dup())
        except OSError as error:
            raise httpx.ConnectError(os.strerror(error.errno) if error.errno and error.errno > 0 else "") from error
        except UnicodeError as error:
            raise httpx.ConnectError("that is no host's name") from error


@contextmanager
def _as_errors_of_httpx() -> Iterator[None]:
    try:
        yield
    except h11.ProtocolError as error:
        raise httpx.ProtocolError("it sent no whole HTTP response") from error
