"""Tools for the web."""

import asyncio
import json
import sys
from asyncio.subprocess import DEVNULL, PIPE
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import urlsplit

from pydantic import field_validator

from lcode_box.box.commands import Command
from lcode_box.errors import ToolError
from lcode_box.policy.network import SEARCH, format_endpoint, parse_endpoint
from lcode_box.policy.rules import Action
from lcode_box.tools import main_text
from lcode_box.tools.tool import Bench, Result, Target, Tool, cut

_FETCH = Path(__file__).parents[1] / "box/kit/fetch.py"
_SECONDS = 30
_LARGEST = 3 << 20
_MOST_RESULTS = 8


def _endpoint(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username is not None:
        raise ValueError("give an http:// or https:// address, with no login in it")
    return format_endpoint(*parse_endpoint(parts.netloc, 443 if parts.scheme == "https" else 80))


class WebFetch(Tool):
    """Get a web page's text."""

    name = "web_fetch"
    kind = "web"
    url: str

    @field_validator("url")
    @classmethod
    def _check(cls, url: str) -> str:
        _endpoint(url)
        return url

    def subject(self) -> str:
        return _endpoint(self.url)

    async def preview(self, bench: Bench, target: Target) -> str:
        return self.url if target.asked else ""

    async def run(self, bench: Bench, target: Target) -> Result:
        # From the box, so that it has the gate's verdict at each redirect, as every other program there does.
        argv = ["python3", "-I", "-S", "-c", _FETCH.read_text(), self.url, str(_LARGEST)]
        done = await bench.runner.run(Command(argv, "/", _SECONDS, "search", limit=4 * _LARGEST))
        if done.exit_code:
            raise ToolError(f"The page took over {_SECONDS} s." if done.timed_out else done.stderr.strip()[-1000:])
        kind, _, text = done.stdout.partition("\n")
        if "html" in kind:
            text = await _main_text(text)
        return Result(
            "\n".join(filter(None, [cut(text, bench.room) or "(The page has no text.)", done.stderr.strip()]))
        )


async def _main_text(page: str) -> str:
    program = await asyncio.create_subprocess_exec(
        sys.executable, "-P", main_text.__file__, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, cwd="/"
    )
    try:
        text, _ = await program.communicate(page.encode())
    finally:
        if program.returncode is None:
            program.kill()
            await program.wait()
    if program.returncode:
        raise ToolError(f"The page's text could not be found in {main_text.SECONDS} s. Look at it with curl.")
    return text.decode()


class WebSearch(Tool):
    """Search the web."""

    name = "web_search"
    kind = "web"
    provider: ClassVar[str]
    """The address of the user's SearXNG. The host asks it, so the box never gets to reach it."""
    query: str

    def action(self, path: str) -> Action:
        return Action("web", SEARCH)

    async def preview(self, bench: Bench, target: Target) -> str:
        return self.query if target.asked else ""

    async def run(self, bench: Bench, target: Target) -> Result:
        import html

        import httpx

        url = self.provider.rstrip("/").removesuffix("/search") + "/search"
        try:
            results: list[dict[str, Any]] = json.loads(await _search(url, self.query))["results"][:_MOST_RESULTS]
            found = [
                f"{each['title']}\n{each['url']}\n{html.unescape(each.get('content') or '')[:400]}" for each in results
            ]
        except (
            httpx.HTTPError,
            httpx.InvalidURL,
            TimeoutError,
            ValueError,
            KeyError,
            TypeError,
            RecursionError,
        ) as error:
            raise ToolError(
                f"The search failed ({type(error).__name__}). The user should check `search_url`."
            ) from error
        return Result(cut("\n\n".join(found), bench.room) or "No results.")


async def _search(url: str, query: str) -> bytearray:
    """The reply's body. It is never decompressed, since httpx would do that without a limit."""
    import httpx

    local, body = urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1"), bytearray()
    async with (
        asyncio.timeout(_SECONDS),
        httpx.AsyncClient(headers={"Accept-Encoding": "identity"}, trust_env=not local, timeout=None) as client,
        client.stream("GET", url, params={"q": query, "format": "json"}) as reply,
    ):
        if reply.status_code == httpx.codes.FORBIDDEN:
            raise ToolError("SearXNG refused. The user must add `json` to `search.formats` in its settings.yml.")
        async for data in reply.raise_for_status().aiter_raw():
            body += data
            if len(body) > _LARGEST:
                raise ToolError(f"SearXNG's reply is over {_LARGEST >> 20} MiB. The user should check `search_url`.")
    return body
