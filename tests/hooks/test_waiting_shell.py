"""The next hook's shell is started ahead. That changes nothing for the hook, and gives commands nothing to reach."""

import json
import os

import pytest

from tests.hooks.setups import TRUSTED, toml
from tests.scripted import call, say

WAITED = "[[ $BASH_EXECUTION_STRING == IFS=* ]] && echo -n waited || echo -n fresh"


def waiting_in(engine, container):
    return [row for row in engine.api.top(container)["Processes"] if row[-1].startswith("bash")]


def test_a_hook_gets_its_own_call_whether_or_not_its_shell_waited(project):
    script = f"""({WAITED}; printf '|%s' "$LCODE_TOOL" "$LCODE_PATH" $LINENO "$(jq -r .path)"; test -e /dev/fd/3
        printf '|%s' $? "$(printenv LCODE_PATH)"; printf '\\0') >>seen"""
    project.configure(toml("before_tool", script))
    names = ["first", "$(touch owned) `touch owned`", " a\\b'\" ", "two\nlines", "caf\xe9", "last"]
    project.run(*(call("write_file", path=name, content="") for name in names))
    rows = [row.split("|") for row in (project / "seen").read_text().split("\0")[:-1]]
    assert [row[0] for row in rows] == ["fresh", "waited", "waited", "fresh", "fresh", "waited"]
    for row, name in zip(rows, names, strict=True):
        path = str(project / name)
        assert row[1:] == ["write_file", path, "1", path, "1", path]
    assert not (project / "owned").exists()


@pytest.mark.parametrize("end", ["answer", "kill"])
def test_nothing_of_a_hook_runs_until_its_call_comes(project, engine, end):
    project.configure(toml("before_tool", "echo ran >>ran"))

    def look(_):
        container = project.audit("hook")[0]["container"]
        waiting.extend(waiting_in(engine, container))
        if end == "kill":
            engine.api.kill(container)
        return say("done")

    waiting = []
    project.run(call("list_dir"), look)
    assert (len(waiting), (project / "ran").read_text(), len(project.audit("hook"))) == (1, "ran\n", 1)


def test_no_shell_waits_beside_a_command_or_a_job(project, engine):
    project.configure(toml("before_tool", f"({WAITED}; echo) >>seen", tools=["list_dir", "read_file"]))
    others = call("bash", command="pgrep -cf 'BASH_EXECUTION_[S]TRING'")
    look, job = call("list_dir"), call("bash", command="sleep 99", background=True)
    done = project.run(look, look, others, job, look, look)
    assert done.results[2].startswith("0")
    assert (project / "seen").read_text().split() == ["fresh", "waited", "fresh", "fresh"]


@pytest.mark.parametrize(
    ("variable", "second"), [("GCONV_PATH", "fresh"), ("LD_LIBRARY_PATH", "fresh"), ("A", "waited")]
)
def test_no_shell_waits_that_could_load_the_workspaces_code(project, variable, second):
    project.write(".devcontainer.json", json.dumps({"containerEnv": {variable: f"{project.root}/loaded"}}))
    project.configure(toml("after_tool", f"({WAITED}; echo) >>seen"))
    project.run(call("list_dir"), call("list_dir", path="."), flags=TRUSTED)
    assert (project / "seen").read_text().split() == ["fresh", second]


def test_a_guard_that_waited_blocks_times_out_and_leaves_nothing_running(project):
    script = "case $LCODE_PATH in *no) exit 2;; *slow) setsid sleep 99 & sleep 99;; esac"
    project.configure(toml("before_tool", script, timeout=1, tools=["write_file"]))
    writes = [call("write_file", path=name, content="") for name in ("first", "no", "yes", "slow")]
    done = project.run(*writes, call("bash", command="pgrep -c sleep"))
    assert sorted(os.listdir(project.root)) == ["first", "yes"]
    assert done.results[-1].startswith("0")
