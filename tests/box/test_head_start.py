"""A container like the last one starts early. It serves only if it is the very one that the session would start."""

import fcntl
import os
import select
import socket
import time
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import pytest

from lcode_box.box.launch import LABEL
from tests.faults.moments import KILL, before
from tests.product import eventually

TAKE = "lcode_box.box.head_start:take"
STARTED = "import select, lcode_box.box.head_start as h; select.select([h._ahead.request._socket], [], [])"
LOOK = "cat .env*; for file in .vscode/tasks.json notes; do echo mine >>$file; done"


@pytest.fixture
def again(project):
    """A project that has had a session."""
    for name in (".vscode/tasks.json", "notes"):
        project.write(name)
    project.commit()
    project.write(".env", "secret")
    project.exec("true")
    return project


@contextmanager
def watching(project, engine):
    """Gives the containers that were made meanwhile, and checks that nothing of them is left."""
    since, made = time.time(), []
    earlier = {file.stem for file in project.state.glob("projects/*/audit/*")}
    yield made
    [session] = {file.stem for file in project.state.glob("projects/*/audit/*")} - earlier
    ours = {"label": f"{LABEL}={session}"}
    made += engine.api.events(since, time.time(), ours | {"event": "create"}, decode=True)
    assert engine.api.containers(all=True, filters=ours) == []
    assert [*project.state.glob("projects/*/live/*")] == []


def check_mounts(project, *flags):
    done = project.exec(LOOK, *flags)
    assert (done.stdout, (project / ".vscode/tasks.json").read_text()) == ("", "")
    assert "Read-only file system" in done.stderr


def test_the_early_container_serves_with_all_its_mounts(again, engine):
    with watching(again, engine) as made, before(again, TAKE, STARTED):
        check_mounts(again)
    assert (len(made), (again / "notes").read_text()) == (1, "mine\n")
    with before(again, TAKE, STARTED):
        commit = "git -c user.name=Box -c user.email=box@example.org commit -qam Box"
        again.exec(commit, "-r", again.root, cwd=again.home)
    assert again.git("log", "--format=%s") == "Box\nStart\n"


@pytest.mark.parametrize("change", ["secret", "flag", "limit"])
def test_another_is_started_if_anything_has_to_differ(again, engine, change):
    if change == "secret":
        again.write(".env.local", "another")
    if change == "limit":
        again.configure("processes = 100")
    with watching(again, engine) as made:
        check_mounts(again, *["--deny", "edit:notes"] * (change == "flag"))
    assert (len(made), (again / "notes").read_text()) == (2, "mine\n" * (change != "flag"))


@pytest.mark.parametrize(
    "save",
    [
        "open('new', 'w').write('secret'); os.rename('new', '.env')",
        "open('new', 'w').close(); os.rename('new', '.vscode/tasks.json')",
        "os.rename('.vscode', 'away'); os.rename('away', '.vscode')",
    ],
)
def test_nor_does_it_serve_if_a_mounted_path_was_touched_before_the_watcher_began(again, engine, save):
    with watching(again, engine) as made, before(again, "lcode_box.config.project:load", f"{STARTED}; {save}"):
        check_mounts(again)
    assert len(made) == 2


@pytest.mark.parametrize("now", ["gone", "link"])
def test_none_starts_early_over_a_path_that_is_no_longer_what_it_was(again, engine, now):
    if now == "gone":
        (again / ".env").unlink()
    else:
        (again / ".vscode").rename(again.home / "private")
        (again / ".vscode").symlink_to(again.home / "private")
    with watching(again, engine) as made:
        assert again.exec("echo well").stdout == "well\n"
    assert (len(made), (again / ".env").exists()) == (1, now != "gone")


@pytest.mark.parametrize("waits", [False, True])
def test_a_path_that_vanishes_under_the_early_start_leaves_no_placeholder(again, waits):
    then = f"import lcode_box.cli as c; main = c.main; c.main = lambda: (exec({STARTED * waits!r}), main())"
    with before(again, "lcode_box.box.head_start:Request", f"os.unlink('.env'); {then}"):
        assert again.exec("echo well").stdout == "well\n"
    assert not os.path.lexists(again / ".env")


def test_the_session_starts_another_if_the_early_one_has_died(again, engine):
    kill = (
        f"import docker; ours = {{'label': '{LABEL}=' + h._ahead.stored.id}}; "
        "docker.from_env().containers.list(filters=ours)[0].kill()"
    )
    with watching(again, engine) as made, before(again, "lcode_box.cli:main", f"{STARTED}; {kill}"):
        check_mounts(again)
    assert len(made) == 2


def test_an_engine_that_never_answers_does_not_hold_up_a_usage_error(again):
    reader, writer = os.pipe()
    with socket.socket(socket.AF_UNIX) as mute, TemporaryDirectory() as folder, open(reader, "rb") as pipe:
        mute.bind(f"{folder}/engine")
        mute.listen()
        again.env["DOCKER_HOST"] = f"unix://{folder}/engine"
        process = again.start("run", "--nonsense", pass_fds=[high := fcntl.fcntl(writer, fcntl.F_DUPFD, 200)])
        for fd in (writer, high):
            os.close(fd)
        assert process.wait(20) == 2
        assert select.select([pipe], [], [], 5)[0], "the launcher holds what it has inherited"


def test_a_session_that_has_only_had_its_head_start_is_not_in_the_way(again):
    waiting = again.start("run", "-p", "-")
    eventually(lambda: [*again.state.glob("projects/*/live/*/lock")])
    assert "Another session" not in again.run().stderr
    working = again.start("exec", "--", "echo up; sleep 99")
    working.stdout.readline()
    assert "Another session" in again.run().stderr
    for process in (waiting, working):
        process.terminate()
        process.wait()


@pytest.mark.parametrize(("arguments", "early"), [(["ls", "-r", "."], False), (["-r", ".", "--", "ls"], True)])
def test_a_programs_own_flag_is_not_taken_for_the_folder(again, arguments, early):
    with before(again, "lcode_box.box.head_start:begin", "print('early', flush=True)"):
        assert ("early" in again.cli("exec", *arguments).stdout) == early


@pytest.mark.parametrize("end", ["usage", "settings", "kill"])
def test_a_start_that_ends_early_leaves_nothing(again, engine, end):
    tell = "import lcode_box.box.head_start as h; print(h._ahead.stored.id, flush=True)"
    again.configure("not TOML" * (end == "settings"))
    with before(again, "lcode_box.cli:main", f"{tell}; {STARTED}; {KILL * (end == 'kill')}"):
        done = again.exec("true", *["--nonsense"] * (end == "usage"))
    assert done.returncode == {"usage": 2, "settings": 1, "kill": -9}[end]
    ours = {"label": f"{LABEL}={done.stdout.strip()}"}
    if end == "kill":
        eventually(lambda: not engine.api.containers(all=True, filters=ours))
        again.cli("sessions")
    assert (engine.api.containers(all=True, filters=ours), [*again.state.glob("projects/*/live/*")]) == ([], [])


def test_only_the_default_image_is_remembered(again, default_image):
    [record] = again.state.glob("projects/*/launch.json")
    assert again.exec("true", "--image", default_image).returncode == 0
    assert not record.exists()


@pytest.mark.parametrize("content", ["", "[]", '{"version": 1, "launch": 1}', '{"version": 99}'])
def test_a_damaged_record_is_made_anew(again, content):
    [record] = again.state.glob("projects/*/launch.json")
    record.write_text(content)
    check_mounts(again)
    assert str(again.root) in record.read_text()
