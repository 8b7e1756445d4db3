import asyncio
import subprocess
import sys
import threading

import pytest

from lcode_box.errors import ModelError
from tests.models.talk import HELLO, TOOLS, prepared, with_client
from tests.scripted import ScriptedModel, raw, say

NO_TOOLS = {"capabilities": ["completion"]}
CLOUD = {"remote_host": "https://example.org"}


@pytest.mark.parametrize(
    ("models", "picked"),
    [
        (["other", "qwen3.5:4b", "gpt-oss:20b"], "gpt-oss:20b"),
        (["other", "qwen3.5:9b-q8_0"], "qwen3.5:9b-q8_0"),
        ({"qwen3.5:9b": NO_TOOLS, "other": {}}, "other:latest"),
        ({"gpt-oss:20b-cloud": {}, "alias": CLOUD, "other": {}}, "other:latest"),
        ({"damaged": {"capabilities": None}, "other": {}}, "other:latest"),
    ],
)
def test_the_default_is_the_best_local_model_with_tools(models, picked):
    with ScriptedModel(models=models) as server:
        assert prepared(server.url, None).name == picked


@pytest.mark.parametrize("models", [[], {"plain": NO_TOOLS}, {"alias": CLOUD}])
def test_without_a_fit_model_it_says_where_to_find_one(models):
    with (
        ScriptedModel(models=models) as server,
        pytest.raises(ModelError, match="`lcode-box models` lists"),
    ):
        prepared(server.url, None)


def test_a_cloud_model_is_used_when_named():
    with ScriptedModel(models={"alias": CLOUD}) as server:
        assert prepared(server.url, "alias").name == "alias"


def test_an_unknown_model_names_the_pull_and_the_installed_ones(server):
    with pytest.raises(ModelError, match=r"`ollama pull nope`.*scripted:latest"):
        prepared(server.url, "nope")


def test_a_model_without_tools_is_refused():
    with ScriptedModel(models={"plain": NO_TOOLS, "able": {}}) as server:
        prepared(server.url, "able")
        with pytest.raises(ModelError, match=r"plain cannot call tools.*-m"):
            prepared(server.url, "plain")


@pytest.mark.parametrize("name", ["scripted", None])
@pytest.mark.parametrize(
    "answer",
    [
        raw(b"<html>hello</html>"),
        raw(b"404 page not found", status=404),
        raw(status=302, headers={"Location": "/elsewhere"}),
        raw({"object": "list"}),
        raw({"error": "Unexpected endpoint or method"}),
        raw({"error": {"message": "Not Found"}}, status=404),
        raw(b"[1]"),
        raw(b"\xff\x00"),
        raw(b"[" * 100_000),
    ],
)
def test_another_kind_of_server_is_told_apart(server, answer, name):
    server.routes = {"/api/show": answer, "/api/tags": answer}
    with pytest.raises(ModelError, match=r"does not answer as Ollama does.*OLLAMA_HOST"):
        prepared(server.url, name)


@pytest.mark.parametrize(
    ("asked", "trained", "used"),
    [
        (None, 262144, 32768),
        (None, 8192, 8192),
        (65536, 262144, 65536),
        (65536, 8192, 8192),
        (None, None, 32768),
    ],
)
def test_the_context_is_capped_at_the_trained_length(asked, trained, used):
    with ScriptedModel(context_length=trained) as server:
        assert prepared(server.url, context=asked).context == used


def test_the_preload_has_the_settings_of_every_chat():
    async def later(client):
        while not server.preloads:
            await asyncio.sleep(0.001)
        await client.chat(HELLO, TOOLS, print)
        await client.chat(HELLO * 50, [], print)

    with ScriptedModel(capabilities=["tools", "thinking"]) as server:
        with_client(server.url, later, context=4096, think=False, keep_alive="1h")
    expected = {
        "options": {"num_ctx": 4096},
        "truncate": False,
        "shift": False,
        "think": False,
        "keep_alive": "1h",
    }
    assert [{key: body[key] for key in expected} for body in server.preloads + server.requests] == [expected] * 3


def test_neither_prepare_nor_closing_waits_for_the_load(server):
    loading, loaded = threading.Event(), threading.Event()
    server.routes["/api/chat"] = raw(loading.set, loaded.wait) + say()
    assert with_client(server.url, lambda _: asyncio.to_thread(loading.wait))
    loaded.set()


@pytest.mark.parametrize("chats", [0, 1])
def test_a_chat_that_follows_soon_replaces_the_preload(server, chats):
    async def after_load(_):
        loaded.set()

    async def soon(client):
        await asyncio.sleep(0)  # The preload's task begins.
        for _ in range(chats):
            await client.chat(HELLO, TOOLS, print)
        await loaded.wait()

    loaded = asyncio.Event()
    with_client(server.url, soon, after_load=after_load)
    assert (len(server.preloads), len(server.requests)) == (1 - chats, chats)


@pytest.mark.parametrize(
    ("host", "client", "spared"), [("localhost", "h11", {"httpx", "certifi"}), ("example.org", "httpx", set())]
)
def test_the_import_leaves_out_what_start_up_does_not_need(host, client, spared):
    code = f"import sys, lcode_box.models.ollama as o; o.Ollama({host!r}, None, None); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], env={}, text=True).split())
    assert client in loaded
    assert not {"rich", "click", "pygments", "pydantic", *spared} & loaded
