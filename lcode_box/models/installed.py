"""Which of the server's models to use, and what it can do."""

from contextlib import suppress
from typing import Any

from msgspec import Struct

from lcode_box.errors import ModelError
from lcode_box.models.catalogue import CATALOGUE
from lcode_box.models.draft import count
from lcode_box.models.failures import MissingModel, UnknownModel, not_ollama
from lcode_box.models.server import Server

_CHOICES = "`lcode-box models` lists some that can."


class Installed(Struct, frozen=True):
    name: str
    tools: bool
    thinking: bool
    cloud: bool
    trained_context: int | None


async def choose(server: Server, name: str | None) -> Installed:
    """The named model, or else the best local one. Either can call tools."""
    if not name:
        return await _best(server)
    try:
        model = await _show(server, name)
    except UnknownModel:
        others = ", ".join(entry["name"] for entry in (await _listed(server))[:20])
        raise MissingModel(
            f"Ollama at {server.url} has no model {name}. Get it with `lcode-box models {name}` or `ollama pull {name}`"
            + (f", or pick one of these with -m: {others}." if others else ".")
        ) from None
    if not model.tools:
        raise ModelError(f"The model {name} cannot call tools. Pick another with -m. {_CHOICES}")
    return model


async def sizes(server: Server) -> dict[str, int]:
    """The bytes of each installed model."""
    return {entry["name"]: count(entry, "size") for entry in await _listed(server)}


async def placements(server: Server) -> dict[str, str]:
    """Where each loaded model sits, by its `tagged` name."""
    found = {}
    for entry in await _listed(server, "/api/ps"):
        size, on_gpu = count(entry, "size"), count(entry, "size_vram")
        share = "CPU" if on_gpu <= 0 else "GPU" if on_gpu >= size else f"{100 * on_gpu // size}% GPU"
        found[tagged(entry["name"])] = share
    return found


def tagged(name: str) -> str:
    """One spelling for all the names that Ollama takes for the same model."""
    return (name if ":" in name.rpartition("/")[2] else f"{name}:latest").lower()


async def _best(server: Server) -> Installed:
    local = [entry["name"] for entry in await _listed(server) if not _in_cloud(entry["name"], entry)]
    for name in sorted(local, key=_rank):
        with suppress(ModelError):  # One damaged model must not hide the others.
            model = await _show(server, name)
            if model.tools and not model.cloud:
                return model
    raise MissingModel(f"Ollama at {server.url} has no local model that can call tools. {_CHOICES}")


def _rank(name: str) -> int:
    """A variant such as `qwen3.5:9b-q8_0` ranks with its base."""
    ranks = (rank for rank, base in enumerate(CATALOGUE) if f"{name}-".startswith(f"{base.name}-"))
    return next(ranks, len(CATALOGUE))


def _in_cloud(name: str, facts: dict[str, Any]) -> bool:
    return bool(facts.get("remote_host") or facts.get("remote_model")) or name.endswith((":cloud", "-cloud"))


async def _listed(server: Server, path: str = "/api/tags") -> list[dict[str, Any]]:
    match await server.ask(path):
        case {"models": list() | None as models}:
            return [each for each in models or () if isinstance(each, dict) and type(each.get("name")) is str]
    raise not_ollama(server.url, "no list of models")


async def _show(server: Server, name: str) -> Installed:
    shown = await server.ask("/api/show", {"model": name})
    capabilities, facts = shown.get("capabilities"), shown.get("model_info")
    if not isinstance(capabilities, list):
        raise not_ollama(server.url, "it names no capabilities; if it is an old Ollama, update it")
    length = facts.get(f"{facts.get('general.architecture')}.context_length") if isinstance(facts, dict) else 0
    return Installed(
        name,
        tools="tools" in capabilities,
        thinking="thinking" in capabilities,
        cloud=_in_cloud(name, shown),
        trained_context=length if isinstance(length, int) and length > 0 else None,
    )
