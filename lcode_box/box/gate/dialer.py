"""The way of one connection: judge the name, resolve it once, judge the addresses, connect to one, and record it."""

import asyncio
import os
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import h11

from lcode_box.box.gate import addresses
from lcode_box.box.gate.peer import Peer
from lcode_box.box.gate.upstream import Unreachable, Upstream, upstream_for
from lcode_box.errors import LcodeBoxError
from lcode_box.guest.ports import PORTION
from lcode_box.policy.judge import Policy
from lcode_box.policy.modes import Mode
from lcode_box.policy.network import format_endpoint
from lcode_box.policy.rules import Action
from lcode_box.store.audit import Audit

_CONNECT_SECONDS = 30
_BEFORE_THE_NEXT_SECONDS = 3
_LOOKUP_BEHIND_PROXY_SECONDS = 2


class Refused(LcodeBoxError):
    """A rule or the user said no to a connection."""


class Remote:
    """A `Pipe` to a server."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader = reader
        self.writer = writer
        self.upstream: Upstream | None = None
        """Set when the other end is the host's proxy, which expects a whole URL and its own headers."""
        self.sent = self.received = 0
        self.unread = b""
        if writer.can_write_eof():
            writer.transport.set_write_buffer_limits(0)  # So that closing never has to wait, and loses nothing.

    async def read(self, most: int = PORTION) -> bytes:
        data, self.unread = self.unread or await self.reader.read(most), b""
        self.received += len(data)
        return data

    async def write(self, data: bytes) -> None:
        self.writer.write(data)
        self.sent += len(data)
        await self.writer.drain()

    def write_eof(self) -> None:
        if self.writer.can_write_eof():
            self.writer.write_eof()


class Dialer:
    def __init__(
        self,
        policy: Policy,
        judge: Callable[[str], Awaitable[str | None]],
        audit: Audit,
        resolve: Callable[[str], Awaitable[list[str]]] = addresses.resolve,
    ) -> None:
        self._policy = policy
        self._judge = judge
        self._audit = audit
        self._resolve = resolve

    @asynccontextmanager
    async def connect(self, host: str, port: int, tunnel: bool = True) -> AsyncIterator[Remote]:
        """For a host as `parse_endpoint` gives it. Raises `Refused` or `Unreachable`.

        Without `tunnel`, the caller sends one plain HTTP request, and heeds `Remote.upstream`.
        """
        entry = self._audit.begin("network", **_blank(host, port))
        record, remote = entry.record, None
        try:
            await self._permit(host, port, record)
            upstream = upstream_for(host, port, "https" if tunnel else "http")
            remote = await (self._via(upstream, host, port, record) if upstream else self._direct(host, port, record))
            self._audit.write(record)
            if upstream and tunnel:
                await _open_tunnel(remote, upstream, format_endpoint(host, port))
            else:
                remote.upstream = upstream
            yield remote
        except asyncio.CancelledError:
            record["error"] = None if remote else "The client left before there was a connection."
            raise
        except Exception as error:
            record["error"] = _cause(error)
            if isinstance(error, Refused):
                record["decision"] = "deny"
            raise
        finally:
            if remote:
                remote.writer.transport.abort()
                record |= {"bytes_sent": remote.sent, "bytes_received": remote.received}
            entry.finish()

    def record_junk(self, problem: str) -> None:
        """For a request that names no host that could be judged."""
        self._audit.record("network", **_blank(None, None) | {"error": problem, "finished": True})

    async def _permit(self, host: str, port: int, record: dict[str, Any]) -> None:
        """Before any lookup, since a name can carry data to whoever answers for it."""
        endpoint = format_endpoint(host, port)
        refusal = await self._judge(endpoint)
        rule = self._policy.judge(Action("web", endpoint), Mode.ASK, self._policy.root).rule
        record["rule"] = rule and str(rule)
        if refusal:
            raise Refused(refusal)
        record["decision"] = "allow"

    async def _direct(self, host: str, port: int, record: dict[str, Any]) -> Remote:
        try:
            found = await self._addresses(host, _CONNECT_SECONDS)
        except OSError as error:
            raise Unreachable(f"The name cannot be resolved: {_cause(error)}.") from None
        passed = [address for address in found if not self._policy.judge_address(host, port, address)]
        if not passed:
            self._check(host, port, found, record)
        cause = "it has no address"
        for address in passed:
            record["address"] = address
            try:
                return await _open(
                    address, port, _CONNECT_SECONDS if address == passed[-1] else _BEFORE_THE_NEXT_SECONDS
                )
            except OSError as error:
                cause = _cause(error)
        raise Unreachable(f"It is allowed, but cannot be reached: {cause}.")

    async def _via(self, upstream: Upstream, host: str, port: int, record: dict[str, Any]) -> Remote:
        """The proxy resolves the name again and picks an address, so each that is known here must pass."""
        record["proxy"] = str(upstream)
        try:
            found = await self._addresses(host, _LOOKUP_BEHIND_PROXY_SECONDS)
        except OSError:  # Behind a proxy, outside names often do not resolve.
            found = ["a place in the proxy's network"] if addresses.looks_local(host) else []
        self._check(host, port, found, record)
        try:
            return await _open(upstream.host, upstream.port, _CONNECT_SECONDS, upstream.tls)
        except OSError as error:
            cause = (
                "its certificate is not trusted" if isinstance(error, ssl.SSLCertVerificationError) else _cause(error)
            )
            raise Unreachable(f"The host's proxy cannot be reached: {cause}.") from None

    async def _addresses(self, host: str, seconds: float) -> list[str]:
        return [host] if addresses.literal(host) else await asyncio.wait_for(self._resolve(host), seconds)

    def _check(self, host: str, port: int, found: list[str], record: dict[str, Any]) -> None:
        for address in found:
            if verdict := self._policy.judge_address(host, port, address):
                record["address"] = address if addresses.literal(address) else None
                raise Refused(f"Denied: {verdict.reason}")


def _blank(host: str | None, port: int | None) -> dict[str, Any]:
    unknown = dict.fromkeys(("address", "proxy", "rule", "error"))
    return {"host": host, "port": port, "decision": "deny", **unknown, "bytes_sent": 0, "bytes_received": 0}


async def _open(address: str, port: int, seconds: float, tls: ssl.SSLContext | None = None) -> Remote:
    async with asyncio.timeout(seconds):
        return Remote(*await asyncio.open_connection(address, port, ssl=tls, limit=PORTION))


async def _open_tunnel(remote: Remote, upstream: Upstream, endpoint: str) -> None:
    proxy = Peer(remote, h11.CLIENT)
    request = h11.Request(method="CONNECT", target=endpoint, headers=[(b"Host", endpoint.encode()), *upstream.headers])
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            await proxy.send(request, h11.EndOfMessage())
            response = await proxy.response()
    except (OSError, h11.ProtocolError) as error:
        raise Unreachable(f"The host's proxy opened no tunnel: {_cause(error)}.") from None
    upstream.check(response, tunnel=True)
    remote.unread = proxy.http.trailing_data[0]
    remote.sent = remote.received = 0


def _cause(error: Exception) -> str:
    if isinstance(error, h11.ProtocolError):  # Its text quotes what was sent.
        return "the reply was cut short, or is not HTTP"
    if isinstance(error, socket.gaierror | ssl.SSLError):
        return error.strerror or str(error)
    if isinstance(error, OSError):
        return os.strerror(error.errno) if error.errno else str(error) or "no answer in time"
    return str(error)
