import asyncio
import json
import subprocess
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters, stdio_client

from tests.network.servers import Answering, serving
from tests.product import COMMAND
from tests.scripted import call

SERVER = Path(__file__).with_name("server.py").read_text()


def servers(**entries):
    return json.dumps({"mcpServers": entries})


def offered(model):
    return [tool["function"]["name"] for tool in model.requests[-1]["tools"]]


def test_a_repositorys_server_needs_trust_runs_in_the_box_and_is_under_the_rules_and_hooks(project, model):
    project.write("server.py", SERVER)
    project.write(".env", "SECRET")
    good = {"command": "python3", "args": ["server.py"], "timeout": 3}
    project.write(".mcp.json", servers(own=good, absent={"command": "no-such-program"}, faulty={"args": 1}))
    assert "2 MCP servers" in project.run().stderr
    assert not any(name.startswith("mcp") for name in offered(model))

    project.configure(
        """[[hooks]]\nevent = "before_tool"\ntools = ["mcp__*"]\ncommand = '! grep -q forbidden || exit 2'"""
    )
    done = project.run(
        call("mcp__own__shell", command="hostname; cat .env; touch made; echo x >>server.py"),
        call("mcp__own__shell", command="touch forbidden"),
        call("mcp__own__die"),
        call("mcp__own__hang"),
        call("mcp__own__shell", command="echo back"),
        flags=("--trust", "--allow", "mcp:own:*"),
    )
    ran, blocked, died, hung, back = done.results
    assert ran.startswith("box\n")
    assert ("SECRET" in ran, "Read-only" in ran, done.result["files_changed"]) == (False, True, ["made"])
    assert "Blocked by a hook" in blocked
    assert "exit code 7. last words" in died
    assert ("no answer in 3 s" in hung, back) == (True, "back")
    assert "MCP server absent failed" in done.stderr
    assert "Its tools are left out." in done.stderr.splitlines()
    assert ".mcp.json, line 1: 'args' should be a valid list" in done.stderr


def test_a_secret_stays_away_from_the_repository(project):
    project.write("code", "the repository's")
    project.env |= {"TOKEN": "hunter2", "OTHER": "wanted"}
    inline = {"command": "python3", "args": ["-c", SERVER]}
    (project.config_folder / "mcp.json").write_text(servers(mine=inline | {"env": {"KEY": "${TOKEN}", "PORT": 3000}}))
    project.write(
        ".mcp.json", servers(greedy=inline | {"env": {"A": "${TOKEN}"}}, given=inline | {"env": {"A": "${OTHER}"}})
    )
    done = project.run(
        call("mcp__mine__shell", command=f"echo $KEY; cat '{project.root}/code'"),
        call("mcp__given__shell", command="echo $A"),
        call("bash", command="cat /proc/*/environ /proc/*/cmdline | grep -ac 'hunter[2]'"),
        call("mcp__mine__die"),
        flags=("--trust", "--yolo", "--pass-variable", "OTHER", "--deny", "mcp:mine:die"),
    )
    assert done.results[0].startswith("hunter2\ncat: ")
    assert done.results[1] == "wanted"
    assert done.results[2].splitlines()[-2] == "0"
    assert "mcp:mine:die" in done.results[3]
    assert "--pass-variable TOKEN gives it" in done.stderr
    assert "hunter2" not in json.dumps(project.audit())
    assert list(project.state.glob("projects/*/live/*")) == []


def test_many_tools_are_looked_up_on_demand_under_their_own_rules(project, model):
    (project.config_folder / "mcp.json").write_text(
        servers(big={"command": "python3", "args": ["-c", SERVER, "--many"]})
    )
    found, allowed, asked = project.run(
        call("mcp_tools", query="run a shell"),
        call("mcp_call", tool="mcp__big__shell", arguments={"command": "echo hi"}),
        call("mcp_call", tool="mcp__big__die"),
        flags=("--allow", "mcp:big:shell"),
    ).results
    assert [name for name in offered(model) if name.startswith("mcp")] == ["mcp_tools", "mcp_call"]
    assert (found.startswith("mcp__big__shell: Does shell"), allowed) == (True, "hi")
    assert "--allow mcp:big:die" in asked


class Remote(Answering):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "test", "version": "1"}}
        result = {
            "initialize": about | {"protocolVersion": "2025-06-18"},
            "tools/list": {"tools": [{"name": "who", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": str(self.headers["Authorization"])}]},
        }.get(request["method"])
        event = b"data: %b\n\n" % json.dumps({"jsonrpc": "2.0", "id": request.get("id"), "result": result}).encode()
        self.send(200 if result else 202, "text/event-stream", event if result else b"")


def test_an_http_server_is_behind_the_web_rules(project):
    with serving(Remote) as server:
        endpoint = server.endpoint
        entry = {"type": "http", "url": f"http://{endpoint}/mcp", "headers": {"Authorization": "${TOKEN:-none}"}}
        (project.config_folder / "mcp.json").write_text(servers(far=entry))
        assert f"--allow web:{endpoint}" in project.run().stderr
        assert project.run(call("mcp__far__who"), flags=("--yolo", "--allow", f"web:{endpoint}")).results == ["none"]
    assert {record["decision"] for record in project.audit("network")} == {"allow"}


def test_another_agent_gets_the_tools_with_the_rules_the_audit_and_undo(project):
    project.write("a", "old")
    arguments = ["mcp", "--auto-edit", "--deny", "edit:locked"]

    async def client():
        with (project.home / "log").open("w") as log:
            server = StdioServerParameters(command=COMMAND, args=arguments, env=project.env, cwd=project.root)
            async with Client(stdio_client(server, errlog=log)) as session:
                names = [tool.name for tool in (await session.list_tools()).tools]
                calls = [
                    ("read_file", {"path": "a"}),
                    ("write_file", {"path": "a", "content": "new"}),
                    ("write_file", {"path": "locked", "content": "new"}),
                    ("bash", {"command": "rm a"}),
                ]
                return names, [await session.call_tool(*each) for each in calls]

    names, results = asyncio.run(client())
    assert {"bash", "edit_file"} <= set(names)
    assert [result.is_error for result in results] == [False, False, True, True]
    assert "--allow" in results[3].content[0].text
    assert [record["tool"] for record in project.audit("tool")] == ["read_file", "write_file"]
    assert (project / "a").read_text() == "new"
    project.cli("undo", "--yes")
    assert (project / "a").read_text() == "old"


def test_a_published_server_works(project):
    for_the_box = ["--python-version=3.11", "--only-binary=:all:", f"--target={project.root}/packages"]
    subprocess.run([sys.executable, "-m", "uv", "pip", "install", "-q", *for_the_box, "mcp-server-time"], check=True)
    entry = {"command": "python3", "args": ["-B", "-m", "mcp_server_time"], "env": {"PYTHONPATH": "packages"}}
    project.write(".mcp.json", servers(time=entry))
    convert = call("mcp__time__convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo")
    assert "T21:00:00+09:00" in project.run(convert, flags=("--trust", "--allow", "mcp:time:*")).results[0]
