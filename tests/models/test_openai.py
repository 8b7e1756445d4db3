import asyncio
import json
from contextlib import aclosing

import pytest

from lcode_box.errors import ModelError
from lcode_box.models.chat import Message, ToolCall
from lcode_box.models.draft import MAX_CHARACTERS
from lcode_box.models.failures import ContextOverflow
from lcode_box.models.openai import OpenAI
from tests.models.talk import HELLO, TOOLS, named, shown
from tests.scripted import ScriptedModel, raw

KEY = "sk-do-not-show"
DONE = b"data: [DONE]\n\n"


class ScriptedServer(ScriptedModel):
    """Speaks the OpenAI-style API under `api`."""

    def __init__(self, api="/v1"):
        super().__init__()
        self.bodies = []
        self.routes[f"{api}/models"] = listing({"id": "coder"})
        self.routes[f"{api}/chat/completions"] = self._complete

    def _complete(self, body):
        self.bodies.append(body)
        return self._replies.popleft() if self._replies else stream(text("done"))


def listing(*entries):
    return raw({"object": "list", "data": list(entries)})


def event(data):
    return b"data: %b\n\n" % json.dumps(data).encode()


def delta(finish=None, **fields):
    return event({"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]})


def text(content):
    return delta(content=content)


def piece(arguments, name=None, **fields):
    return delta(tool_calls=[{**fields, "function": {"name": name, "arguments": arguments}}])


def stream(*events, finish="stop", prompt_tokens=30):
    usage = {"choices": [], "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 5}}
    return raw(delta(role="assistant", content=None), *events, delta(finish), event(usage), DONE)


def error(status, message):
    return raw({"error": {"code": status, "message": message}}, status=status)


@pytest.fixture
def server():
    with ScriptedServer() as scripted:
        yield scripted


def with_client(url, act, name=None, context=None, key=None):
    async def run():
        async with aclosing(OpenAI(url, name, context, api_key=key)) as client:
            await client.prepare()
            return await act(client)

    return asyncio.run(run())


def prepared(url, **settings):
    return with_client(url, lambda client: asyncio.sleep(0, client), **settings)


def chat(url, messages=HELLO, tools=TOOLS, deltas=None, **settings):
    seen = [] if deltas is None else deltas
    return with_client(url, lambda client: client.chat(messages, tools, seen.append), **settings)


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
def test_text_and_thinking_are_streamed_and_counted(server, field):
    server.script(stream(delta(**{field: "Hm."}), b": ping\r\n\r\n", text("Hel"), b"event: message\n", text("lo")))
    reply = chat(server.url, deltas=(deltas := []))
    assert [(each.kind, each.text) for each in deltas] == [("thinking", "Hm."), ("text", "Hel"), ("text", "lo")]
    assert (reply.message.content, reply.message.thinking, reply.fault) == ("Hello", "Hm.", None)
    assert (reply.prompt_tokens, reply.output_tokens) == (30, 5)


def test_an_event_may_arrive_byte_by_byte_and_the_end_mark_may_be_missing(server):
    whole = 'data:{"choices":[{"delta":{"content":"é\u2028x"},"finish_reason":"stop"}]}\r\n\r\n'.encode()
    server.script(raw(*(bytes([byte]) for byte in whole)))
    assert chat(server.url).message.content == "é\u2028x"


@pytest.mark.parametrize(
    "pieces",
    [
        [
            piece('{"comm', "bash", index=0, id="a"),
            piece("", "list_dir", index=1, id="b"),
            piece('and":"ls"}', index=0),
        ],
        [piece('{"command":"ls"}', "bash", index=0, id="a"), piece("{}", "list_dir", index=0, id="b")],
        [piece('{"command":', "bash", id="a"), piece('"ls"}', "bash", id="a"), piece({}, "list_dir", id="b")],
    ],
    ids=["interleaved", "one index", "no index"],
)
def test_calls_are_put_together_from_their_pieces(server, pieces):
    server.script(stream(*pieces, finish="tool_calls"))
    calls = chat(server.url).message.calls
    assert calls == (ToolCall("a", "bash", {"command": "ls"}), ToolCall("b", "list_dir", {}))


def test_thinking_and_a_call_left_in_the_text_are_recovered(server):
    server.script(stream(text('<think>Look.</think><tool_call>{"name": "list_dir", "arguments": {}}</tool_call>')))
    reply = chat(server.url)
    assert (named(reply), reply.message.thinking) == ([("list_dir", {})], "Look.")


@pytest.mark.parametrize(
    "answer",
    [
        stream(piece('{"command":"ls"}', "bash"), finish="length"),
        stream(piece('{"command":"ls"}', "bash", index=0), piece('{"command":', "bash", index=1)),
        error(500, "Failed to parse tool call arguments as JSON"),
    ],
    ids=["cut off", "malformed", "refused by the parser"],
)
def test_a_faulty_reply_has_no_calls_and_tells_the_model_why(server, answer):
    server.script(answer)
    reply = chat(server.url)
    assert "ran" in reply.fault
    assert not reply.message.calls


HALF = [text("Void"), piece('{"command":"rm x"}', "bash")]


@pytest.mark.parametrize(
    "answer",
    [
        raw(*HALF),
        raw(*HALF, DONE),
        raw(*HALF, cut=True),
        raw(*HALF, b'data: {"choi'),
        raw(*HALF, event({"error": {"message": "engine died"}}), delta("stop"), DONE),
        stream(*HALF, finish="abort"),
        error(503, "Loading model"),
        error(429, "Slow down"),
    ],
)
def test_an_unfinished_reply_is_void_and_asked_for_again(server, answer):
    server.script(answer, stream(text("Whole")))
    reply = chat(server.url, deltas=(deltas := []))
    assert (reply.message.content, reply.message.calls) == ("Whole", ())
    assert server.url in shown(deltas, "retry")
    assert "Ollama" not in shown(deltas, "retry")


def test_retries_end(server):
    server.script(*[error(503, "Loading model")] * 9)
    with pytest.raises(ModelError, match="Loading model"):
        chat(server.url)
    assert len(server.bodies) == 4


def test_endless_arguments_are_stopped(server):
    server.script(raw(*[piece(str([*range(MAX_CHARACTERS // 30)]), "bash")] * 5))
    with pytest.raises(ModelError, match="went past"):
        chat(server.url)


@pytest.mark.parametrize(
    "answer",
    [
        error(400, "request (13922 tokens) exceeds the available context size (4096 tokens), try increasing it"),
        raw({"object": "error", "message": "This model's maximum context length is 4096 tokens."}, status=400),
        raw(event({"error": "The model is loaded with context length of only 4096 tokens"})),
        raw(b'error: {"message": "the request exceeds the available context size"}\n\n'),
        stream(text("Hi"), prompt_tokens=4096),
    ],
)
def test_a_conversation_that_does_not_fit_is_an_overflow(server, answer):
    server.script(stream(text("Hi"), prompt_tokens=4000), answer)
    assert chat(server.url, context=4096).message.content == "Hi"
    with pytest.raises(ContextOverflow, match="context of 4,096 tokens"):
        chat(server.url, context=4096)


def test_a_guessed_context_size_refuses_nothing(server):
    server.script(stream(text("Hi"), prompt_tokens=100_000))
    assert chat(server.url).message.content == "Hi"


def test_each_request_begins_with_the_one_before(server):
    call = ToolCall("a", "bash", {"command": "echo é"})
    longer = [*HELLO, Message("assistant", "", "Hm.", (call,)), Message("tool", "é", answers=call)]
    chat(server.url)
    chat(server.url, longer)
    chat(server.url, tools=[])
    first, second, toolless = server.bodies
    assert json.dumps(second).startswith(json.dumps(first)[:-2])
    sent = {"id": "a", "type": "function", "function": {"name": "bash", "arguments": '{"command": "echo é"}'}}
    assert second["messages"][1:] == [
        {"role": "assistant", "content": "", "reasoning_content": "Hm.", "tool_calls": [sent]},
        {"role": "tool", "content": "é", "tool_call_id": "a"},
    ]
    assert "tools" not in toolless


@pytest.mark.parametrize(
    ("written", "api"),
    [
        ("", "/v1"),
        ("/v1/", "/v1"),
        ("/v1/chat/completions", "/v1"),
        ("/vllm", "/vllm/v1"),
        ("/api/v4", "/api/v4"),
        ("/v1beta/openai/", "/v1beta/openai"),
    ],
)
def test_the_base_url_may_have_its_version_or_not(written, api):
    with ScriptedServer(api) as server:
        assert prepared(server.url + written).url == server.url + api
        assert chat(server.url.removeprefix("http://") + written).message.content == "done"


@pytest.mark.parametrize("url", ["http://", "ftp://example.org", "example.org:99999", "example.org/v1?key=secret"])
def test_a_faulty_base_url_is_refused_and_not_quoted(url):
    with pytest.raises(ModelError, match="base URL") as caught:
        OpenAI(url, None, None, api_key=None)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        ("/v1/models", raw(b"<html>")),
        ("/v1/models", raw({"models": []})),
        ("/v1/models", raw(b"", status=404)),
        ("/v1/chat/completions", raw({"choices": [{"message": {"content": "Hi"}}]})),
        ("/v1/chat/completions", raw(event({"choices": [{"delta": {"content": 1}}]}))),
    ],
)
def test_another_kind_of_server_is_named_as_such(server, path, answer):
    server.routes[path] = answer
    with pytest.raises(ModelError, match="not an OpenAI-style API"):
        chat(server.url)


def test_one_of_several_models_must_be_named(server):
    server.routes["/v1/models"] = listing({"id": "a"}, {"id": "b"})
    for name, why in (None, "several models"), ("c", "no model c"):
        with pytest.raises(ModelError, match=f"{why}.*-m: a, b"):
            prepared(server.url, name=name)
    assert prepared(server.url, name="b").name == "b"


def llama_cpp(tools):
    props = {"default_generation_settings": {"n_ctx": 8192}, "chat_template_caps": {"supports_tools": tools}}
    return {"/v1/models": listing({"id": "coder", "owned_by": "llamacpp"}), "/props?model=coder": raw(props)}


VLLM = {"/v1/models": listing({"id": "coder", "owned_by": "vllm", "max_model_len": 8192})}
LM_STUDIO = {
    "/v1/models": listing(*({"id": name, "owned_by": "organization_owner"} for name in ("other", "coder", "embed"))),
    "/api/v0/models": listing(
        {"id": "other", "state": "not-loaded", "max_context_length": 4096},
        {"id": "coder", "state": "loaded", "max_context_length": 131072, "loaded_context_length": 8192},
        {"id": "embed", "state": "loaded", "type": "embeddings"},
    ),
}


@pytest.mark.parametrize("routes", [llama_cpp(tools=True), VLLM, LM_STUDIO], ids=["llama.cpp", "vLLM", "LM Studio"])
def test_the_context_is_the_servers_unless_the_user_wants_less(server, routes):
    server.routes |= routes
    clients = [prepared(server.url, context=wish) for wish in (None, 2048, 65536)]
    assert [(client.name, client.context) for client in clients] == [("coder", 8192), ("coder", 2048), ("coder", 8192)]


def test_a_template_that_would_drop_the_tools_is_refused(server):
    server.routes |= llama_cpp(tools=False)
    with pytest.raises(ModelError, match="--chat-template-file"):
        prepared(server.url)


def test_without_its_properties_llama_cpp_is_still_used_unless_it_wants_a_key(server):
    server.routes["/v1/models"] = listing({"id": "coder", "owned_by": "llamacpp", "meta": {"n_ctx": 2048}})
    assert prepared(server.url).context == 2048
    server.routes["/props?model=coder"] = error(401, "Invalid API Key")
    with pytest.raises(ModelError, match="LCODE_BOX_API_KEY"):
        prepared(server.url)


def test_the_key_is_sent_and_never_shown(server):
    chat(server.url)
    assert "Authorization" not in server.headers
    server.script(error(401, f"Incorrect API key: {KEY}"))
    for key in KEY + "\n", f"{KEY}\nmore":
        with pytest.raises(ModelError, match="LCODE_BOX_API_KEY") as caught:
            chat(server.url, key=key)
        assert KEY not in str(caught.value)
    assert server.headers["Authorization"] == f"Bearer {KEY}"


def test_a_redirect_is_not_followed(server):
    with ScriptedServer() as other:
        server.script(raw(status=307, headers={"Location": f"{other.url}/v1/chat/completions"}))
        with pytest.raises(ModelError, match="redirect"):
            chat(server.url, key=KEY)
        assert not other.headers


def test_a_session_runs_on_such_a_server(server, project):
    server.script(stream(piece('{"command":"echo $((6*7)); env"}', "bash", id="a")), stream(text("It is 42.")))
    project.env["LCODE_BOX_API_KEY"] = KEY
    done = project.run(flags=["--yolo", "--base-url", server.url])
    assert (done.result["status"], done.result["text"], done.result["model"]) == ("success", "It is 42.", "coder")
    assert server.bodies[1]["messages"][-1]["content"].startswith("42\n")
    assert server.headers["Authorization"] == f"Bearer {KEY}"
    assert not project.model.headers
    stored = b"".join(file.read_bytes() for file in project.state.rglob("*") if file.is_file())
    assert KEY not in f"{done.stdout}{done.stderr}{server.bodies}{stored}"
    assert "Give --base-url again" in project.run(flags=["-c"]).result["error"]
    server.script(stream(text("Still 42.")))
    assert project.run(flags=["-c", "--base-url", server.url]).result["text"] == "Still 42."
