"""Connections carry any amount both ways, in bounded memory, and end when they should."""

import asyncio
import hashlib
import random
import struct

import pytest

from lcode_box.box.channel import Channel
from lcode_box.box.gate.streams import Streams
from lcode_box.guest.frames import encode
from lcode_box.guest.ports import MAX_STREAMS, WINDOW
from tests.network.servers import echo, serving
from tests.product import eventually
from tests.scripted import call

CLIENT = f"""
import hashlib, os, socket, sys, threading

def connect():
    return socket.create_connection(("127.0.0.1", int(sys.argv[1])))

def reply(connection, data):
    def send():
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
    threading.Thread(target=send).start()
    with connection, connection.makefile("rb") as replies:
        return replies.read()

# Nobody reads this one, so its writer must come to a stop, and it alone.
stuck, taken = connect(), 0
stuck.settimeout(0.5)
try:
    while taken < 200 << 20:
        taken += stuck.send(bytes(1 << 20))
except TimeoutError:
    print("held back")
data = os.urandom(30 << 20)
print(reply(connect(), data) == data + b"bye")
stuck.settimeout(None)
print(reply(stuck, b"") == bytes(taken) + b"bye")
print({{reply(each, b"x") for each in [connect() for _ in range({MAX_STREAMS + 20})]}})
"""


def test_a_stuck_connection_holds_up_no_other_and_those_beyond_the_cap_wait(project):
    project.write("client.py", CLIENT)
    with serving(echo) as server:
        done = project.exec(f"python3 client.py {server.port}", "--allow", f"web:{server.endpoint}")
    assert (done.stdout.splitlines(), done.stderr) == (["held back", "True", "True", "{b'xbye'}"], "")


def test_a_large_file_goes_down_and_up_whole_as_plain_http_and_in_a_tunnel(project, site):
    data = random.Random(1).randbytes(20 << 20)
    (site.folder / "large").write_bytes(data)
    url = f"--noproxy '' http://{site.endpoint}/large"
    both_ways = f"for how in -s -sp; do curl $how -o ~/large {url}; curl $how -T ~/large {url}; echo; done"
    done = project.exec(both_ways, "--allow", f"web:{site.endpoint}")
    assert done.stdout.split() == [hashlib.sha256(data).hexdigest()] * 2
    megabytes = [(each["bytes_sent"] >> 20, each["bytes_received"] >> 20) for each in project.audit("network")]
    assert megabytes == [(0, 20), (20, 0)] * 2


def test_a_replaced_box_has_a_gate_and_no_connection_outlives_its_command(project, secure_site, trusted):
    def never_ends(connection, _, server):
        connection.sendall(b"open\n")
        server.seen.append(connection.dup())

    def add_a_secret(_):
        project.write(".env", "hidden")
        return fetch

    project.env |= trusted | {"PYTHONDEVMODE": "1"}
    fetch = call("bash", command=f"curl -sS https://{secure_site.endpoint}/hello")
    with serving(never_ends) as server:
        server.shutdown_request = lambda _: None
        hang = call("bash", command=f"head -1 </dev/tcp/127.0.0.1/{server.port}")

        def once_it_is_closed(_):
            eventually(lambda: project.audit("network")[-1]["finished"])
            return hang

        flags = ["--yolo", "--allow", f"web:{secure_site.endpoint}", "--allow", f"web:{server.endpoint}"]
        done = project.run(fetch, add_a_secret, hang, once_it_is_closed, flags=flags)
        for connection in server.seen:
            connection.close()
    assert done.results == ["hello", "hello", "open", "open"]
    assert not any(word in done.stderr for word in ("Warning", "Exception", "destroyed"))
    records = project.audit()
    assert len([each for each in records if each.get("event") == "box"]) == 2
    assert [each["finished"] for each in records if each["kind"] == "network"] == [True] * 4


def message(act, data=b"", stream=1, **fields):
    return encode({"event": "relay", "stream": stream, "act": act, **fields}, data)


@pytest.mark.parametrize(
    ("sound", "too_much"),
    [
        (message("data", bytes(WINDOW)), message("data", b"x")),
        (message("eof"), message("data", b"x")),
        (message("credit", size=5), message("credit", size=1)),
        (message("credit", size=1), message("credit", size=-1)),
        (message("open", stream=2), message("open", stream=2)),
        (message("data", stream=9), message("open", stream=2, door=-1)),
        (b"".join(message("open", stream=n + 1) for n in range(1, MAX_STREAMS)), message("open", stream=0)),
    ],
    ids=["window", "end", "credit", "debit", "twice", "door", "cap"],
)
def test_a_worker_that_oversteps_loses_its_box(sound, too_much):
    class Wire:
        write = abort = is_closing = lambda *_: None

    async def door(stream):
        await stream.write(b"hello")
        await asyncio.Future()

    async def closed_after_each():
        channel = Channel()
        channel.connection_made(Wire())
        Streams(channel, [door])
        closed = []
        for payload in message("open"), sound, too_much:
            channel.data_received(struct.pack(">BxxxI", 1, len(payload)) + payload)
            await asyncio.sleep(0)
            closed.append(channel.closed.done())
        return closed

    assert asyncio.run(closed_after_each()) == [False, False, True]
