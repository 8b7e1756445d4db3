import asyncio
import json
import threading

import pytest

from lcode_box.errors import ModelError
from lcode_box.models import server as transport
from lcode_box.models.chat import Message, ToolCall
from lcode_box.models.failures import ContextOverflow
from tests.models.talk import BASH, HELLO, TOOLS, chat, named, shown, with_client
from tests.network.servers import unanswering
from tests.scripted import ScriptedModel, call, chunk, error, raw, say

LS = call("bash", command="ls")
RUNNER_DIED = {"error": "an error was encountered while running the model: unexpected EOF"}

pytestmark = pytest.mark.usefixtures("either_transport")


def test_text_is_passed_on_while_the_reply_is_under_way(server):
    seen = threading.Event()
    server.script(say("one") + raw(seen.wait) + say(" two", prompt_eval_count=70, eval_count=3))
    reply = with_client(server.url, lambda client: client.chat(HELLO, TOOLS, lambda _: seen.set()))
    assert reply.message == Message("assistant", "one two")
    assert (reply.prompt_tokens, reply.output_tokens, reply.fault) == (70, 3, None)


def test_chunks_may_be_split_anywhere_on_the_wire(server):
    line = json.dumps(chunk("é\u2028ü") | {"done": True}, ensure_ascii=False).encode()
    server.script(raw(b"\r\n", *(bytes([byte]) for byte in line)))
    assert chat(server.url).message.content == "é\u2028ü"


def test_calls_are_collected_in_order_and_given_ids(server):
    bare = [
        {"function": {"name": "bash", "arguments": '{"command": "pwd"}'}},
        {"function": {"name": "list_dir"}},
    ]
    server.script(say("Looking.") + LS + raw(chunk(tool_calls=bare)) + say())
    reply = chat(server.url)
    assert named(reply) == [("bash", {"command": "ls"}), ("bash", {"command": "pwd"}), ("list_dir", {})]
    assert len({each.id for each in reply.message.calls}) == 3


def test_each_request_extends_the_last_unchanged(server):
    ls = ToolCall("call_1", "bash", {"command": "ls"})
    first = [Message("system", "rules"), *HELLO]
    second = [*first, Message("assistant", "", "hm", (ls,)), Message("tool", "a\udcff.py", answers=ls)]

    async def converse(client):
        for messages in first, second, [Message("user", "anew")]:
            await client.chat(messages, [BASH], print)

    with_client(server.url, converse)
    one, two, three = server.requests
    assert two == one | {"messages": one["messages"] + two["messages"][2:]}
    assert one["tools"][0]["function"]["parameters"] == BASH.parameters
    wire_call = {"id": "call_1", "function": {"name": "bash", "arguments": {"command": "ls"}}}
    assert two["messages"][2:] == [
        {"role": "assistant", "content": "", "thinking": "hm", "tool_calls": [wire_call]},
        {"role": "tool", "content": "a\udcff.py", "tool_name": "bash", "tool_call_id": "call_1"},
    ]
    assert three["messages"] == [{"role": "user", "content": "anew"}]


@pytest.mark.parametrize(("given", "sent"), [(None, "absent"), ("30m", "30m"), ("-1", -1), (0, 0)])
def test_keep_alive_is_sent_only_when_set(server, given, sent):
    chat(server.url, keep_alive=given)
    assert server.requests[0].get("keep_alive", "absent") == sent


@pytest.mark.parametrize(
    ("capabilities", "think", "sent"),
    [([], True, None), (["thinking"], True, True), (["thinking"], False, False), (["thinking"], None, None)],
)
def test_think_is_sent_only_to_a_model_that_has_it(capabilities, think, sent):
    with ScriptedModel(capabilities=["tools", *capabilities]) as server:
        chat(server.url, think=think)
    assert server.requests[0].get("think") is sent


