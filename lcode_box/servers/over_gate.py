"""The HTTP transport. The host speaks it, so its headers never enter a box, and each request passes the gate."""

import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache
from typing import Any

import h11
import httpx2
from mcp.client.streamable_http import streamable_http_client

from lcode_box.box.certificates import host_bundle
from lcode_box.box.gate.dialer import Dialer
from lcode_box.box.gate.peer import Peer
from lcode_box.errors import ToolError
from lcode_box.policy.network import parse_endpoint

_LARGEST_REPLY = 64 << 20


@asynccontextmanager
async def http_over_gate(dialer: Dialer, url: str, headers: Mapping[str, str]) -> AsyncIterator[Any]:
    plain = {"Accept-Encoding": "identity", **headers}
    async with (
        httpx2.AsyncClient(transport=_Transport(dialer), headers=plain, timeout=None, trust_env=False) as client,
        streamable_http_client(
            url, http_client=client, terminate_on_close=False, max_sse_event_size=_LARGEST_REPLY
        ) as streams,
    ):
        yield streams


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context(cadata=host_bundle().decode() or None)


class _Transport(httpx2.AsyncBaseTransport):
    def __init__(self, dialer: Dialer) -> None:
        self._dialer = dialer

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        secure = request.url.scheme == "https"
        host, port = parse_endpoint(request.url.netloc.decode(), 443 if secure else 80)
        async with AsyncExitStack() as stack:
            remote = await stack.enter_async_context(self._dialer.connect(host, port))
            if secure:
                await remote.writer.start_tls(_tls(), server_hostname=host)
            peer = Peer(remote, h11.CLIENT)
            try:
                head = h11.Request(method=request.method, target=request.url.raw_path, headers=request.headers.raw)
            except h11.LocalProtocolError:  # Its message quotes the value.
                raise ToolError("one of its headers holds a character that HTTP forbids") from None
            await peer.send(head, h11.Data(await request.aread()), h11.EndOfMessage())
            reply = await peer.response()
            if reply.status_code in (401, 403):
                raise ToolError(f"it refused with HTTP {reply.status_code}. Check its `headers`")
            return httpx2.Response(reply.status_code, headers=list(reply.headers), stream=_Body(peer, stack.pop_all()))


class _Body(httpx2.AsyncByteStream):
    def __init__(self, peer: Peer, connection: AsyncExitStack) -> None:
        self._peer = peer
        self._connection = connection

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for piece in self._peer.body():
            if (size := size + len(piece)) > _LARGEST_REPLY:
                raise httpx2.SSEError("its reply is too large")  # In an event stream, the SDK swallows any other.
            yield bytes(piece)

    async def aclose(self) -> None:
        await self._connection.aclose()
