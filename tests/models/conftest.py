import pytest

from lcode_box.models import ollama
from lcode_box.models import server as client
from lcode_box.models.remote import Remote
from tests.scripted import ScriptedModel


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(ollama, "RETRY_PAUSES", (0,) * len(ollama.RETRY_PAUSES))


@pytest.fixture
def server():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture(params=["on this machine", "on another"])
def either_transport(request, monkeypatch):
    """A server on another machine is reached by httpx."""
    if request.param == "on another":
        monkeypatch.setattr(client, "_connection", Remote)
