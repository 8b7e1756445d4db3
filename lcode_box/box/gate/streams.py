"""The host's end of the connections that the worker relays. `guest.relay` describes the messages."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Literal, Protocol

from msgspec import Struct

from lcode_box.box.channel import Channel, Done
from lcode_box.errors import LcodeBoxError
from lcode_box.guest.ports import MAX_STREAMS, PORTION, WINDOW

_GRACE_SECONDS = 0.25


class Pipe(Protocol):
    """One end of a connection. Writing waits while the other end is behind."""

    async def read(self, most: int = PORTION) -> bytes:
        """Empty at the end."""

    async def write(self, data: bytes) -> None: ...

    def write_eof(self) -> None: ...


class _Message(Struct, frozen=True):
    stream: int
    act: Literal["open", "data", "credit", "eof", "gone"]
    size: int = 0
    door: int = 0


class Stream:
    """A `Pipe` to a socket in the box, for one reader and one writer at a time."""

    def __init__(self, channel: Channel, number: int) -> None:
        self._channel = channel
        self._tell: Callable[..., None] = partial(channel.send, "relay", stream=number)
        self._unread = bytearray()
        self._heard_all = False
        self._owed = 0
        self._room = WINDOW
        self._readable = asyncio.Event()
        self._writable = asyncio.Event()

    async def read(self, most: int = PORTION) -> bytes:
        while not (self._unread or self._heard_all):
            self._readable.clear()
            await self._readable.wait()
        data = bytes(memoryview(self._unread)[:most])
        del self._unread[:most]
        self._owed += len(data)
        if self._owed >= PORTION:
            self._tell(act="credit", size=self._owed)
            self._owed = 0
        return data

    async def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            while not self._room:
                self._writable.clear()
                await self._writable.wait()
            await self._channel.room()  # Credit is only the worker's word that it has read.
            size = min(self._room, PORTION)
            part, rest = rest[:size], rest[size:]
            self._room -= len(part)
            self._tell(part, act="data")

    def write_eof(self) -> None:
        self._tell(act="eof")

    def hear(self, message: _Message, data: bytes) -> None:
        if message.act == "credit":
            if not 0 < message.size <= WINDOW - self._room:
                raise ValueError("credit for more than was sent")
            self._room += message.size
            self._writable.set()
        else:
            if self._heard_all or self._owed + len(self._unread) + len(data) > WINDOW:
                raise ValueError("data beyond the end or the window")
            self._unread += data
            self._heard_all = message.act == "eof"
            self._readable.set()


Door = Callable[[Stream], Awaitable[bool]]
"""Serves the connections to one of the worker's ports. False resets the connection."""


class Streams:
    """Those of one channel, each served by a task."""

    def __init__(self, channel: Channel, doors: Sequence[Door]) -> None:
        self._channel = channel
        self._doors = doors
        self._open: dict[int, tuple[Stream, asyncio.Future[bool]]] = {}
        self._doomed: dict[int, asyncio.TimerHandle] = {}
        self._closing = False
        self._dialled = 0
        channel.on("relay", _Message, self._hear)
        channel.closed.add_done_callback(lambda _: self.close())

    def close(self) -> list[asyncio.Future[bool]]:
        """End every connection. Returns the tasks that have yet to finish."""
        self._closing = True
        for number in self._open:
            self._doom(number)
        return [task for _, task in self._open.values()]

    async def dial(self, port: int, door: Door) -> None:
        """Connect to a server on the box's loopback, and have `door` serve that connection."""

        async def connected(stream: Stream) -> bool:
            with suppress(OSError, LcodeBoxError):
                await self._channel.begin("dial", Done, stream=number, port=port)[1]
                return await door(stream)
            return False

        self._dialled = number = self._dialled - 1
        if not self._closing and len(self._open) < MAX_STREAMS:
            await asyncio.wait([self._serve(number, connected)])

    def _serve(self, number: int, door: Door) -> asyncio.Future[bool]:
        stream = Stream(self._channel, number)
        task = asyncio.ensure_future(door(stream))
        task.add_done_callback(partial(self._end, number))
        self._open[number] = stream, task
        return task

    def _hear(self, message: _Message, data: bytes) -> None:
        number = message.stream
        if message.act == "open":
            full = sum(each > 0 for each in self._open) >= MAX_STREAMS
            if number <= 0 or number in self._open or full or not 0 <= message.door < len(self._doors):
                raise ValueError("a stream that cannot be")
            if not self._closing:
                self._serve(number, self._doors[message.door])
        elif number not in self._open:
            pass  # It crossed the host's last word.
        elif message.act == "gone":
            self._doom(number)
        else:
            self._open[number][0].hear(message, data)

    def _doom(self, number: int) -> None:
        """Not at once, since what the client sent last may still be on its way."""
        if number not in self._doomed:
            self._doomed[number] = asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._open[number][1].cancel)

    def _end(self, number: int, task: asyncio.Future[bool]) -> None:
        del self._open[number]
        if timer := self._doomed.pop(number, None):
            timer.cancel()
        whole = False
        try:
            with suppress(LcodeBoxError):  # The audit cannot be written, which the next call reports.
                whole = not task.cancelled() and task.result()
        finally:
            self._channel.send("relay", stream=number, act="close" if whole else "abort")


async def splice(one: Pipe, other: Pipe) -> None:
    """Copy both ways, until both have ended or one fails."""

    async def pour(source: Pipe, sink: Pipe) -> None:
        while data := await source.read():
            try:
                await sink.write(data)
            except OSError:  # Whether that is a failure shows in reading from it.
                return
        with suppress(OSError):
            sink.write_eof()

    try:
        async with asyncio.TaskGroup() as group:
            group.create_task(pour(one, other))
            group.create_task(pour(other, one))
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
