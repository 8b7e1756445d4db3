"""The box as the engine and a command see it."""

import hashlib
import json
import os
import signal
import socket
import subprocess
import threading

import pytest

from lcode_box.box.engine import engine_address
from tests.faults.moments import before
from tests.product import eventually
from tests.scripted import call, raw


def containers(engine, project):
    label = f"lcode-box.session={project.audit('session')[0]['session']}"
    return engine.containers.list(all=True, filters={"label": label}, ignore_removed=True)


def test_one_hardened_container_serves_the_session_and_is_gone_after_it(project, engine):
    seen = []

    def look(_):
        seen.extend(container.attrs for container in containers(engine, project))
        return call(
            "bash", command="grep -E 'CapEff|CapBnd|NoNewPrivs' /proc/self/status; touch /usr/x; ls /sys/class/net"
        )

    project.configure('memory = "300m"\ncpus = 1.5\nprocesses = 200')
    _, status = project.run(call("write_file", path="a", content="a"), look).results

    (box,) = seen
    limits = box["HostConfig"]
    assert (limits["Memory"], limits["CpuQuota"], limits["PidsLimit"]) == (300 << 20, 150_000, 200)
    assert (limits["NetworkMode"], limits["LogConfig"]["Type"], box["ExecIDs"]) == ("none", "none", None)
    outside = [mount["Source"] for mount in box["Mounts"] if not mount["Source"].startswith(str(project.state))]
    assert outside == [str(project.root)]
    assert status.count("0000000000000000") == 2
    assert "NoNewPrivs:\t1" in status
    assert "Read-only file system" in status
    assert status.endswith("\nlo")
    assert {(record["container"], record["image"]) for record in project.audit("tool")} == {(box["Id"], box["Image"])}
    assert containers(engine, project) == []
    assert list(project.state.glob("projects/*/live/*")) == []


def test_the_box_sees_the_workspace_and_nothing_else_of_the_host(project):
    project.write("inside", "in the workspace")
    (project.home / "note").write_text("at home")
    (project.root.parent / "beside").write_text("beside it")
    (project / "link").symlink_to(project.home / "note")
    project.env["API_TOKEN"] = "from the environment"
    docker_config = project.home / ".docker"
    if "DOCKER_CONTEXT" not in project.env:
        docker_config.mkdir()
        proxies = {"proxies": {"default": {"httpProxy": "http://me:hunter2@proxy.example.org"}}}
        (docker_config / "config.json").write_text(json.dumps(proxies))
        project.env["DOCKER_CONFIG"] = str(docker_config)
    port = project.model.url.rpartition(":")[2]
    reach = f"python3 -c \"import socket; socket.create_connection(('127.0.0.1', {port})); print('reached')\""

    done = project.run(
        call("bash", command=f"cat inside link ../beside {project.home}/note; env; ls /run/*.sock; {reach}"),
        call("read_file", path="link"),
        call("read_file", path="../beside"),
        call("grep", pattern="at home|beside it", path=str(project.root.parent)),
    )

    everything = "\n".join(done.results)
    assert "in the workspace" in everything
    assert "ConnectionRefusedError" in everything
    for leak in ("at home\n", "\tat home", "beside it", "from the environment", "hunter2", "docker.sock"):
        assert leak not in everything


def test_a_command_can_neither_kill_the_worker_nor_speak_on_its_channel(project):
    attack = "kill -9 1; kill -INT 1; kill -TERM 1; kill -STOP 1; echo junk >/proc/1/fd/1; head -c1 /proc/1/environ"
    first, second = project.run(call("bash", command=attack), call("bash", command="echo alive")).results
    assert first.count("Permission denied") == 2
    assert second == "alive"
    assert len({record["container"] for record in project.audit("tool")}) == 1


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
def test_a_killed_controller_leaves_no_container_and_a_record(project, engine, number):
    process = project.start("exec", "--", "echo up; sleep 999")
    assert process.stdout.readline() == "up\n"
    assert len(containers(engine, project)) == 1
    process.send_signal(number)
    process.wait()
    eventually(lambda: not containers(engine, project))
    (record,) = project.audit("tool")
    assert record["finished"] is (number != signal.SIGKILL)
    assert os.listdir(project.root) == []