@pytest.mark.parametrize(
    "answer",
    [
        say("a < b", thinking="is a < b?"),
        say("<think>is a < b?</think>a < b"),
        say(*"\n<think>is a < b?</think>\n\na < b"),
        say("<thin", "king>is a < b?</th", "inking>a < b"),
    ],
)
def test_thinking_is_kept_apart(server, answer):
    server.script(answer)
    message = chat(server.url, deltas=(deltas := [])).message
    assert (message.thinking, message.content) == ("is a < b?", "a < b")
    assert (shown(deltas, "thinking"), shown(deltas, "text")) == ("is a < b?", "a < b")


def test_thinking_may_have_only_its_closing_tag(server):
    server.script(say("hm\n</think>\n\nyes"))
    assert chat(server.url).message == Message("assistant", "yes", "hm")


@pytest.mark.parametrize("text", ["Use <think>x</think>\nhere", "Strip `</think>` first", "```\n</think>\n```", "<th"])
def test_writing_about_think_tags_is_text(server, text):
    server.script(say(*text))
    assert chat(server.url).message == Message("assistant", text)


@pytest.mark.parametrize(
    "failure",
    [
        error(503, "server busy, please try again.  maximum pending requests exceeded"),
        error(500, "Post: context deadline exceeded"),
        raw(b"<h1>Bad Gateway</h1>", status=502),
        say("partial") + LS + raw(RUNNER_DIED),
        say("partial") + LS + raw(),
        say("partial") + LS + raw(cut=True),
        say("partial") + raw(b'{"message": {"cont'),
    ],
)
def test_a_passing_failure_is_retried_and_nothing_of_it_is_kept(server, failure):
    server.script(failure, say("whole"))
    assert chat(server.url, deltas=(deltas := [])).message == Message("assistant", "whole")
    assert [delta.kind for delta in deltas[-2:]] == ["retry", "text"]
    assert server.requests[0] == server.requests[1]


def test_retries_are_bounded(server):
    server.script(*[raw(RUNNER_DIED)] * 10)
    with pytest.raises(ModelError, match="unexpected EOF"):
        chat(server.url)
    assert len(server.requests) == 4


def test_a_reply_that_is_done_counts_even_if_the_connection_then_breaks(server):
    server.script(raw(chunk("whole") | {"done": True}, cut=True))
    assert chat(server.url).message.content == "whole"


@pytest.mark.parametrize(
    ("failure", "advice"),
    [
        (error(500, "model requires more system memory (9 GiB) than is available"), "Lower --context"),
        (error(404, "model 'scripted' not found"), "ollama pull"),
        (error(400, 'time: unknown unit "x" in duration "1x"'), "settings in the config"),
        (raw(status=403), "use its IP address"),
        (raw(b"data: {}\n"), "does not answer as Ollama does"),
        (raw({"choices": []}), "does not answer as Ollama does"),
        (raw({"message": {"content": ["a"]}}), "does not answer as Ollama does"),
        (raw(*[b"x" * 2**20] * 9), "8 MiB"),
        (say(*["x" * 2**20] * 2), "went past 2,000,000 characters"),
    ],
)
def test_a_lasting_failure_is_explained_at_once(server, failure, advice):
    server.script(failure)
    with pytest.raises(ModelError, match=advice):
        chat(server.url)
    assert len(server.requests) == 1


def test_a_long_reply_below_the_cap_arrives_whole(server):
    server.script(say("x" * 2**20))
    assert len(chat(server.url).message.content) == 2**20


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (LS + raw({"error": "EOF"}), "The parser said: EOF"),
        (error(500, "error parsing tool call: raw='{\"context\": exceed'"), "could not be read"),
        (say(eval_count=27), "The tools are: bash, list_dir"),
        (say("I will run it:", eval_count=40), "could not be read"),
        (raw(chunk(tool_calls=[{"function": {"name": "bash", "arguments": [1]}}])) + LS, "could not be read"),
        (LS + say("and", done_reason="length"), "cut off"),
        (say(thinking="on and on", done_reason="length"), "cut off"),
        (say("<think>never closed"), "empty"),
        (say(), "empty"),
    ],
)
def test_a_failed_reply_is_a_fault_without_calls(server, answer, fault):
    server.script(answer)
    reply = chat(server.url)
    assert fault in reply.fault
    assert (reply.message.calls, reply.message.thinking, len(server.requests)) == ((), "", 1)


