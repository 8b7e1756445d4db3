"""Runs the examples of docs/extending.md as they stand there."""

import asyncio
import io
import json
import os
import re
import tarfile
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

from mcp import Client, StdioServerParameters, stdio_client

from tests.additions.test_mcp import SERVER, Remote
from tests.hooks.test_recipes import blocks
from tests.product import COMMAND, Project
from tests.scripted import ScriptedModel, call, say


def example(heading):
    return blocks(heading, "extending.md")[0]


def test_the_subagent(tmp_path, default_image):
    with ScriptedModel(models=("scripted", "qwen3.5:4b")) as model:
        project = Project(tmp_path, model)
        project.write("a.py", "def old(): pass\n")
        project.write(".lcode/agents/reviewer.md", example("Subagents\n"))
        project.commit()
        project.write("a.py", "def new(): pass\n")
        looking = call("bash", command="git diff") + call("grep", pattern="new") + call("bash", command="touch b")
        delegating = call("agent", type="reviewer", task="Review")
        done = project.run(delegating, looking, say("`new` has no test"), flags=("--trust", "-m", "scripted"))
    main, _, last, _ = model.requests
    assert "reviewer Reviews a change for missing tests" in json.dumps(main["tools"])
    tools = {tool["function"]["name"] for tool in last["tools"]}
    assert (last["model"], tools) == ("qwen3.5:4b", {"read_file", "grep", "bash"})
    diff, found, refused = (message["content"] for message in last["messages"][-3:])
    assert ("+def new" in diff, "a.py" in found, refused[:6]) == (True, True, "Denied")
    assert done.results == ["`new` has no test"]


class Hosts(Remote):
    """Also an npm registry, whose one package is the tests' own server."""

    def do_GET(self):
        manifest = {"name": "tickets-mcp", "version": "1.0.0", "bin": "server.py"}
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as package:
            for name, text in ("package.json", json.dumps(manifest)), ("server.py", f"#!/usr/bin/python3\n{SERVER}"):
                (entry := tarfile.TarInfo(f"package/{name}")).size = len(text)
                package.addfile(entry, io.BytesIO(text.encode()))
        manifest["dist"] = {"tarball": f"http://{self.headers['Host']}/package.tgz"}
        listing = {"name": "tickets-mcp", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}}
        self.send_response(405 if self.path == "/mcp" else 200)
        self.end_headers()
        self.wfile.write(packed.getvalue() if self.path.endswith(".tgz") else json.dumps(listing).encode())


def test_the_mcp_servers_that_need_no_public_index(project):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hosts) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        file = json.loads(re.sub(r"https://\w+\.example\.org", f"http://{address}", example("MCP servers")))
        file["mcpServers"]["time"]["disabled"] = True
        (project.config_folder / "mcp.json").write_text(json.dumps(file))
        project.env |= {"TICKETS_TOKEN": "one", "DOCS_TOKEN": "two"}
        calls = call("mcp__tickets__shell", command="echo $TOKEN"), call("mcp__docs__who")
        done = project.run(*calls, flags=("--allow", f"web:{address}", "--allow", "mcp:docs", "--allow", "mcp:tickets"))
        server.shutdown()
    assert done.results == ["one", "Bearer two"], done.stderr


def test_the_server_for_other_agents(project):
    entry = json.loads(example("For other agents").replace("/path/to/project", str(project.root)))["mcpServers"]["box"]
    env = project.env | {"PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}"}

    async def client():
        with (project.home / "log").open("w") as log:
            async with Client(stdio_client(StdioServerParameters(**entry, env=env, cwd="/"), errlog=log)) as session:
                return await session.call_tool("bash", {"command": "hostname | tee made"})

    assert (asyncio.run(client()).content[0].text, (project / "made").read_text()) == ("box", "box\n")
