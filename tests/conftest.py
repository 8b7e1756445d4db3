import docker
import pytest

from lcode_box.box.images import ensure_image
from tests.product import Project
from tests.real_ollama import real_ollama  # noqa: F401
from tests.scripted import ScriptedModel


def pytest_collection_modifyitems(items):
    """What needs no box runs while the image is being built, and the longest test does not come last."""
    items.sort(key=lambda item: ("engine" in item.fixturenames, "composer" not in item.fixturenames))


@pytest.fixture(scope="session")
def engine():
    client = docker.from_env()
    yield client
    client.close()


@pytest.fixture(scope="session")
def default_image(engine):
    return ensure_image(engine.api, None, print)


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
def project(tmp_path, model, default_image):
    """An empty workspace, with a home folder of its own and the scripted model."""
    made = Project(tmp_path, model)
    yield made
    made.end_processes()
