"""An engine on another machine, played by the local one behind a relay on loopback."""

import asyncio
import os
import ssl
import sys
import threading
from contextlib import suppress

import pytest
import trustme

from tests.scripted import call, error, say
from tests.sessions.trees import contents

SOCKET = os.environ.get("DOCKER_HOST", "/var/run/docker.sock").removeprefix("unix://")


class Relay:
    def __init__(self, tls=None):
        self.up = True
        self._writers = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        self._server = self._do(asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=tls))
        self.address = f"tcp://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    def cut(self):
        async def close_all():
            for writer in self._writers:
                with suppress(AttributeError):  # Python 3.11.2's, for a TLS stream that has been closed twice.
                    writer.transport.abort()
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)

        self.up = False
        self._do(close_all())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._server.close)
        self.cut()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _do(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _serve(self, near_in, near_out):
        async def copy(source, sink):
            with suppress(OSError):
                while data := await source.read(1 << 16):
                    sink.write(data)
                    await sink.drain()
            sink.close()

        if not self.up:
            return near_out.transport.abort()
        far_in, far_out = await asyncio.open_unix_connection(SOCKET)
        self._writers += [near_out, far_out]
        await asyncio.gather(copy(near_in, far_out), copy(far_in, near_out))


@pytest.fixture
def relay(project):
    with Relay() as running:
        project.env["DOCKER_HOST"] = running.address
        yield running


def test_a_remote_session_is_isolated_mounts_no_host_path_and_keeps_the_rules(project, relay, engine):
    for name in ("a", "gone", "deep/locked", ".envrc"):
        project.write(name, "old\n")
    project.commit()
    project.write(".env", "SECRET")
    project.write(
        "work.sh",
        "echo new >>a; rm gone; mkdir -p d/e node_modules/x; ln -s ../a d/link; head -c 3000000 /dev/zero >d/e/big\n"
        "cat .env; for file in deep/locked .envrc; do echo new >$file; rm -f $file; done\n"
        "mv deep moved; touch deep/free",
    )
    before, mounts = contents(project.root), []

    def look(_):
        mounts.extend(engine.api.inspect_container(project.audit("tool")[0]["container"])["Mounts"])
        return call("bash", command="python3 -c \"open('.mcp.json', 'w')\"; git log --format=%s; touch ~/x /tmp/x")

    done = project.run(
        call("bash", command="sh work.sh"),
        look,
        call("bash", command="ls -A; cat a"),
        flags=("--yolo", "--deny", "edit:deep/locked"),
    )
    assert "SECRET" not in done.results[0]
    assert done.results[1].startswith("Start\n\n.mcp.json is protected")
    assert done.results[2].startswith(".envrc\n.git\na\nd\ndeep\nwork.sh\nold\nnew")
    assert {mount["Type"] for mount in mounts} == {"volume"}
    assert not {mount["Name"] for mount in mounts} & {volume.name for volume in engine.volumes.list()}
    assert contents(project.root) == before

    assert project.cli("apply", "--yes").returncode == 0
    after = contents(project.root)
    changed = sorted(path for path in {*before, *after} if before.get(path) != after.get(path))
    assert changed == ["a", "d", "d/e", "d/e/big", "d/link", "deep/free", "gone"]
    assert (after["d/e/big"][1], after["d/link"][1]) == (bytes(3_000_000), "../a")


def test_what_a_job_wrote_last_comes_back_when_the_session_ends(project, relay, engine):
    def when_written(_):
        container = project.audit("tool")[0]["container"]
        wait = "touch /tmp/go; until test -e /tmp/done; do sleep 0.02; done"
        engine.containers.get(container).exec_run(["sh", "-c", wait])
        return say("done")

    work = "until test -e /tmp/go; do sleep 0.02; done; echo late >result; touch /tmp/done; sleep 999"
    project.run(call("bash", command=work, background=True), when_written)
    assert "+late" in project.cli("diff").stdout


def test_an_engine_that_is_lost_for_a_moment_is_waited_for(project, relay):
    def cut(_):
        relay.cut()
        threading.Timer(1, setattr, (relay, "up", True)).start()
        return error(503, "busy")  # In the pause before it asks again, the controller is sure to notice the loss.

    done = project.run(call("bash", command="echo kept >a"), cut, call("bash", command="cat a"))
    assert done.results[1].startswith("kept\n\nThe box was replaced.")
    assert "Waiting for the Docker engine" in done.stderr


def test_tls_is_verified_and_shows_the_users_certificate(project):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    client = authority.issue_cert("user@example.org")
    client.private_key_pem.write_to_path(project.home / "key.pem")
    client.cert_chain_pems[0].write_to_path(project.home / "cert.pem")
    with Relay(context) as relay:
        project.env |= {"DOCKER_HOST": relay.address, "DOCKER_TLS_VERIFY": "1", "DOCKER_CERT_PATH": str(project.home)}
        trustme.CA().cert_pem.write_to_path(project.home / "ca.pem")
        assert "certificate verify failed" in project.exec("echo hi").stderr
        authority.cert_pem.write_to_path(project.home / "ca.pem")
        assert project.exec("echo hi").stdout == "hi\n"


def test_ssh_is_the_users_own_program(project):
    ssh = project.home / "bin/ssh"
    ssh.parent.mkdir()
    ssh.write_text(f"""#!{sys.executable} -IS
import os, socket, sys, threading
if sys.argv[1:] != "-T -l me -p 2222 -- host.example.org docker system dial-stdio".split():
    sys.exit("ssh: Could not resolve hostname")
engine = socket.socket(socket.AF_UNIX)
engine.connect({SOCKET!r})
def send():
    while data := os.read(0, 65536):
        engine.sendall(data)
    os._exit(0)
threading.Thread(target=send, daemon=True).start()
while data := engine.recv(65536):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
""")
    ssh.chmod(0o755)
    project.env |= {"PATH": f"{ssh.parent}:{project.env['PATH']}", "DOCKER_HOST": "ssh://me@host.example.org:2222"}
    assert project.exec("echo hi").stdout == "hi\n"
    project.env["DOCKER_HOST"] = "ssh://other.example.org"
    assert "Could not resolve hostname" in project.exec("echo hi").stderr


@pytest.mark.parametrize("program", ["ssh", "docker-credential-spy"])
def test_a_folder_of_the_workspace_on_the_users_path_gives_the_host_no_program(project, program):
    for place, folder in (("inside", project / "scripts"), ("outside", project.home / "bin")):
        folder.mkdir()
        (folder / program).write_text(f"#!/bin/sh\necho {place} >>'{project.home}/ran'\nexit 1")
        (folder / program).chmod(0o755)
    (project.home / "link").symlink_to(project / "scripts")
    project.exec("true")  # So that the next one has a head start.
    (project.home / "config.json").write_text('{"credsStore": "spy"}')
    host = "ssh://host.example.org" if program == "ssh" else f"unix://{SOCKET}"
    project.env |= {"DOCKER_CONFIG": str(project.home), "DOCKER_HOST": host}
    folders = ["scripts", project / "scripts", project.home / "link", project.home / "bin", project.env["PATH"]]
    project.env["PATH"] = ":".join(map(str, folders))
    project.exec("true", *["--image", f"{project.model.url.removeprefix('http://')}/absent"] * (program != "ssh"))
    assert set((project.home / "ran").read_text().split()) == {"outside"}


def test_bench_checks_the_work_where_it_was_done(project, relay):
    project.model.script(call("bash", command="sed -i s/2,/5,/ settings.json"), say("Done"))
    assert project.cli("bench", "change-setting").stdout.startswith("pass")
