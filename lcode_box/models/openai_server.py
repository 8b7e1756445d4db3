"""HTTP to one OpenAI-style server: its address, its key, its event stream and its errors."""

import re
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from msgspec.structs import replace
from pydantic import ValidationError

from lcode_box.errors import ModelError
from lcode_box.models.address import Address, parse_host, sendable
from lcode_box.models.connection import Response
from lcode_box.models.decoding import decoded
from lcode_box.models.failures import ContextOverflow, Transient, Unusable, refusal
from lcode_box.models.openai_wire import Assembly
from lcode_box.models.server import Server

_PLACE = re.compile(r"(?P<root>\w+://[^/]+.*?)(?P<api>/v\d+(?:[a-z]+\d*)?(?:/.*?)??)?(?:/chat/completions)?")
_END = b'{"done":true}'
_CHECK_ADDRESS = "Check --base-url, or `base_url` in the config."


class KeyRefused(ModelError):
    """The server wants a key, or another one."""


def parse_base_url(text: str) -> Address:
    url = text.strip() if "://" in text else f"http://{text.strip()}"
    with suppress(ValueError, ModelError):
        # Ollama's reading fills in a missing host and a faulty port, which would send the key elsewhere.
        parts = urlsplit(url)
        if parts.hostname and parts.port != 0 and "@" not in parts.path + parts.query + parts.fragment:
            return parse_host(url)
    raise ModelError(f"The base URL is not one like http://localhost:8080/v1. {_CHECK_ADDRESS}")


class OpenAIServer(Server):
    title = "the model server"
    start_it = "Start it, or check --base-url, or `base_url` in the config."
    check_address = _CHECK_ADDRESS

    def __init__(self, base_url: str, api_key: str | None) -> None:
        self._key = key = sendable(api_key, "LCODE_BOX_API_KEY")
        address = parse_base_url(base_url)
        place = _PLACE.fullmatch(address.url)
        assert place
        self.api = place["api"] or "/v1"
        """The path of the common API. A server's own endpoints lie beside it."""
        super().__init__(replace(address, url=place["root"]), key)

    async def complete(self, body: bytes, assembly: Assembly) -> dict[str, Any]:
        """Stream one reply into `assembly`, and return its closing chunk."""
        try:
            await self.stream(f"{self.api}/chat/completions", body, assembly.add)
        except ValidationError:
            raise self.foreign("a chunk of the wrong shape") from None
        if (last := assembly.last()) is None:
            raise self._cut()
        return last

    async def _lines(self, response: Response) -> AsyncIterator[bytearray]:
        """The data of each event, and then an end in the form that `stream` knows."""
        async for line in super()._lines(response):
            field, _, data = line.partition(b":")
            if field == b"error":  # From an older llama.cpp.
                raise self._refusal(200, decoded(data.decode(errors="replace")))
            if field == b"data" and data.strip():
                yield bytearray(_END) if data.strip() == b"[DONE]" else data
            elif bytes(field.strip()) not in (b"", b"data", b"event", b"id", b"retry"):
                raise self.foreign("no event stream")
        yield bytearray(_END)

    def _object(self, data: bytearray) -> dict[str, Any]:
        value = decoded(data.decode(errors="replace"))
        if not isinstance(value, dict):
            raise self._cut() if data.lstrip().startswith(b"{") else self.foreign("no JSON object")
        return value

    def _refusal(self, status: int, answer: Any) -> ModelError:
        text = _complaint(answer)
        text = " ".join((text.replace(self._key, "***") if self._key else text)[:300].split())
        said = f"The model server at {self.url} answered: {text.rstrip('.') or f'HTTP {status}'}."
        if 300 <= status < 400:
            return ModelError(f"{said} That is a redirect, which is not followed. Give the final URL as base URL.")
        if status in (401, 403):
            return KeyRefused(f"{said} Set LCODE_BOX_API_KEY to a key that it accepts.")
        kind = refusal(self.url, status, text)
        if isinstance(kind, ContextOverflow | Unusable):
            return kind
        if re.search("context (length|size|window)|maximum model length", text, re.IGNORECASE) and status != 429:
            return ContextOverflow(text)
        if status in (200, 408, 429) or status >= 500:
            return Transient(f"{said} Its log may say why.")
        if status in (404, 405):
            return self.foreign(text or f"HTTP {status}")
        return ModelError(f"{said} Check that it was started with tool calls enabled.")

    def foreign(self, answer: str) -> ModelError:
        return ModelError(f"{self.url}{self.api} is not an OpenAI-style API ({answer}). {self.check_address}")

    def _cut(self) -> Transient:
        return Transient(f"The model server at {self.url} broke off its reply. Its log may say why.")


def _complaint(answer: Any) -> str:
    match answer:
        case {"error": {"message": str(text)}} | {"error": str(text)} | {"message": str(text)} | {"detail": str(text)}:
            return text
    return ""
