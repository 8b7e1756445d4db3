"""Downloads a model's files from Hugging Face. A download that was cut goes on where it stopped."""

import asyncio
import hashlib
import os
import re
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
from msgspec import Struct

from lcode_box.box.certificates import host_bundle
from lcode_box.errors import ModelError
from lcode_box.models.address import sendable
from lcode_box.models.decoding import decoded
from lcode_box.models.sources import is_needed

_PATIENCE = httpx.Timeout(300, connect=20)


class File(Struct, frozen=True):
    name: str
    size: int
    sha256: str | None
    """Listed only for the large ones."""


class Repository:
    def __init__(self, name: str) -> None:
        self.name = name

    async def files(self) -> list[File]:
        async with self._get(f"/api/models/{self.name}/tree/main", {}) as response:
            listed = decoded((await response.aread()).decode(errors="replace"))
        files = []
        for entry in listed if isinstance(listed, list) else ():
            match entry:
                case {"type": "file", "path": str(name), "size": int(size)} if is_needed(name):
                    files.append(File(name, size, (entry.get("lfs") or {}).get("oid")))
        return files

    async def download(self, file: File, folder: Path, on_bytes: Callable[[int], None]) -> None:
        """`on_bytes` gets how much of the file is here."""
        path = folder / file.name
        if not file.sha256:  # Nothing would tell if a part of it came from an older version.
            path.unlink(missing_ok=True)
        with path.open("ab") as output:
            if (have := output.tell()) < file.size:
                headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
                async with self._get(f"/{self.name}/resolve/main/{file.name}", headers) as response:
                    if response.status_code != httpx.codes.PARTIAL_CONTENT:
                        have = output.truncate(0)
                    async for data in response.aiter_bytes():
                        on_bytes(have := have + output.write(data))
        if have != file.size or (file.sha256 and await asyncio.to_thread(_sha256, path) != file.sha256):
            path.unlink()
            raise ModelError(f"{file.name} of {self.name} arrived damaged. Run the same command to fetch it anew.")

    @asynccontextmanager
    async def _get(self, path: str, headers: dict[str, str]) -> AsyncIterator[httpx.Response]:
        if token := sendable(os.environ.get("HF_TOKEN"), "HF_TOKEN"):  # httpx drops it at a redirect to another host.
            headers = headers | {"Authorization": f"Bearer {token}"}
        url = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/") + path
        trusted = ssl.create_default_context(cadata=host_bundle().decode() or None)
        try:
            async with (
                httpx.AsyncClient(verify=trusted, timeout=_PATIENCE, follow_redirects=True) as client,
                client.stream("GET", url, headers=headers) as response,
            ):
                if not response.is_success:
                    raise ModelError(
                        f"Hugging Face refused {self.name} (HTTP {response.status_code}). Check the name, and set "
                        "HF_TOKEN for a gated model. Or give -m a GGUF file or a model's folder."
                    )
                yield response
        except (httpx.HTTPError, httpx.InvalidURL, ssl.SSLError, ImportError, ValueError) as error:
            cause = re.sub(r"//\S*@", "//***@", str(error))[:200] or type(error).__name__  # It may quote a proxy.
            raise ModelError(
                f"The download of {self.name} from Hugging Face failed ({cause}). "
                "The same command goes on where it stopped. Behind a proxy, set https_proxy and SSL_CERT_FILE. "
                "With no network, give -m a GGUF file or a model's folder."
            ) from None


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
