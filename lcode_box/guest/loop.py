"""The worker's event loop. One thread, so it keeps answering when a fork bomb has used every process slot."""

from __future__ import annotations

import os
import select
import time

from lcode_box.guest.frames import encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Loop:
    def __init__(self) -> None:
        self.output = 1
        self._poll = select.epoll()
        self._watched: dict[int, dict[int, Callable[[], None]]] = {}
        self._timers: list[tuple[float, Callable[[], None]]] = []

    def on_readable(self, fd: int, callback: Callable[[], None] | None) -> None:
        """Set the callback, or with `None` drop it. Callbacks may be called when nothing is ready."""
        self._watch(fd, select.EPOLLIN, callback)

    def on_writable(self, fd: int, callback: Callable[[], None] | None) -> None:
        self._watch(fd, select.EPOLLOUT, callback)

    def close(self, fd: int) -> None:
        if self._watched.pop(fd, None):
            self._poll.unregister(fd)
        os.close(fd)

    def later(self, seconds: float, callback: Callable[[], None]) -> None:
        self._timers.append((time.monotonic() + seconds, callback))
        self._timers.sort(key=lambda timer: timer[0])

    def send(self, fields: dict[str, Any], data: bytes = b"") -> None:
        """Blocks while the host is behind, which holds back whatever produces the data."""
        rest = memoryview(encode(fields, data))
        try:
            while rest:
                rest = rest[os.write(self.output, rest) :]
        except ConnectionError:
            raise EOFError from None

    def turn(self) -> None:
        wait = max(0, self._timers[0][0] - time.monotonic()) if self._timers else -1
        for fd, happened in self._poll.poll(wait):
            for event in (select.EPOLLIN, select.EPOLLOUT):
                callback = self._watched.get(fd, {}).get(event)
                if callback and happened & (event | select.EPOLLHUP | select.EPOLLERR):
                    callback()
        while self._timers and self._timers[0][0] <= time.monotonic():
            self._timers.pop(0)[1]()

    def _watch(self, fd: int, event: int, callback: Callable[[], None] | None) -> None:
        callbacks = self._watched.pop(fd, {})
        if callbacks:
            self._poll.unregister(fd)
        callbacks.pop(event, None)
        if callback:
            callbacks[event] = callback
        if callbacks:
            self._watched[fd] = callbacks
            self._poll.register(fd, sum(callbacks))
