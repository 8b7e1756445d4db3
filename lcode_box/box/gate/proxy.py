"""The HTTP proxy that the box sees. A connection carries one tunnel or one request, so one verdict covers it."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus

import h11
from msgspec import Struct

from lcode_box.box.gate.dialer import Dialer, Refused, Remote
from lcode_box.box.gate.peer import Headers, Peer
from lcode_box.box.gate.streams import Pipe, splice
from lcode_box.errors import LcodeBoxError
from lcode_box.policy.network import format_endpoint, parse_endpoint

HEAD_SECONDS: float = 30
_LINGER_SECONDS = 2
_URL = re.compile(r"(?i:http)://(?P<endpoint>[^/?#]*)/?(?P<path>[^#]*)(#.*)?")
_HOP_BY_HOP = {b"connection", b"keep-alive", b"te", b"trailer", b"upgrade", b"host"}
_FRAMING = {b"content-length", b"transfer-encoding"}
_CLOSE = (b"Connection", b"close")


class _Wanted(Struct, frozen=True):
    request: h11.Request
    host: str
    port: int
    path: str | None
    """None for a tunnel."""


async def serve(stream: Pipe, dialer: Dialer, tell: Callable[[str, int, LcodeBoxError], None]) -> bool:
    """Whether the client got a whole answer. `tell` gets the host and port of a connection that was not made."""
    client = Peer(stream, h11.SERVER)
    try:
        async with asyncio.timeout(HEAD_SECONDS):
            wanted = await _read_head(client)
    except (h11.RemoteProtocolError, ValueError, TimeoutError) as error:
        status, problem = _fault(error)
        dialer.record_junk(problem)
        return await _decline(client, status, problem)
    if wanted is None:
        return True
    try:
        async with dialer.connect(wanted.host, wanted.port, tunnel=wanted.path is None) as remote:
            await (_tunnel(client, remote) if wanted.path is None else _exchange(client, remote, wanted))
    except LcodeBoxError as error:
        tell(wanted.host, wanted.port, error)
        return await _decline(client, 403 if isinstance(error, Refused) else 502, str(error))
    except (OSError, h11.ProtocolError):
        return await _decline(client, 502, "The server closed the connection, or its reply is not HTTP.")
    return wanted.path is None or await _linger(stream)


async def _read_head(client: Peer) -> _Wanted | None:
    request = await client.receive()
    if not isinstance(request, h11.Request):
        return None
    target = request.target.decode("ascii")
    if request.method == b"CONNECT":
        if not re.search(r":[0-9]+\Z", target) or not isinstance(await client.receive(), h11.EndOfMessage):
            raise ValueError("CONNECT takes HOST:PORT, and no body")
        return _Wanted(request, *parse_endpoint(target, 443), None)
    if not (url := _URL.fullmatch(target)) or "@" in url["endpoint"]:
        raise ValueError("a proxy takes a whole http:// URL with no user in it, or CONNECT for anything else")
    if request.method.upper() in (b"TRACE", b"TRACK"):  # The host's proxy would echo its credentials.
        raise ValueError("TRACE is not passed on")
    if _FRAMING.issubset(name for name, _ in request.headers):
        raise ValueError("it has both Content-Length and Transfer-Encoding")
    return _Wanted(request, *parse_endpoint(url["endpoint"], 80), "/" + url["path"])


def _fault(error: Exception) -> tuple[int, str]:
    if isinstance(error, TimeoutError):
        return 408, f"No whole request came in {HEAD_SECONDS} s."
    if isinstance(error, h11.RemoteProtocolError):  # Its text would put the client's headers in the audit.
        return error.error_status_hint, "The request is not valid HTTP/1, or its head is too large."
    return 400, f"The request is invalid: {str(error)[:200]}."


async def _tunnel(client: Peer, remote: Remote) -> None:
    await client.send(h11.Response(status_code=200, reason="Connection established", headers=[]))
    await remote.write(client.http.trailing_data[0])
    await splice(client.pipe, remote)


async def _exchange(client: Peer, remote: Remote, wanted: _Wanted) -> None:
    server, upstream = Peer(remote, h11.CLIENT), remote.upstream
    endpoint = format_endpoint(wanted.host, None if wanted.port == 80 else wanted.port)
    target = f"{f'http://{endpoint}' if upstream else ''}{wanted.path}"
    headers = [(b"Host", endpoint.encode()), *_end_to_end(wanted.request), *(upstream.headers if upstream else ())]
    await server.send(h11.Request(method=wanted.request.method, target=target, headers=[*headers, _CLOSE]))

    async def upload() -> None:
        with suppress(OSError):  # A server may answer and close without reading it all.
            try:
                await client.pass_body(server)
            except h11.ProtocolError:
                remote.write_eof()

    uploading = asyncio.create_task(upload())
    try:
        while not isinstance(response := await server.receive(), h11.Response):
            if client.http.they_are_waiting_for_100_continue:
                await client.send(h11.InformationalResponse(status_code=100, reason="Continue", headers=[]))
        if upstream:
            upstream.check(response, tunnel=False)
        headers = [*_end_to_end(response), _CLOSE]
        await client.send(h11.Response(status_code=response.status_code, reason=response.reason, headers=headers))
        await server.pass_body(client)
    finally:
        uploading.cancel()
        await asyncio.wait([uploading])


def _end_to_end(message: h11.Request | h11.Response) -> Headers:
    named = {
        word.strip().lower() for name, value in message.headers if name == b"connection" for word in value.split(b",")
    }
    dropped = (_HOP_BY_HOP | named) - _FRAMING
    return [
        (name, value)
        for name, value in message.headers.raw_items()
        if name.lower() not in dropped and not name.lower().startswith(b"proxy-")
    ]


async def _decline(client: Peer, status: int, reason: str) -> bool:
    if client.http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
        return False
    body = f"lcode-box: {reason}\n".encode(errors="replace")
    headers = [(b"Content-Type", b"text/plain; charset=utf-8"), (b"Content-Length", b"%d" % len(body)), _CLOSE]
    await client.send(h11.Response(status_code=status, reason=HTTPStatus(status).phrase, headers=headers))
    with suppress(h11.LocalProtocolError):  # The answer to HEAD has no body.
        await client.send(h11.Data(body))
    return await _linger(client.pipe)


async def _linger(stream: Pipe) -> bool:
    """Closing on a client that is still sending would reset the connection, and the answer might be lost."""
    stream.write_eof()
    with suppress(TimeoutError):
        async with asyncio.timeout(_LINGER_SECONDS):
            while await stream.read():
                pass
    return True
