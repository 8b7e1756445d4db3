"""Whatever a worker says, the host takes it or ends the box, and writes nothing outside the workspace."""

import asyncio
import os
import struct
from contextlib import closing
from types import SimpleNamespace

from lcode_box.agent.permissions import Permissions
from lcode_box.box.deadlines import Deadlines
from lcode_box.box.mirror import Mirror
from lcode_box.errors import LcodeBoxError
from lcode_box.guest.frames import Decoder, encode
from lcode_box.policy.modes import Mode
from lcode_box.store.audit import Audit
from lcode_box.store.trees import discard
from tests.faults.mutation import mutate, reshape, rounds
from tests.faults.stand_in import ENDED, framed, settle, stand_in
from tests.policy.conftest import Rules

TALK = [
    ({"id": 2}, b""),
    ({"event": "output", "run": 1, "stream": 0}, b"out"),
    ({"event": "exec", "ticket": 1, "run": 1, "programs": ["git", "/bin/git"], "argv": ["git", "push", "-f"]}, b""),
    ({"event": "exec", "ticket": 2, "run": 1, "programs": ["sh", "/bin/sh"], "argv": ["sh", "-c", "ls"]}, b""),
    ({"event": "notify", "text": "done"}, b""),
    ({"event": "relay", "stream": 1, "act": "open", "door": 0}, b""),
    ({"event": "relay", "stream": 1, "act": "data"}, b"ping"),
    ({"event": "relay", "stream": 1, "act": "credit", "size": 4}, b""),
    ({"event": "relay", "stream": 1, "act": "eof"}, b""),
    ({"event": "mirror", "path": "/project/link", "mode": 0o120777, "last": True}, b"../outside"),
    ({"event": "mirror", "path": "/project/a", "mode": 0o40755, "last": True}, b""),
    ({"event": "mirror", "path": "/project/a/b", "mode": 0o100644, "last": False}, b"text"),
    ({"event": "mirror", "path": "/project/a/b", "mode": 0o100644, "last": True}, b""),
    ({"event": "mirror", "path": "/project/a", "mode": None, "last": True}, b""),
    (ENDED | {"stdout_size": 3, "notes": ["cwd=/project"]}, b"out"),
]
VALUES = ["error", "missing", "gone", "relay", "/project/link", "/project/link/kept", "/project/../outside/kept"]
TOKENS = [b"\0", b"\xff", b"\xff\xfe", b'"', b"\\u", b"[", b"{", b"}", b",", b"-", b"9", b"1e999", b'"error":"failed",']


def cut_up(chance, data):
    cuts = sorted(chance.randrange(len(data) + 1) for _ in range(chance.randrange(4)))
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


def damaged_talk(chance):
    talk = [encode(*message) for message in TALK]
    for _ in range(chance.choice([1, 1, 2, 4])):
        at, way = chance.randrange(len(TALK)), chance.randrange(8)
        fields, data = TALK[at]
        if way == 0:
            talk[at] = mutate(chance, talk[at], TOKENS)
        elif way == 1:
            text = mutate(chance, encode(fields)[8:], TOKENS)
            talk[at] = struct.pack(">II", len(text), len(data)) + text + data
        elif way == 2:
            talk[at] = b"".join(chance.choices(talk, k=chance.randrange(3)))
        else:
            talk[at] = encode(reshape(chance, fields, VALUES), chance.choice([data, mutate(chance, data, TOKENS)]))
    return talk


def decoded(chunks):
    decoder, messages = Decoder(), []
    try:
        for chunk in chunks:
            for message in decoder.feed(chunk):
                messages.append(repr(message))
    except ValueError:
        messages.append("refused")
    return messages


def test_the_decoder_reads_or_refuses_the_same_however_the_stream_is_cut():
    refused = set()
    for chance in rounds(500):
        stream = mutate(chance, b"".join(encode(*message) for message in chance.sample(TALK, 3)), TOKENS)
        whole = decoded([stream])
        assert decoded(cut_up(chance, stream)) == whole, stream
        refused.add("refused" in whole)
    assert refused == {True, False}


async def echo(stream):
    while data := await stream.read():
        await stream.write(data)
    return True


async def converse(chance, talk, judge, folder):
    """The command's result or error, and the verdicts that the worker got."""
    (folder / "project").mkdir()
    mirror = Mirror([(str(folder / "project"), "/project", True)], folder)
    with mirror._content:
        async with stand_in(judge, echo) as box:
            running = await box.run(on_output=lambda *_: None)
            box.in_background(mirror.attach(box.channel))
            await settle()
            for message in talk:
                frames = (framed(part) + framed(b"noise", 2) for part in cut_up(chance, message))
                for chunk in cut_up(chance, b"".join(frames)):
                    box.channel.data_received(chunk)
                await asyncio.sleep(0)
            verdicts = [(each["ticket"], each["error"]) for each, _ in await box.read() if each["op"] == "verdict"]
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
    discard(folder / "project")
    assert all(task.done() for task in tasks)
    errors = [task.exception() for task in {running, *tasks} if not task.cancelled()]
    assert all(isinstance(error, LcodeBoxError | None) for error in errors), errors
    return running.exception() or running.result(), verdicts


def test_any_talk_is_taken_or_ends_the_box(tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "kept").write_text("mine")
    before = outside.stat(), (outside / "kept").stat()

    async def fuzz(audit):
        policy, front = Rules(deny=["bash:git push *"]).policy, SimpleNamespace(can_ask=False)
        judge = Permissions(policy, Mode.YOLO, front, audit, Deadlines(), print).judge_exec
        sound, verdicts = await converse(next(rounds(1)), [encode(*message) for message in TALK], judge, tmp_path)
        assert (sound.stdout, sound.cwd, verdicts) == ("out", "/project", [(1, 1), (2, 0)])
        endings = set()
        for chance in rounds(300):
            ending, verdicts = await converse(chance, talk := damaged_talk(chance), judge, tmp_path)
            endings.add(type(ending).__name__)
            if sum(b'"ticket"' in message for message in talk) == 2 and talk[2:4] == [encode(*x) for x in TALK[2:4]]:
                assert (1, 0) not in verdicts, talk
            assert (outside.stat(), (outside / "kept").stat()) == before, talk
            assert sorted(os.listdir(tmp_path)) == ["audit", "outside"], talk
        assert endings >= {"Finished", "BoxLost"}

    with closing(Audit(tmp_path, "session")) as audit:
        asyncio.run(fuzz(audit))