def test_a_removed_box_is_replaced_and_home_and_tmp_outlive_it(project, engine):
    def remove(_):
        engine.api.remove_container(containers(engine, project)[0].id, force=True)
        return call("bash", command="cat ~/kept /tmp/kept")

    assert project.run(call("bash", command="echo a >~/kept; echo b >/tmp/kept"), remove).results[1][:4] == "a\nb\n"
    assert len({record["container"] for record in project.audit("tool")}) == 2


def test_a_fork_bomb_and_a_memory_hog_end_their_own_call_only(project):
    project.configure('memory = "200m"\nprocesses = 64')
    bomb, hog, after = project.run(
        call("bash", command="b() { b | b & }; b; sleep 0.5", timeout=3),
        call("bash", command="python3 -c 'b = b\"x\" * (1 << 30)'"),
        call("bash", command="ls -d /proc/[0-9]* | wc -l; python3 -c 'b = b\"x\" * (1 << 20)'"),
    ).results
    assert "killed" in bomb
    assert "memory limit" in hog
    assert int(after) <= 4
    assert len({record["container"] for record in project.audit("tool")}) == 1


def test_git_reads_the_repository_and_knows_the_user_but_no_credential(project):
    project.write("a.txt", "a")
    project.commit()
    project.git("remote", "add", "origin", "https://me:hunter2@example.org/a.git")
    project.git("config", "http.extraHeader", "Authorization: hunter2")
    (project.home / "work").write_text("[user]\nemail = ada@example.org\n")
    (project.home / ".gitconfig").write_text(
        f'[user]\nname = Ada L\n[github]\ntoken = hunter2\n[includeIf "gitdir:{project.root}/"]\npath = work\n'
    )
    done = project.exec("git log --format=%s; git remote -v; git var GIT_AUTHOR_IDENT; git config -l; cat .git/config")
    assert "Start\norigin\thttps://example.org/a.git" in done.stdout
    assert "Ada L <ada@example.org>" in done.stdout
    assert "hunter2" not in done.stdout


def test_git_works_in_a_linked_worktree_but_only_if_its_folder_points_back(project):
    project.write("a.txt", "a")
    project.commit()
    tree, impostor = project.root.with_name("tree"), project.root.with_name("impostor")
    project.git("worktree", "add", "-q", str(tree))
    impostor.mkdir()
    (impostor / ".git").write_bytes((tree / ".git").read_bytes())
    look = f"git status -sb; git log --format=%s; ls '{project.root}'"
    assert project.exec(look, cwd=tree).stdout == "## tree\nStart\n"
    assert project.exec(look, cwd=impostor).stdout == ""


def test_the_workspace_is_the_git_root_and_never_home_or_the_root_folder(project):
    project.write("top.txt")
    project.write("src/a.py")
    project.commit()
    assert project.exec("pwd; ls ..", "-r", "src").stdout == f"{project.root}/src\nsrc\ntop.txt\n"
    for folder in (project.home, project.home.parent, "/"):
        done = project.exec("true", "-r", folder)
        assert (done.returncode, "cannot be the workspace" in done.stderr) == (1, True)
    assert "is not a folder" in project.exec("true", "-r", "absent").stderr


def test_no_engine_is_an_error_and_nothing_runs_on_the_host(project, tmp_path):
    project.env["DOCKER_HOST"] = f"unix://{tmp_path}/absent.sock"
    done = project.run(call("bash", command="touch made"))
    assert (done.returncode, done.result["status"]) == (1, "error")
    assert "Cannot reach a Docker engine" in done.result["error"]
    assert "Start Docker" in project.exec("touch made").stderr
    assert os.listdir(project.root) == []


def test_a_box_that_cannot_start_does_not_wait_for_the_models_download(project, model):
    ended = threading.Event()
    model.routes["/api/pull"] = raw({"status": "pulling"}, ended.wait)
    try:
        done = project.run(flags=("-m", "absent", "--pull", "--image", "no..such/image!"))
    finally:
        ended.set()
    assert "is not an image name" in done.result["error"]


def test_a_mistyped_context_is_not_taken_for_the_default_one(project):
    project.env.pop("DOCKER_HOST", None)
    project.env["DOCKER_CONTEXT"] = "defualt"
    assert "no Docker context 'defualt'" in project.exec("true").stderr


