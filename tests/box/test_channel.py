"""A worker that sends nonsense costs one box, and never the controller."""

import asyncio
import random
import struct

import pytest
from msgspec import Struct

from lcode_box.box.channel import Channel
from lcode_box.errors import BoxLost, ToolError
from lcode_box.guest.frames import MAX_DATA, Decoder, encode


class Count(Struct):
    count: int


class Wire:
    def write(self, data):
        pass

    def is_closing(self):
        return False

    def abort(self):
        pass


def reply_to_a_request(payload):
    async def exchange():
        channel = Channel()
        channel.connection_made(Wire())
        _, reply = channel.begin("count", Count)
        channel.data_received(struct.pack(">BxxxI", 1, len(payload)) + payload)
        channel.connection_lost(None)
        return await reply

    return asyncio.run(exchange())


def test_messages_arrive_whole_however_the_stream_is_cut():
    chance = random.Random(1)
    for _ in range(200):
        sent = [({"n": "é\n" * chance.randrange(9)}, chance.randbytes(chance.randrange(99))) for _ in range(5)]
        stream, decoder, received = b"".join(encode(*message) for message in sent), Decoder(), []
        while stream:
            size = chance.randrange(1, 60)
            received += decoder.feed(stream[:size])
            stream = stream[size:]
        assert received == sent


def test_a_sound_reply_and_a_known_error_are_passed_on():
    assert reply_to_a_request(encode({"id": 1, "count": 2}, b"data")) == (Count(2), b"data")
    with pytest.raises(ToolError, match="no such file"):
        reply_to_a_request(encode({"id": 1, "error": "failed", "message": "no such file"}))


@pytest.mark.parametrize(
    "payload",
    [
        encode({"id": 1, "count": "many"}),
        encode({"id": 7, "count": 2}),
        encode({"id": [], "count": 2}),
        encode({"id": 1, "error": "SystemExit", "message": ""}),
        encode({"event": "unheard of"}),
        encode([1]),
        struct.pack(">II", 2, MAX_DATA + 1),
        struct.pack(">II", 200_000, 0) + b"[" * 200_000,
    ],
    ids=range(8),
)
def test_a_reply_that_breaks_the_protocol_ends_the_box(payload):
    with pytest.raises(BoxLost, match="makes no sense"):
        reply_to_a_request(payload)
