"""The host's end of the channel to the worker. Whatever arrives on it is untrusted: one bad message ends the box."""

import asyncio
import itertools
import socket
import struct
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypeVar, cast

from msgspec import Struct, convert

from lcode_box.errors import BoxLost, NoSuchPath, ToolError
from lcode_box.guest.frames import Decoder, encode

Shape = TypeVar("Shape")
Fields = dict[str, Any]
_DOCKER_HEADER = struct.Struct(">BxxxI")
_STDERR = 2
MOST_UNREAD = 10_000
"""Messages sent to a worker that has stopped reading. What is large waits for `room`, or for its reply."""
REPLY_SECONDS = 300
_LAST_WORDS_SECONDS = 1
_OPEN_ENDED = ("run", "wait", "mirror")
NONSENSE = "The box was stopped, because its worker sent a message that makes no sense."


class Done(Struct, frozen=True):
    """A reply or an event with nothing to tell."""


class _Failure(Struct, frozen=True):
    error: Literal["missing", "read_only", "failed"]
    message: str


class Channel(asyncio.Protocol):
    def __init__(self) -> None:
        self.closed: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        """Resolves to the reason."""
        self._transport: asyncio.Transport
        self._ids = itertools.count(1)
        self._pending: dict[int, tuple[type, asyncio.Future[Any]]] = {}
        self._handlers: dict[str, tuple[type, Callable[[Any, bytes], None]]] = {}
        self._decoder = Decoder()
        self._header = b""
        self._stream = self._left = 0
        """The engine's frame that is arriving, and how much of it is to come."""
        self._stderr = b""
        self._unread = 0
        self._flowing = asyncio.Event()
        self._flowing.set()
        self._turn = asyncio.Lock()

    def on(self, event: str, shape: type[Shape], handler: Callable[[Shape, bytes], None]) -> None:
        """A handler that raises `ValueError` says that the worker broke the protocol."""
        self._handlers[event] = (shape, handler)

    async def move_to(self, connection: socket.socket) -> None:
        """Messages go over the connection from now on. The attach stream stays, for the worker's last words and end."""
        transport, _ = await asyncio.get_running_loop().create_connection(lambda: _Direct(self), sock=connection)
        for each in (self._transport, transport):
            self.closed.add_done_callback(partial(_abort, each))
        self._transport = transport

    async def room(self) -> None:
        """Wait while the worker is behind with reading. Senders take turns."""
        async with self._turn:
            await self._flowing.wait()

    def send(self, op: str, data: bytes = b"", **fields: Any) -> None:
        """A message that has no reply."""
        try:
            message = encode({"op": op, **fields}, data)
        except ValueError as error:
            raise ToolError(f"This cannot be sent to the box: {error}. Do it in smaller parts.") from None
        self._unread = 0 if self._flowing.is_set() else self._unread + 1
        if self._unread > MOST_UNREAD:
            self.close("The box was stopped, because its worker no longer reads what it is sent.")
        if not self._transport.is_closing():
            self._transport.write(message)

    def begin(
        self, op: str, shape: type[Shape], data: bytes = b"", **fields: Any
    ) -> tuple[int, asyncio.Future[tuple[Shape, bytes]]]:
        """Send a request. The future fails with `ToolError` if the worker refuses, or with `BoxLost`."""
        number, reply = next(self._ids), asyncio.get_running_loop().create_future()
        self.send(op, data, id=number, **fields)
        if self.closed.done():
            raise BoxLost(self.closed.result())
        self._pending[number] = (shape, reply)
        if op not in _OPEN_ENDED:
            self._expect(number, REPLY_SECONDS)
        return number, reply

    def close(self, reason: str) -> None:
        """The worker sees the end of its input and exits, which removes the container."""
        if self.closed.done():
            return
        self.closed.set_result(reason)
        self._transport.abort()
        self._flowing.set()
        self._decoder = Decoder()  # Frees half a message.
        for _, reply in self._pending.values():
            if not reply.done():
                reply.set_exception(BoxLost(reason))
                reply.exception()  # Its caller may be gone.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def pause_writing(self) -> None:
        self._flowing.clear()

    def resume_writing(self) -> None:
        self._flowing.set()

    def connection_lost(self, exc: Exception | None) -> None:
        last_words = self._stderr.decode(errors="replace").strip().rpartition("\n")[2]
        self.close(f"The box ended unexpectedly{f' ({last_words})' if last_words else ''}.")

    def data_received(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest and not self.closed.done():
            size = self._left or _DOCKER_HEADER.size - len(self._header)
            chunk, rest = bytes(rest[:size]), rest[size:]
            if self._left:
                self._left -= len(chunk)
                self._take(chunk)
            elif len(chunk) < size:
                self._header += chunk
            else:
                self._stream, self._left = _DOCKER_HEADER.unpack(self._header + chunk)
                self._header = b""

    def _expect(self, number: int, seconds: int) -> None:
        """Counted second by second, so that the time in which the controller is suspended is not."""
        if number not in self._pending or self.closed.done():
            return
        if seconds:
            asyncio.get_running_loop().call_later(1, self._expect, number, seconds - 1)
        else:
            self.close(f"The box was stopped, because its worker gave no answer in {REPLY_SECONDS} s.")

    def _take(self, chunk: bytes) -> None:
        if self._stream == _STDERR:
            self._stderr = (self._stderr + chunk)[-1000:]
        else:
            self.decode(chunk)

    def decode(self, chunk: bytes) -> None:
        try:
            for fields, payload in self._decoder.feed(chunk):
                if not self.closed.done():
                    self._dispatch(fields, payload)
        except (ValueError, KeyError, TypeError):
            self.close(NONSENSE)

    def _dispatch(self, fields: Fields, data: bytes) -> None:
        if "event" in fields:
            shape, handler = self._handlers[fields["event"]]
            return handler(convert(fields, shape), data)
        shape, reply = self._pending[fields["id"]]
        value: object = convert(fields, _Failure if "error" in fields else shape)
        del self._pending[fields["id"]]
        if reply.done():
            return None
        if not isinstance(value, _Failure):
            reply.set_result((value, data))
        elif value.error == "read_only":
            reply.set_exception(ToolError("That path is read-only in the box. Do not try to work around it."))
        else:
            reply.set_exception((NoSuchPath if value.error == "missing" else ToolError)(value.message[:20_000]))


class _Direct(asyncio.Protocol):
    """The channel's messages without the engine's frames around them."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def data_received(self, data: bytes) -> None:
        self._channel.decode(data)

    def pause_writing(self) -> None:
        self._channel.pause_writing()

    def resume_writing(self) -> None:
        self._channel.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        asyncio.get_running_loop().call_later(_LAST_WORDS_SECONDS, self._channel.connection_lost, exc)


def _abort(transport: asyncio.Transport, _: object) -> None:
    transport.abort()