@pytest.mark.parametrize("answer", [say("The list:", eval_count=4), say("👍", eval_count=5), say("ok", eval_count=40)])
def test_a_short_answer_is_no_fault(server, answer):
    server.script(answer)
    assert chat(server.url).fault is None


def test_a_call_left_in_the_text_is_moved_to_the_calls(server):
    server.script(say(*"Looking.\n<function=bash><parameter=command>ls</parameter></function>"))
    reply = chat(server.url)
    assert (reply.message.content, named(reply)) == ("Looking.", [("bash", {"command": "ls"})])


@pytest.mark.parametrize(
    "answer",
    [
        error(400, "the input length exceeds the context length"),
        error(400, "prompt is longer than the available context"),
        raw({"error": "request (9000 tokens) exceeds the available context size"}),
        LS + say(prompt_eval_count=4096),
    ],
)
def test_overflow_says_what_to_do(server, answer):
    server.script(say("fits", prompt_eval_count=4000), answer)
    assert chat(server.url, context=4096).message.content == "fits"
    with pytest.raises(ContextOverflow, match=r"4,096 tokens. Raise --context \(scripted takes up to 262,144"):
        chat(server.url, context=4096)


def test_a_hopeless_prompt_is_not_sent():
    with ScriptedModel(context_length=4096) as server:
        chat(server.url, [Message("user", "a " * 4000)])
        with pytest.raises(ContextOverflow, match="pick another model"):
            chat(server.url, [Message("user", "a " * 8000)])
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("version", "counted", "lost"), [("0.11.0", 3000, True), ("0.11.0", 3900, False), ("0.24.0", 3000, False)]
)
def test_messages_dropped_by_an_old_server_are_noticed(version, counted, lost):
    messages = [Message("user", "a+b;" * 3000)]

    async def converse(client):
        await client.chat(messages, TOOLS, print)
        try:
            await client.chat(messages + HELLO, TOOLS, print)
        except ContextOverflow:
            return True
        return False

    replies = say("one", prompt_eval_count=3800), say("two", prompt_eval_count=counted)
    with ScriptedModel(*replies, version=version) as server:
        assert with_client(server.url, converse, context=4096) is lost


def test_a_silent_model_is_waited_for_until_cancelled(server, monkeypatch):
    reading, release = threading.Event(), threading.Event()
    server.script(raw(reading.set, release.wait), say("next"))

    async def interrupt(client):
        monkeypatch.setattr(transport, "LOOKUP_SECONDS", 0.001)
        waiting = asyncio.create_task(client.chat(HELLO, TOOLS, print))
        await asyncio.to_thread(reading.wait)
        assert not (await asyncio.wait([waiting], timeout=0.05))[0]
        waiting.cancel()
        await asyncio.wait([waiting])
        return await client.chat(HELLO, TOOLS, print)

    assert with_client(server.url, interrupt).message.content == "next"
    release.set()


def test_a_server_that_never_speaks_is_given_up_on(server, monkeypatch):
    monkeypatch.setattr(transport, "SILENCE_SECONDS", 0.05)
    release = threading.Event()
    server.script(raw(release.wait))
    with pytest.raises(ModelError, match="said nothing"):
        chat(server.url)
    release.set()


def test_a_server_that_never_takes_the_connection_is_given_up_on(server, monkeypatch):
    server.script(say("here"))
    assert chat(server.url).message.content == "here"
    monkeypatch.setattr(transport, "CONNECT_SECONDS", 0.05)
    with unanswering() as port, pytest.raises(ModelError, match="no answer"):
        chat(f"http://127.0.0.1:{port}")
