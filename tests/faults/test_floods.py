"""A worker that floods, lies or falls silent costs one box, and the controller's memory stays bounded."""

import asyncio
import functools
import socket
import sys
import threading

import pytest

from lcode_box.box import channel, runs
from lcode_box.box.channel import MOST_UNREAD, Done
from lcode_box.box.gate import addresses
from lcode_box.box.runs import MOST_HELD, MOST_NOTIFICATIONS, Handle
from lcode_box.errors import BoxLost
from lcode_box.guest.frames import MAX_ARGV, MAX_DATA, MAX_FIELDS, encode
from lcode_box.guest.ports import PORTION, WINDOW
from tests.faults.stand_in import ENDED, framed, held, relay, settle, stand_in
from tests.scripted import call


def in_a_loop(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(test(**fixtures))

    return run


@in_a_loop
async def test_credit_for_what_was_never_read_gets_no_more_data():
    sent = 0

    async def download(stream):
        nonlocal sent
        for _ in range(40):
            await stream.write(bytes(PORTION))
            sent += PORTION
        return True

    async with stand_in(door=download) as box:
        await box.say(relay("open"))
        credited = 0
        while credited < sent:
            credited += PORTION
            await box.say(relay("credit", size=PORTION))
        assert box.transport.get_write_buffer_size() < WINDOW
        received = 0
        while heard := await box.read():
            received += sum(len(data) for _, data in heard)
            await box.say(*[relay("credit", size=received - credited)] * (received > credited))
            credited = max(credited, received)
        assert (received, box.lost) == (40 * PORTION, "")


@in_a_loop
async def test_a_connection_that_is_gone_delivers_what_it_sent_and_is_then_closed():
    heard, closed = [], asyncio.Event()

    async def upload(stream):
        try:
            while True:
                heard.append(await stream.read())
        finally:
            closed.set()

    async with stand_in(door=upload) as box:
        await box.say(relay("open"), relay("data", b"last words"), relay("gone"))
        await closed.wait()
        assert (heard, box.lost) == ([b"last words"], "")


@in_a_loop
async def test_a_servers_input_waits_for_the_worker():
    async def speak():
        for _ in range(40):
            await job.write(bytes(PORTION))

    async with stand_in() as box:
        await box.run(job := Handle(), stdin=None)
        box.in_background(speak())
        await settle()
        assert box.transport.get_write_buffer_size() < WINDOW
        assert sum(len(data) for _, data in await box.read()) == 40 * PORTION


@pytest.mark.parametrize("reads", [True, False])
@in_a_loop
async def test_a_worker_that_asks_and_does_not_read_loses_its_box(reads):
    async with stand_in() as box:
        for _ in range(MOST_UNREAD // 1000 + 3):
            await box.say(held(1, run=7) * 1000)
            assert box.transport.get_write_buffer_size() < 100 * MOST_UNREAD
            if reads:
                assert len(await box.read()) == 1000
        assert ("no longer reads" in box.lost) != reads


@pytest.mark.parametrize(("argument", "most"), [("a", MOST_HELD // 8500), ("a" * 1_000_000, 66)], ids=["many", "long"])
@in_a_loop
async def test_only_so_many_programs_wait_for_a_verdict(argument, most):
    async def ask_the_user(*_):
        await answered.wait()

    async with stand_in(judge=ask_the_user) as box:
        answered, running = asyncio.Event(), await box.run()
        await box.say(held(1, [argument]) * most)
        answered.set()
        await settle()
        assert len(await box.read()) == 1 + most
        answered.clear()
        await box.say(held(1, [argument]) * most)
        assert not box.lost
        await box.say(held(1, [argument]) * (most // 20))
        with pytest.raises(BoxLost, match="too many programs"):
            await running


@pytest.mark.parametrize(
    ("sound", "lie"),
    [
        (held(1, ["a" * (MAX_ARGV - 8)]), held(1, ["a" * (MAX_ARGV - 7)])),
        (held(1, programs=["a"] * 2), held(1, programs=["a"] * 3)),
        (encode(ENDED, bytes(60_000)), encode(ENDED, bytes(70_000))),
        (encode(ENDED | {"stdout_size": 1}, b"a"), encode(ENDED | {"stdout_size": 2}, b"a")),
        (encode(ENDED | {"notes": ["a"] * 1000}), encode(ENDED | {"notes": [0] * 1_000_000})),
        (encode(ENDED), encode(ENDED) * 2),
    ],
    ids=["argv", "programs", "output", "sizes", "items", "twice"],
)
@in_a_loop
async def test_a_report_that_no_real_worker_could_make_ends_the_box(sound, lie):
    async def allow(*_):
        return None

    for message, lost in (sound, ""), (lie, channel.NONSENSE):
        async with stand_in(judge=allow) as box:
            await box.run()
            await box.say(message)
            assert box.lost == lost


@pytest.mark.parametrize("sizes", [(MAX_FIELDS, 0), (2, MAX_DATA)])
@in_a_loop
async def test_too_large_a_message_is_refused_by_its_first_bytes_however_the_engine_frames_it(sizes):
    for more in 0, 1:
        async with stand_in() as box:
            lengths = b"".join((size + more).to_bytes(4) for size in sizes)
            box.channel.data_received(framed(b"")[:4] + b"\xff" * 4 + lengths)
            assert bool(box.lost) == more


@in_a_loop
async def test_a_flood_of_notifications_is_dropped():
    async with stand_in() as box:
        await box.say(*(encode({"event": "notify", "text": str(number)}) for number in range(1000)))
        assert (box.notifications, box.lost) == ([*map(str, range(MOST_NOTIFICATIONS))], "")


@in_a_loop
async def test_notifications_are_cut_and_pass_again_after_a_while(monkeypatch):
    monkeypatch.setattr(runs, "_NOTIFICATION_SECONDS", -1)
    async with stand_in() as box:
        await box.say(*(encode({"event": "notify", "text": "a" * size}) for size in [1000, 1001] * MOST_NOTIFICATIONS))
        assert box.notifications == ["a" * 1000] * 2 * MOST_NOTIFICATIONS


@pytest.mark.parametrize("confirms", [True, False])
@in_a_loop
async def test_a_kill_must_be_confirmed(monkeypatch, confirms):
    if not confirms:
        monkeypatch.setattr(runs, "_KILL_SECONDS", 0.01)
    async with stand_in() as box:
        (running := await box.run()).cancel()
        await settle()
        await box.say(*[encode(ENDED)] * confirms)
        await asyncio.wait([running])
        assert ("would not end" in box.lost) != confirms


@in_a_loop
async def test_a_request_must_be_answered_but_a_command_may_take_its_time(monkeypatch):
    monkeypatch.setattr(channel, "REPLY_SECONDS", 1)
    async with stand_in() as patient, stand_in() as silent:
        await patient.run()
        patient.channel.begin("read", Done)
        await patient.say(encode({"id": 2}))
        with pytest.raises(BoxLost, match="no answer in 1 s"):
            await silent.channel.begin("read", Done)[1]
        assert not patient.lost


@in_a_loop
async def test_lookups_that_outlast_their_connections_do_not_pile_up(monkeypatch):
    answer = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: answer.wait() and [(0, 0, 0, "", ("127.0.0.1", 0))])
    waiting = [asyncio.create_task(addresses.resolve("a.test")) for _ in range(addresses.MOST_LOOKUPS)]
    await settle()
    try:
        with pytest.raises(OSError, match="other lookups"):
            await asyncio.wait_for(addresses.resolve("a.test"), 10)
    finally:
        answer.set()
    assert await asyncio.gather(*waiting) == [["127.0.0.1"]] * addresses.MOST_LOOKUPS
    assert await addresses.resolve("a.test") == ["127.0.0.1"]


WITH_A_FAULTY_WORKER = """
from lcode_box import cli
from lcode_box.box import container

container.worker_argv = lambda argv=container.worker_argv(): [*argv[:-1], argv[-1].replace("Worker().serve()", '''
    import os
    sound = Worker._run
    def run(self, request, stdin):
        while request["argv"][-1] == "babble":
            os.write(1, b"nonsense" * 1000)
        while request["argv"][-1] == "flood":
            self._loop.send({"event": "exec", "ticket": 1, "run": 0, "programs": [], "argv": []})
        sound(self, request, stdin)
    Worker._run = run
    Worker().serve()
'''.strip())]
cli.main()
"""


def test_a_session_goes_on_in_a_new_box(project):
    project.command = [sys.executable, "-c", WITH_A_FAULTY_WORKER]
    done = project.run(*(call("bash", command=command) for command in ("babble", "flood", "echo well")))
    babble, flood, after = done.results
    assert ("makes no sense" in babble, "no longer reads" in flood, after.split()[0]) == (True, True, "well")
    assert done.result["status"] == "success"
    assert len([each for each in project.audit("session") if each.get("event") == "box"]) == 3
