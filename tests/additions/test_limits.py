"""The limits of docs/limits.md on MCP servers and the web: what is at one works, and a little more does not."""

import asyncio
import gzip
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from lcode_box.box.deadlines import Deadlines
from lcode_box.errors import ToolError
from lcode_box.servers.connection import Connection
from lcode_box.servers.in_box import stdio_in_box
from lcode_box.tools import main_text, web
from lcode_box.tools.tool import Target, variant
from tests.additions.test_mcp import servers
from tests.network.servers import Answering, serving
from tests.scripted import call

MB = 1 << 20


def answer(request, pages=1):
    """The server's line for a request. The tool's reply is as long as its `size`."""
    given = request.get("params") or {}
    page = int(given.get("cursor") or 1)
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "a", "version": ""}},
        "tools/list": {"tools": [{"name": f"t{page}", "inputSchema": {"type": "object"}}]}
        | ({"nextCursor": str(page + 1)} if page < pages else {}),
        "tools/call": {"content": [{"type": "text", "text": "@"}]},
    }.get(request["method"])
    line = json.dumps({"jsonrpc": "2.0", "id": request.get("id"), "result": result}).encode()
    return result and line.replace(b"@", b"a" * max(1, given.get("arguments", {}).get("size", 0) - len(line) + 1))


def over_stdio(ask, pages=1, before=b""):
    """A stand-in for the box passes on the server's output, in pieces as the worker does."""

    async def run(command, job):
        async def write(data):
            if line := answer(request := json.loads(data), pages):
                output = before * (request["method"] == "tools/call") + line + b"\n"
                for at in range(0, len(output), 1 << 16):
                    command.on_output(0, output[at : at + (1 << 16)])

        job.write = write
        await asyncio.Event().wait()

    async def main():
        connection = Connection(
            "a", lambda: stdio_in_box(SimpleNamespace(run=run), "a", ["a"], {}, "/"), 5, Deadlines()
        )
        try:
            return await ask(connection)
        finally:
            await connection.aclose()

    return asyncio.run(main())


def test_a_line():
    assert over_stdio(lambda server: server.call("t1", {"size": 16 * MB}))[1]
    with pytest.raises(ToolError, match="16 MiB"):
        over_stdio(lambda server: server.call("t1", {"size": 16 * MB + 1}))


@pytest.mark.parametrize("count", [999, 5000])
def test_an_answer_outlives_a_flood_of_unread_messages(count):
    note = b'{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":1}}\n'
    assert over_stdio(lambda server: server.call("t1", {}), before=note * count) == ("a", True)


@pytest.mark.parametrize("pages", [20, 21])
def test_pages_of_tools(pages):
    assert len(over_stdio(Connection.tools, pages)) == 20


class Sized(Answering):
    def do_POST(self):
        line = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if self.path == "/events":
            self.send(200 if line else 202, "text/event-stream", b"data: %b\n\n" % line if line else b"")
        else:
            self.send(200 if line else 202, "application/json", line or b"")

    def do_GET(self):
        self.send(200, "text/plain", b"a" * int(self.path[1:]))


@pytest.fixture
def address():
    with serving(Sized) as server:
        yield server.endpoint


@pytest.mark.parametrize("path", ["json", "events"])
def test_a_reply_over_http(project, address, path):
    (project.config_folder / "mcp.json").write_text(servers(far={"url": f"http://{address}/{path}", "timeout": 20}))
    calls = (call("mcp__far__t1", size=size) for size in (64 * MB - 8, 64 * MB + 1, 1))
    fine, over, again = project.run(*calls, flags=("--yolo", "--allow", f"web:{address}")).results
    assert (fine[:3], "too large" in over, again) == ("aaa", True, "a"), (fine[:300], over[:300])


def test_a_page(project, address):
    calls = (call("web_fetch", url=f"http://{address}/{size}") for size in (3 * MB, 3 * MB + 1))
    whole, cut = project.run(*calls, flags=("--yolo", "--allow", f"web:{address}")).results
    assert (whole[:3], "Only the first" in whole, "Only the first" in cut) == ("aaa", False, True)


def test_the_time_to_find_a_pages_main_text(tmp_path, monkeypatch):
    assert asyncio.run(web._main_text("<html><body><p>a</p></body></html>")) == "a"
    (hasty := tmp_path / "hasty.py").write_text(Path(main_text.__file__).read_text().replace("= 15", "= 1"))
    monkeypatch.setattr(main_text, "__file__", str(hasty))
    with pytest.raises(ToolError, match="could not be found"):
        asyncio.run(web._main_text(f"<html><body>{'<p><b>a</b></p>' * 200_000}</body></html>"))


def search(body, **headers):
    class SearXNG(Answering):
        def do_GET(self):
            assert self.headers["Accept-Encoding"] == "identity"
            self.send(200, "application/json", body, **headers)

    with serving(SearXNG) as server:
        tool = variant(web.WebSearch, "", provider=f"http://{server.endpoint}")(query="a")
        return asyncio.run(tool.run(SimpleNamespace(room=4000), Target("a test"))).text


def results(*titles):
    return json.dumps({"results": [{"title": title, "url": "u"} for title in titles]}).encode()


def test_a_searchs_reply():
    assert search(results("a").ljust(3 * MB)) == "a\nu\n"
    with pytest.raises(ToolError, match="over 3 MiB"):
        search(results("a").ljust(3 * MB + 1))
    with pytest.raises(ToolError, match="search failed"):
        search(gzip.compress(results("a").ljust(4 * MB)), **{"Content-Encoding": "gzip"})
    with pytest.raises(ToolError, match="search failed"):
        search(b"[" * MB)


def test_a_searchs_results():
    assert search(results(*"123456789")).split()[::2] == [*"12345678"]
    assert search(results("a" * 5000)) == "a" * 4000 + "\n[... 1,003 more characters cut]"
