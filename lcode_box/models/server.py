"""HTTP to one Ollama: JSON objects come back, or a `ModelError`."""

import asyncio
import json
import os
from base64 import b64encode
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from lcode_box.errors import ModelError
from lcode_box.models.address import Address
from lcode_box.models.connection import Broken, Connection, NotConnected, Request, Response
from lcode_box.models.decoding import decoded
from lcode_box.models.draft import count
from lcode_box.models.failures import CHECK_ADDRESS, Transient, Unreachable, not_ollama, refusal

CONNECT_SECONDS = 5
LOOKUP_SECONDS = 30
SILENCE_SECONDS = 2 * 3600
"""Ollama sends nothing while it loads a model and reads the prompt, which on a CPU can take an hour."""
MAX_OBJECT_BYTES = 8 << 20


class Server:
    """A subclass for another kind of server words the errors its own way."""

    title = "Ollama"
    start_it = "Start it with `ollama serve`, or set OLLAMA_HOST to where it runs."
    check_address = CHECK_ADDRESS

    def __init__(self, address: Address, key: str = "") -> None:
        """A `key` is sent in place of the address's login."""
        self.url = address.url
        headers = {"User-Agent": "lcode-box", "Content-Type": "application/json", "Accept-Encoding": "identity"}
        if key:
            headers["Authorization"] = f"Bearer {key}"
        elif address.login:
            headers["Authorization"] = f"Basic {b64encode(os.fsencode(':'.join(address.login))).decode()}"
        self._connection = _connection(address, headers)

    async def ask(self, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        """One object, in answer to a POST of `body`, or to a GET without one."""
        content = None if body is None else json.dumps(body).encode()
        async with self._request(path, content, LOOKUP_SECONDS) as response:
            return self._object(await self._read(response))

    async def stream(self, path: str, body: bytes, on_chunk: Callable[[dict[str, Any]], None]) -> dict[str, Any]:
        """Pass on each chunk up to the one that marks the end, and return that one."""
        async with self._request(path, body, SILENCE_SECONDS) as response:
            lines = self._lines(response)
            async for line in lines:
                chunk = self._object(line)
                if chunk.get("error"):
                    raise self._refusal(200, chunk)
                on_chunk(chunk)
                if chunk.get("done") is True or chunk.get("status") == "success":
                    # Only a response that is read to its end leaves the connection open for the next.
                    with suppress(TimeoutError, Broken, ModelError):
                        async with asyncio.timeout(1):
                            await anext(lines, None)
                    return chunk
        raise self._cut()

    async def work(self, path: str, body: dict[str, Any], progress: Callable[[str, int, int], None]) -> None:
        """A pull or an import. `progress` gets its status, and how many of how many bytes are done."""

        def report(chunk: dict[str, Any]) -> None:
            progress(str(chunk.get("status", "")), count(chunk, "completed"), count(chunk, "total"))

        await self.stream(path, json.dumps(body).encode(), report)

    async def store(self, digest: str, content: AsyncIterator[bytes]) -> None:
        """Upload a part of a model, unless Ollama has it."""
        with suppress(NotConnected, Broken, TimeoutError):
            question = Request("HEAD", f"/api/blobs/{digest}", None, CONNECT_SECONDS, LOOKUP_SECONDS)
            async with self._connection.send(question) as response:
                if response.status == 200:
                    return
        async with self._request(f"/api/blobs/{digest}", content, SILENCE_SECONDS):
            pass

    def foreign(self, answer: str) -> ModelError:
        """For an answer that this kind of server never gives."""
        return not_ollama(self.url, answer)

    async def aclose(self) -> None:
        await self._connection.aclose()

    @asynccontextmanager
    async def _request(
        self, path: str, body: bytes | AsyncIterator[bytes] | None, patience: float
    ) -> AsyncIterator[Response]:
        request = Request("POST" if body else "GET", path, body, CONNECT_SECONDS, patience)
        try:
            async with self._connection.send(request) as response:
                if response.status not in (200, 201):
                    answer = decoded((await self._read(response)).decode(errors="replace"))
                    raise self._refusal(response.status, answer)
                yield response
        except NotConnected as error:
            raise Unreachable(
                f"Cannot reach {self.title} at {self.url} ({str(error) or 'no answer'}). {self.start_it}"
            ) from None
        except TimeoutError:
            raise ModelError(f"{self.title} at {self.url} said nothing for {patience} s. Restart it.") from None
        except Broken as error:
            raise Transient(
                f"The connection to {self.title} at {self.url} broke ({str(error)[:200] or 'closed'}). "
                f"Its log may say why. {self.check_address}"
            ) from None

    async def _read(self, response: Response) -> bytearray:
        body = bytearray()
        async for data in response.body:
            self._grow(body, data)
        return body

    async def _lines(self, response: Response) -> AsyncIterator[bytearray]:
        pending = bytearray()
        async for data in response.body:
            self._grow(pending, data)
            if b"\n" in data:
                *lines, pending = pending.split(b"\n")
                for line in filter(bytearray.strip, lines):
                    yield line
        if pending.startswith(b"{") and isinstance(decoded(pending.decode(errors="replace")), str):
            raise self._cut()
        if pending.strip():
            yield pending

    def _grow(self, buffer: bytearray, data: bytes) -> None:
        buffer += data
        if len(buffer) > MAX_OBJECT_BYTES:
            raise self.foreign(f"over {MAX_OBJECT_BYTES >> 20} MiB in one piece")

    def _object(self, data: bytearray) -> dict[str, Any]:
        value = decoded(data.decode(errors="replace"))
        if not isinstance(value, dict):
            raise self.foreign(f"it sent {bytes(data[:40])!r}")
        return value

    def _refusal(self, status: int, answer: Any) -> ModelError:
        error = answer.get("error") if isinstance(answer, dict) else None
        return refusal(self.url, status, str(error) if error else None)

    def _cut(self) -> Transient:
        return Transient(
            f"Ollama at {self.url} broke off its reply, as it does when a model repeats itself. "
            "If this goes on, pick another model with -m."
        )


def _connection(address: Address, headers: dict[str, str]) -> Connection:
    if address.loopback and address.url.startswith("http:") and address.url.isascii():
        from lcode_box.models.loopback import Loopback

        return Loopback(address.url, headers)
    from lcode_box.models.remote import Remote

    return Remote(address, headers)
