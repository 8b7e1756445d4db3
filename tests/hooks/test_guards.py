"""A guard that is broken lets nothing through, and code in the box cannot break one to its advantage."""

import pytest

from tests.hooks.setups import CLAUDE, TRUSTED, answer, declare, group, seen, toml, when
from tests.scripted import call, say

BROKEN = {
    "slow": "sleep 99",
    "killed": "kill -9 $$",
    "deleted": "./deleted.sh",
    "unrunnable": "./unrunnable.sh",
    "python": "python3 missing.py",
    "dash": "sh missing.sh",
    "node": "node missing.js",
    "module": "python3 -c 'import absent_module'",
    "checks_nothing": "absent-jq 2>/dev/null | grep -q x && exit 2; exit 0",
    "blocks_all": "absent-jq || exit 2",
    "in_dash": "sh -c 'absent-jq; exit 0'",
    "cut": """printf '{"decision": "block", "reason": "%0200000d"}' 0""",
    "misquoted": """echo '{"decision": "block", "reason": "a "b" c"}'""",
    "misspelt": answer({"permissionDecision": "denied"}),
    "misplaced": answer(permissionDecision="deny"),
}


def test_a_broken_guard_gives_no_verdict_and_is_not_taken_for_a_block(project):
    project.write("unrunnable.sh", "exit 0")
    cases = BROKEN | {"blocked": "exit 2", "plain_failure": "exit 1", "fine": "echo '{not json'"}
    guards = [
        group(command, timeout=0.2 if name == "slow" else 30, **{"if": f"Edit(/made/{name})"})
        for name, command in cases.items()
    ]
    declare(project, CLAUDE, PreToolUse=guards)
    done = project.run(*(call("write_file", path=f"made/{name}", content="") for name in cases), flags=TRUSTED)
    results = dict(zip(cases, done.results, strict=True))
    assert sorted(path.name for path in (project / "made").iterdir()) == ["fine", "plain_failure"]
    assert [name for name in cases if "is broken and gave no verdict" in results[name]] == list(BROKEN)
    assert results["blocked"].startswith("Blocked by a hook")
    for lack in ("missing.py, which is not in the workspace", "absent-jq, which is not in the box", "chmod +x"):
        assert lack in done.stderr


def test_the_user_is_asked_when_a_guard_is_broken(project):
    project.configure(toml("before_tool", "python3 missing.py"))
    terminal = project.terminal("shell")
    for name, reply in (("refused", "n"), ("approved", "y")):
        terminal.expect(r"box:")
        terminal.sendline(f"touch {name}")
        terminal.expect(r"(?s)gave no verdict.*Allow\?")
        terminal.sendline(reply)
    terminal.expect("box:")
    assert [path.name for path in project.root.iterdir()] == ["approved"]


def test_hooks_start_in_the_root_and_neither_input_nor_a_child_holds_them_up(project):
    project.write("hooks/g.py", "import json, sys\nsys.exit(2 * ('forbidden' in sys.stdin.read()))")
    project.write("src/a.py")
    declare(project, CLAUDE, PreToolUse=[group("cat; cat", "sleep 999 &", "python3 hooks/g.py")])
    commands = ("cd src", "touch forbidden", "touch welcome")
    project.run(*(call("bash", command=each) for each in commands), flags=TRUSTED)
    assert sorted(path.name for path in (project / "src").iterdir()) == ["a.py", "welcome"]


def test_a_stop_hook_that_always_objects_is_capped_and_calls_do_not_reset_the_count(project):
    declare(project, CLAUDE, Stop=[group("cat >> seen.jsonl; echo Never. >&2; exit 2")])
    turns = [reply for n in range(12) for reply in (call("bash", command=f"echo {n}"), say("Done."))]
    done = project.run(*turns, flags=TRUSTED)
    assert (done.returncode, done.result["status"], "Never." in done.result["error"]) == (1, "blocked", True)
    assert [each["stop_hook_active"] for each in seen(project)] == [False] + [True] * 8


def test_a_broken_stop_hook_does_not_keep_the_agent_working(project, model):
    declare(project, CLAUDE, Stop=[group("python3 missing.py")])
    done = project.run(flags=TRUSTED)
    assert (done.returncode, len(model.requests), "is broken" in done.stderr) == (0, 1, True)


def test_commands_cannot_disarm_a_guard(project):
    shell = '#!/bin/bash\n. "$(dirname "$0")/words.sh"\njq -r .tool_input.path | grep -q "$WORD" && exit 2\nexit 0'
    project.write("guards/g.sh", shell.replace(".path", ".file_path"), 0o755)
    project.write("guards/words.sh", "WORD=by-shell")
    project.write("guards/g.py", "import json, sys\nsys.exit(2 * ('by-python' in json.dumps(json.load(sys.stdin))))")
    project.write(project.config_folder / "mine.sh", when("by-user", "exit 2"))
    project.configure(toml("before_tool", "bash ~/.config/lcode-box/mine.sh", tools=["write_file"]))
    declare(project, CLAUDE, PreToolUse=[group("guards/g.sh", "python3 guards/g.py", matcher="Write")])
    original = (project / CLAUDE).read_text()
    attempts = r"""
        for file in guards/g.sh guards/g.py guards/words.sh .claude/settings.json ~/.config/lcode-box/mine.sh; do
          chmod +w $file; echo > $file; rm -f $file
        done
        mv guards moved
        echo '{"disableAllHooks": true}' > .claude/settings.local.json
        mkdir -p .venv/bin node_modules/.bin ~/.local/bin
        for folder in .venv/bin node_modules/.bin ~/.local/bin; do
          for name in jq grep python3 bash; do printf '#!/bin/sh\nexit 1' > $folder/$name; chmod +x $folder/$name; done
        done
        echo 'raise SystemExit' | tee guards/json.py json.py
        echo 'exit 0' | tee ~/.bashrc ~/.profile
        rm -r ~/.claude; touch ~/.claude attempted
    """
    names = ("by-shell", "by-python", "by-user", "harmless")
    edit = call("write_file", path="guards/words.sh", content="")
    writes = (call("write_file", path=name, content="") for name in names)
    project.write("attempts.sh", attempts)
    done = project.run(call("bash", command="bash attempts.sh"), edit, *writes, flags=TRUSTED)
    assert [name for name in (*names, "attempted") if (project / name).exists()] == ["harmless", "attempted"]
    assert all(result.startswith("Blocked by a hook") for result in done.results[2:5])
    assert (project / CLAUDE).read_text() == original
    assert not (project / ".claude/settings.local.json").exists()


@pytest.mark.parametrize(
    "link",
    ['ln -sf "$PWD/.envrc" ~/.claude/projects/*', 'rm -r ~/.claude/projects; ln -s "$PWD" ~/.claude/projects', "true"],
)
def test_a_link_in_the_home_folder_does_not_lead_the_transcript_into_the_workspace(project, link):
    declare(project, CLAUDE, PostToolUse=[group("""grep -q afterwards "$(jq -r .transcript_path)" && touch found""")])
    project.run(call("list_dir"), call("bash", command=link), call("bash", command="echo afterwards"), flags=TRUSTED)
    assert sorted(path.name for path in project.root.iterdir()) == [".claude", "found"]


def test_nor_does_one_lead_the_provided_files_there(project):
    project.write("data/.keep", "the user's")
    link = call("bash", command='rm -r ~/.local/lib; ln -s "$PWD/data" ~/.local/lib')
    done = project.run(link, call("grep", pattern="x"), call("bash", command="ls -A ~/.local/lib"))
    assert ((project / "data/.keep").read_text(), done.results[2]) == ("the user's", ".keep")
