"""What becomes of the connections to a model's server, by either transport."""

import asyncio
import itertools
from contextlib import aclosing

import pytest

from lcode_box.errors import ModelError
from lcode_box.models.address import parse_host
from lcode_box.models.failures import Transient, Unreachable
from lcode_box.models.server import Server

pytestmark = pytest.mark.usefixtures("either_transport")


def response(body, status=200):
    return b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%b" % (status, len(body), body)


def talk(serve, act, host="127.0.0.1"):
    """`serve` gets each connection's number and streams, once for each request's head."""

    async def accept(reader, writer):
        number = next(numbers)
        tasks.append(asyncio.current_task())
        try:
            while not writer.is_closing():
                await reader.readuntil(b"\r\n\r\n")
                await serve(number, reader, writer)
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        finally:
            writer.close()

    async def main():
        async with asyncio.timeout(30), await asyncio.start_server(accept, "127.0.0.1", 0) as listener:
            try:
                async with aclosing(Server(parse_host(f"{host}:{listener.sockets[0].getsockname()[1]}"))) as server:
                    return await act(server)
            finally:
                await asyncio.gather(*tasks)  # Each ends only when its connection has.

    numbers, tasks = itertools.count(), []
    return asyncio.run(main())


async def numbered(number, _, writer):
    writer.write(response(b'{"connection": %d}' % number))


async def three_in_turn(server):
    seen = []
    for _ in range(3):
        seen.append((await server.ask("/"))["connection"])
        await asyncio.sleep(0.02)
    return seen


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_one_connection_serves_requests_in_turn(host):
    assert talk(numbered, three_in_turn, host) == [0, 0, 0]


def test_requests_at_once_have_a_connection_each():
    answers = talk(numbered, lambda server: asyncio.gather(*(server.ask("/") for _ in range(3))))
    assert sorted(each["connection"] for each in answers) == [0, 1, 2]


@pytest.mark.parametrize("last_words", [b"", response(b"{}", 408)])
def test_a_connection_that_the_server_has_ended_is_not_used_again(last_words):
    async def serve(number, reader, writer):
        await numbered(number, reader, writer)
        await asyncio.sleep(0.005)
        writer.write(last_words)
        writer.close()

    assert talk(serve, three_in_turn) == [0, 1, 2]


@pytest.mark.parametrize(
    "wire",
    [
        b"HTTP/1.1 103 Early Hints\r\n\r\n" + response(b'{"a": 1}'),
        b'HTTP/1.0 200 OK\r\n\r\n{"a": 1}',
        b'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\n{"a"\r\n4\r\n: 1}\r\n0\r\nX: y\r\n\r\n',
    ],
)
def test_each_way_to_frame_an_answer_is_read(wire):
    async def serve(_, __, writer):
        writer.write(wire)
        writer.close()

    assert talk(serve, lambda server: server.ask("/")) == {"a": 1}


@pytest.mark.parametrize("wire", [b"", b"SSH-2.0-x\r\n\r\n", response(b'{"a": 1}')[:-2]])
def test_what_is_no_whole_answer_is_a_broken_connection(wire):
    async def serve(_, __, writer):
        writer.write(wire)
        writer.close()

    with pytest.raises(Transient, match="broke") as raised:
        talk(serve, lambda server: server.ask("/"))
    assert "role=" not in str(raised.value)


@pytest.mark.parametrize("either_transport", ["on this machine"], indirect=True)
def test_a_name_that_cannot_be_looked_up_is_explained():
    with pytest.raises(Unreachable):
        talk(numbered, three_in_turn, "a..localhost")


@pytest.mark.parametrize("either_transport", ["on this machine"], indirect=True)  # httpx loses the refusal.
def test_a_refusal_in_the_middle_of_an_upload_is_passed_on():
    async def serve(_, __, writer):
        writer.write(response(b'{"error": "no space left on device"}', 500) if heads else response(b"", 404))
        if heads:
            writer.close()
        heads.append(True)

    async def endless():
        while True:
            await asyncio.sleep(0)
            yield bytes(1 << 20)

    heads = []
    with pytest.raises(ModelError, match="no space left"):
        talk(serve, lambda server: server.store("sha256:0", endless()))


def test_giving_up_on_a_reply_hangs_up_so_that_the_model_stops():
    async def serve(_, reader, writer):
        writer.write(b'HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"a": 1}\n')
        heard.put_nowait(await reader.read())

    async def act(server):
        reading = asyncio.create_task(server.stream("/", b"{}", lambda _: reading.cancel()))
        return await heard.get()

    heard = asyncio.Queue()
    assert talk(serve, act) == b"{}"


def test_the_request_names_the_host_the_path_and_the_login():
    async def main():
        async def accept(reader, writer):
            heads.append(await reader.readuntil(b"\r\n\r\n"))
            writer.write(response(b"{}"))
            writer.close()

        async with await asyncio.start_server(accept, "127.0.0.1", 0) as listener:
            place = f"127.0.0.1:{listener.sockets[0].getsockname()[1]}"
            async with aclosing(Server(parse_host(f'http://ada:%C3%A9@{place}/a%20b/c:d"e'))) as server:
                await server.ask("/api/tags")
        return place

    heads = []
    place = asyncio.run(main())
    first, *headers = heads[0].decode().split("\r\n")
    assert first == "GET /a%20b/c:d%22e/api/tags HTTP/1.1"
    assert {f"Host: {place}", "Authorization: Basic YWRhOsOp"} <= set(headers)
