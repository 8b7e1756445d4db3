"""A reply that is stuck in an exact repetition is ended. Repetitive output that a user may want is not."""

import json
import threading

import pytest

from tests.models import test_openai as openai
from tests.models.talk import chat, named
from tests.scripted import Answer, chunk, error, raw, say

SENTENCE = "Let me check the file again. "
UNITS = {"letter": "a", "blanks": " \n", "sentence": SENTENCE, "passage": " ".join(map(str, range(1000)))[:2000]}
WANTED = {
    "table": "".join(f"| {n} | 0 | 0 | 0 | none |\n" for n in range(2000)),
    "grid": ("    [" + "0, " * 64 + "],\n") * 64,
    "zeros": "0x00, " * 2048,
    "same lines": "INSERT INTO visits DEFAULT VALUES;\n" * 400,
    "one file in many copies": "".join(f"def f{n}(): pass\n" for n in range(200)) * 8,
    "just under": "Start." + "a" * 15_999 + "End." * 999,
}


def pieces(text):
    return [text[at : at + 40] for at in range(0, len(text), 40)]


@pytest.fixture
def endless():
    """Holds a stream open, so only a client that hangs up gets a reply."""
    over = threading.Event()
    yield lambda: over.wait(20)
    over.set()


@pytest.mark.parametrize("field", ["content", "thinking"])
@pytest.mark.parametrize("unit", UNITS.values(), ids=UNITS)
def test_a_repetition_is_ended_and_left_out_of_the_conversation(server, endless, field, unit):
    stuck = [chunk(**{field: each}) for each in pieces((unit * 18_000)[:18_000])]
    server.script(raw(chunk("First."), *stuck, endless))
    reply = chat(server.url)
    assert ("repeating" in reply.fault, reply.message.thinking, len(server.requests)) == (True, "", 1)
    assert reply.message.content.startswith("First.")
    assert len(reply.message.content) <= len("First.") + 2 * len(unit)


@pytest.mark.parametrize("text", WANTED.values(), ids=WANTED)
def test_repetitive_output_arrives_whole(server, text):
    server.script(Answer([chunk(each, thinking=each) for each in pieces(text)], {}))
    reply = chat(server.url)
    assert (reply.fault, reply.message.content, reply.message.thinking) == (None, text.strip(), text.strip())


def test_streamed_arguments_are_watched_too(endless):
    def writing(text):
        return [openai.piece(each, "bash") for each in pieces(json.dumps({"command": text}))]

    with openai.ScriptedServer() as server:
        server.script(raw(*writing(SENTENCE * 700), endless), openai.stream(*writing(WANTED["grid"])))
        stuck, whole = openai.chat(server.url), openai.chat(server.url)
    assert ("repeating" in stuck.fault, stuck.message.calls) == (True, ())
    assert (whole.fault, named(whole)) == (None, [("bash", {"command": WANTED["grid"]})])


@pytest.mark.parametrize("status", [200, 500])
def test_ollamas_own_stop_is_told_to_the_model_and_not_retried(server, status):
    server.script(error(status, "prediction aborted, token repeat limit reached"))
    assert ("repeating" in (chat(server.url).fault or ""), len(server.requests)) == (True, 1)


def test_the_model_is_told_and_three_in_a_row_end_the_request(project, model):
    stuck = say(*pieces(SENTENCE * 700))
    assert project.run(stuck, say("Better")).result["text"] == "Better"
    assert "repeating" in model.requests[-1]["messages"][-1]["content"]
    assert "3 unusable replies" in project.run(stuck, stuck, stuck).result["error"]