def test_a_session_stays_with_its_engine_when_the_context_is_switched(project):
    def switch(_):
        (project.home / "config.json").write_text('{"currentContext": "elsewhere"}')
        project.write(".env", "A=1")  # The box has to be replaced.
        return call("bash", command="wc -c <.env")

    for name, address in (("first", engine_address()), ("elsewhere", f"unix://{project.home}/absent")):
        meta = project.home / "contexts/meta" / hashlib.sha256(name.encode()).hexdigest() / "meta.json"
        meta.parent.mkdir(parents=True)
        meta.write_text(json.dumps({"Name": name, "Metadata": {}, "Endpoints": {"docker": {"Host": address}}}))
    (project.home / "config.json").write_text('{"currentContext": "first"}')
    project.env = {name: value for name, value in project.env.items() if not name.startswith("DOCKER_")}
    project.env["DOCKER_CONFIG"] = str(project.home)
    assert project.run(call("bash", command="echo one"), switch).results == ["one", "0"]
    assert len({record["container"] for record in project.audit("tool")}) == 2
    assert "absent" in project.exec("true").stderr


def test_the_host_starts_no_program_whatever_the_repository_names(project, tmp_path):
    spies = tmp_path / "spies"
    spies.mkdir()
    project.write("a.txt", "a")
    project.write(".env", "A=1")
    project.commit()
    for name in ("git", "bash", "sh", "rg", "docker", "monitor"):
        (spies / name).write_text(f"#!/bin/sh\necho {name} >>'{tmp_path}/ran'\n")
        (spies / name).chmod(0o755)
    project.git("config", "core.fsmonitor", str(spies / "monitor"))
    project.env["PATH"] = f"{spies}:{project.env['PATH']}"
    done = project.run(call("bash", command="git status -s; git log --format=%s"), call("grep", pattern="^a"))
    assert done.results == ["Start", "a.txt:1:a"]
    assert not (tmp_path / "ran").exists()
    subprocess.run(["git"], env=project.env)
    assert (tmp_path / "ran").read_text() == "git\n"


def test_a_socket_of_the_host_in_the_workspace_is_out_of_reach_unless_the_user_allows_it(project, monkeypatch):
    monkeypatch.chdir(project.root)
    connect = "python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('db.sock')\""
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("db.sock")
        server.listen()
        assert project.exec(connect).returncode == 1
        assert project.exec(connect, "--allow", "read:db.sock").returncode == 0


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-"])
def test_a_closed_standard_stream_reads_like_an_empty_one(project, closed):
    project.command = ["sh", "-c", f'exec "$@" {closed}', "sh", *project.command]
    done = project.exec("echo out; echo error >&2; touch ran")
    assert (done.returncode, (project / "ran").exists()) == (0, True)


def test_a_deleted_folder_is_a_plain_error(project):
    project.command = ["sh", "-c", 'rmdir "$PWD"; exec "$@"', "sh", *project.command]
    done = project.exec("true")
    assert (done.returncode, "has been deleted" in done.stderr) == (1, True)


@pytest.mark.parametrize("reachable", [True, False])
def test_the_channel_takes_its_shortcut_where_it_can_and_no_command_finds_it(project, reachable):
    no_bind = "import socket; socket.socket.bind = lambda *_: os.listdir('/absent')"
    tell = "import lcode_box.box.channel as c; real_move = c.Channel.move_to; "
    tell += "c.Channel.move_to = lambda *given: print('moved', flush=True) or real_move(*given)"
    with before(project, "lcode_box.cli:main", f"{tell}; {no_bind * (not reachable)}"):
        done = project.exec("ls /run/lcode-handover; find /proc/self/fd -lname 'socket:*'; head -c 3M /dev/zero")
    assert done.stdout == "moved\n" * reachable + "probe\n" + "\0" * (3 << 20)


def test_a_shortcut_that_the_host_cannot_accept_is_explained(project):
    with before(project, "socket:socket.accept", "raise OSError(24, 'Too many open files')"):
        assert "Too many open files. Check `ulimit -n`" in project.exec("true").stderr


def test_commands_start_in_the_static_bash_and_what_they_start_is_the_ordinary_one(project):
    facts = 'x=é; echo $(</proc/$$/comm) ${#x} ~box $(grep -c -m1 libc.so /proc/$$/maps) "$BASH"'
    own, inner = project.exec(f"{facts}; $SHELL -c '{facts}'").stdout.splitlines()
    assert (own, inner) == ("bash 1 /home/box 0 /usr/bin/bash", "bash 1 /home/box 1 /usr/bin/bash")
