"""What `Server` needs of HTTP, whether the server is on this machine or on another."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from msgspec import Struct


class NotConnected(Exception):
    """Its text is the cause, if one is known."""


class Broken(Exception):
    """The connection ended early, or did not carry HTTP."""


class Request(Struct, frozen=True):
    method: str
    path: str
    """Below the server's URL."""
    body: bytes | AsyncIterator[bytes] | None
    connect_seconds: float
    silence_seconds: float
    """A longer wait for the server raises `TimeoutError`."""


class Response(Struct, frozen=True):
    status: int
    body: AsyncIterator[bytes]


class Connection(Protocol):
    def send(self, request: Request) -> AbstractAsyncContextManager[Response]:
        """Leaving before the end of the body hangs up, which tells the server to stop generating."""

    async def aclose(self) -> None: ...
