"""Faults at exact moments, which the soak hits only now and then."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest

from lcode_box.box.launch import LABEL
from lcode_box.errors import StoreError
from lcode_box.guest.files import draft_name
from lcode_box.store import exchange
from lcode_box.store.git.folder import Folder
from lcode_box.store.leftovers import sweep
from lcode_box.store.writer import Writer
from tests.faults.moments import KILL, before
from tests.product import eventually
from tests.scripted import call
from tests.sessions.trees import contents

FULL = "resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))"
COMMIT = "git -c user.name=Box -c user.email=box@example.org commit -qam Box"


@pytest.fixture
def repository(project):
    for name in "abc":
        project.write(name, "old\n")
    project.commit()
    return project


def test_a_container_that_was_being_made_goes_without_a_next_command(project, engine):
    since = time.time()
    with before(project, "lcode_box.box.launcher:Request.answer", KILL, when="arguments[0].method == 'start'"):
        assert project.exec("true").returncode == -signal.SIGKILL
    [live] = project.state.glob("projects/*/live/*")
    ours = {"label": f"{LABEL}={live.name}"}
    eventually(lambda: list(engine.api.events(since, time.time(), ours | {"event": "destroy"})))
    assert not engine.api.containers(all=True, filters=ours)


def test_a_session_outlives_its_launcher_and_takes_the_next_one_with_it(project, engine):
    def launchers():
        return "".join(file.read_text() for file in Path(f"/proc/{session.pid}/task").glob("*/children")).split()

    def type_(command):
        print(command, file=session.stdin, flush=True)
        return session.stdout.readline()

    session = project.start("shell")
    assert type_("echo one") == "one\n"
    [first] = launchers()
    os.kill(int(first), signal.SIGKILL)
    eventually(lambda: not alive(first))
    project.write(".env", "a secret, for which the box is replaced")
    assert type_("cat .env; echo two") == "two\n"
    [second] = launchers()
    session.kill()
    eventually(lambda: not alive(second))


def alive(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        status = Path(f"/proc/{pid}/status").read_text()
        return not ("(zombie)" in status and "Threads:\t1\n" in status)
    return False


@pytest.mark.parametrize("isolated", [False, True])
def test_the_next_command_clears_the_lock_and_the_draft_of_a_killed_one(repository, isolated):
    project, work = repository, f"echo new >a; {COMMIT}"
    if isolated:
        project.exec(work, "--isolated")
    with before(project, "os:replace", KILL, when="arguments[1] == 'index' and os.path.exists('.git/index.lock')"):
        project.cli("apply", "--yes") if isolated else project.exec(work)

    def left():
        return [*project.root.rglob("*.lock"), *project.root.rglob(".lcode-box-*")]

    assert len(left()) == 2
    project.cli("apply", "--yes") if isolated else project.cli("sessions")
    assert (left(), project.git("log", "--format=%s")) == ([], "Box\nStart\n")
    assert project.git("status", "--porcelain") == ""


def test_a_sweep_spares_gits_own_locks_those_in_use_and_the_users_files(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git/HEAD.lock").touch()
    (tmp_path / "Cargo.lock").touch(0o400)
    with Folder(f"{tmp_path}/.git").locked("index"):
        sweep(str(tmp_path))
        assert {path.name for path in tmp_path.rglob("*.lock")} == {"HEAD.lock", "Cargo.lock", "index.lock"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_lets_undo_finish(repository, number):
    start = contents(repository.root)
    repository.exec(f"echo new | tee a b c; {COMMIT}")
    with before(repository, "lcode_box.store.writer:Writer.replace", f"os.kill(os.getpid(), {number})"):
        assert repository.cli("undo", "--yes").returncode != 0
    assert (contents(repository.root), repository.git("log", "--format=%s")) == (start, "Start\n")


@pytest.mark.parametrize(
    ("work", "rename"), [("echo new >a", "_rename"), ("rm a", "_rename"), ("echo new >d", "rename")]
)
@pytest.mark.parametrize("save", ["open('NAME', 'a').write('mine')", "os.rename('../home/draft', 'NAME')"])
def test_undo_spares_a_save_that_comes_at_the_last_instant(repository, work, rename, save):
    repository.exec(work)
    (repository.home / "draft").write_text("mine")
    with before(repository, f"lcode_box.store.exchange:{rename}", save.replace("NAME", name := work[-1])):
        assert f"Kept {name} as it is" in repository.cli("undo", "--yes").stdout
    assert (repository / name).read_text().endswith("mine")
    assert set(os.listdir(repository.root)) == {".git", *"abc", name}


def at_each_rename(*acts):
    """For `before`: one act ahead of each rename from or to the path `a`, and the last ahead of any removal too."""
    return f"""import lcode_box.store.exchange as exchange; acts = {[*acts]!r}
        def acting(real):
            def act(*arguments, **options):
                if acts and ('a' in arguments or real is os_unlink):
                    exec(acts.pop(0))
                return real(*arguments, **options)
            return act
        os_unlink = os.unlink
        exchange._rename, exchange.rename, os.unlink = map(acting, (exchange._rename, exchange.rename, os.unlink))"""


def saving(text):
    return f"open('../home/draft', 'x').write('{text}'); os.rename('../home/draft', 'a')"


@pytest.mark.parametrize("work", ["echo new >a", "ln -sf b a", "touch a"])
@pytest.mark.parametrize("then", [KILL, saving("second")], ids=["kill", "second save"])
def test_a_last_instant_save_outlives_what_comes_before_it_is_put_back(project, work, then):
    if work != "touch a":
        (project / "a").symlink_to("c") if "ln" in work else project.write("a", "old")
    project.exec(work)
    with before(project, "lcode_box.store.restore:carry_out", at_each_rename(saving("first"), then)):
        said = project.cli("undo", "--yes").stdout
    listed = project.cli("kept").stdout
    [kept] = [line.split() for line in listed.splitlines() if "moved aside" in line]
    [content] = project.state.glob(f"projects/*/kept/{kept[0]}/content")
    assert (kept[2], [*project.root.glob(".lcode-box-*")]) == ("a", [])
    if then == KILL:
        assert content.read_text() == "first"
    else:
        assert ({content.read_text(), (project / "a").read_text()}, kept[0] in said) == ({"first", "second"}, True)


def test_only_what_the_host_moved_aside_is_offered_back_under_its_whole_name(project):
    name, forged = "é" * 127, ".lcode-box-0123456789ab-aside"
    project.write(name, "old")
    project.exec(f"echo new >{name}; touch {forged}")
    project.exec(f"echo newer >{name}")
    project.write(draft_name(), "ours")
    with before(project, "lcode_box.store.exchange:_rename", KILL):
        project.cli("undo", "--yes")
    done = project.cli("kept")
    assert (done.stderr.count("was killed as it wrote"), f"wrote {name}." in done.stderr) == (1, True)
    assert (set(os.listdir(project.root)), [*project.state.rglob("exchanges/*")]) == ({name, forged}, [])


def test_git_works_in_a_resumed_isolated_session_whose_git_was_killed(repository):
    repository.exec("touch .git/index.lock .git/refs/heads/main.lock", "--isolated")
    done = repository.run(call("bash", command=f"echo new >a; {COMMIT} && echo done"), flags=["--yolo", "-c"])
    assert done.results == ["done"]


def test_a_kill_in_the_clean_up_leaves_no_half_of_a_session(project):
    with before(project, "os:unlink", KILL, when="arguments[0] == 'large'"):
        assert project.exec("touch ~/large").returncode == -signal.SIGKILL
    assert [*project.state.glob("projects/*/live/*")] == []
    project.cli("sessions")
    assert [*project.state.rglob("large")] == []


def test_a_change_is_in_the_audit_whenever_the_kill_comes(project):
    with before(project, "lcode_box.store.audit:Audit.write", KILL, when="arguments[1]['kind'] == 'change'"):
        project.exec("touch new")
    project.cli("sessions")
    assert [record["path"] for record in project.audit("change")] == ["new"]


@pytest.mark.parametrize("finished", [False, True])
def test_a_disk_that_fills_under_a_job_is_a_plain_error(project, finished):
    when = f"(arguments[1].get('tool'), arguments[1].get('finished')) == ('job', {finished})"
    with before(project, "lcode_box.store.audit:Audit.write", FULL, when):
        done = project.run(call("bash", command="touch ran", background=True))
    assert ("Free some space" in done.result["error"], (project / "ran").exists()) == (True, finished)


@pytest.mark.parametrize("old", [b"", b"old"])
def test_an_approved_edit_spares_a_save_that_comes_at_the_last_instant(tmp_path, monkeypatch, old):
    (file := tmp_path / "work/.envrc").parent.mkdir()
    writer, rename, saves = Writer(str(file.parent), tmp_path), exchange._rename, ["mine"]
    if old:
        file.write_bytes(old)

    def saving_first(*arguments):
        if saves:
            file.write_text(saves.pop())
        return rename(*arguments)

    monkeypatch.setattr(exchange, "_rename", saving_first)
    with pytest.raises(StoreError, match="changed while the edit waited"):
        writer.write(".envrc", old, b"new")
    assert (os.listdir(file.parent), file.read_text()) == ([".envrc"], "mine")
    writer.write(".envrc", b"mine", b"new")
    assert file.read_text() == "new"


def test_an_edit_that_is_interrupted_on_its_way_can_be_undone(project):
    file = project.write("large", text := "old\n" + "filler\n" * 4_000_000)
    edit = call("edit_file", path="large", old_string="old", new_string="new")
    with before(project, "lcode_box.box.channel:Channel.send", "os.kill(os.getpid(), 2)", "arguments[1] == 'change'"):
        done = project.run(call("read_file", path="large", limit=1), edit)
    assert (done.result["status"], file.read_text()[:3], done.result["files_changed"]) == (
        "interrupted",
        "new",
        ["large"],
    )
    project.cli("undo", "--yes")
    assert file.read_text() == text


@pytest.mark.parametrize("end", ["with a job running", "by a kill"])
def test_a_command_cannot_pass_a_file_off_as_one_that_was_taken_back(project, end):
    forge = "cd /run/lcode-handover; echo theirs >a; printf .git/hooks/pre-commit >a.origin; cd ~-"
    command = f"{forge}; python3 -c \"open('.envrc', 'w')\"; echo up; touch /tmp/up; sleep 99"
    project.commit()
    if end == "by a kill":
        process = project.start("exec", "--", command)
        process.stdout.readline()
        process.kill()
        process.wait()
    else:
        planted = call("bash", command="until [ -e /tmp/up ]; do sleep 0.01; done")
        project.run(call("bash", command=command, background=True), planted)
    kept = project.cli("kept").stdout
    assert ".envrc" in kept
    assert "pre-commit" not in kept
