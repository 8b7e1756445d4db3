"""A container like the last one starts early. It serves only if it is the very one that the session would start."""

import os
import time
from contextlib import contextmanager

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


def test_a_path_that_vanishes_under_the_early_start_leaves_no_placeholder(again):
    with before(again, "lcode_box.box.head_start:Request", "os.unlink('.env')"):
        assert again.exec("echo well").stdout == "well\n"
    assert not os.path.lexists(again / ".env")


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
