import asyncio

import httpx
import pytest

from lcode_box.errors import ModelError
from lcode_box.models.chat import Message
from lcode_box.models.failures import ContextOverflow
from lcode_box.models.ollama import Ollama
from tests.models.talk import BASH, HELLO, chat, named, prepared, shown, with_client


def test_the_client_and_a_real_ollama_understand_each_other(real_ollama, monkeypatch):
    url, model = real_ollama.url, real_ollama.model
    with pytest.raises(ModelError, match=f"`ollama pull nope`.*{model}"):
        prepared(url, "nope")
    settings = {"name": model, "context": 512, "think": True}

    async def until_preloaded(_):
        async with httpx.AsyncClient(base_url=url, trust_env=False) as http:
            while [each["context_length"] for each in (await http.get("/api/ps")).json()["models"]] != [512]:
                await asyncio.sleep(0.05)

    with_client(url, until_preloaded, **settings)

    reply = chat(url, tools=[], deltas=(deltas := []), **settings)
    assert len(deltas) > 1
    assert shown(deltas, "text").strip() == reply.message.content
    assert reply.prompt_tokens > 0
    assert reply.output_tokens > 0

    # One word, so that it is the server that counts the tokens and refuses.
    with pytest.raises(ContextOverflow, match=r"512 tokens.*up to 8,192"):
        chat(url, [*HELLO, Message("assistant", "1234567890" * 100), *HELLO], **settings)

    with monkeypatch.context() as patch:
        usual, forced = Ollama._settings, {"const": {"name": "bash", "arguments": {"command": "ls"}}}
        patch.setattr(Ollama, "_settings", lambda client: usual(client) | {"format": forced})
        called = chat(url, tools=[BASH], deltas=(deltas := []), **settings)
    assert named(called) == [("bash", {"command": "ls"})]
    assert "bash" not in shown(deltas, "text")

    result = Message("tool", "a.py b.py", answers=called.message.calls[0])
    after = chat(url, [*HELLO, called.message, result], tools=[BASH], **settings)
    assert after.prompt_tokens > called.prompt_tokens + called.output_tokens
