"""Hooks in lcode's format, through the installed command."""

from tests.hooks.setups import seen, told, toml, when
from tests.scripted import call, say

LOG = "cat >> seen.jsonl"


def test_each_event_gets_its_input(project):
    events = ("session_start", "before_tool", "after_tool", "after_request")
    variables = 'echo "$LCODE_EVENT $LCODE_TOOL $LCODE_PATH" {tool} {path} > variables'
    project.configure("".join(toml(event, LOG) for event in events) + toml("before_tool", variables))
    done = project.run(call("read_file", path="absent.txt"), prompt="Read it")
    root, session = str(project.root), done.result["session_id"]
    about = {"tool": "read_file", "arguments": {"path": "absent.txt"}, "path": f"{root}/absent.txt", "cwd": root}
    assert seen(project) == [
        {"event": "session_start", "cwd": root, "session": session},
        {"event": "before_tool", **about},
        {"event": "after_tool", **about, "result": done.results[0]},
        {"event": "after_request", "request": "Read it", "cwd": root, "session": session},
    ]
    assert (project / "variables").read_text() == "before_tool" + f" read_file {root}/absent.txt" * 2 + "\n"


def test_exit_codes_filters_and_feedback_decide_who_hears_what(project, model):
    project.configure(
        toml("session_start", "echo only-shown")
        + toml("session_start", "echo also-told", feedback=True)
        + toml("before_tool", "echo out; echo err >&2; exit 2", tools=["write_*"], paths=["src/**"])
        + toml("before_tool", when("warned", "echo careful; exit 1"))
        + toml("before_tool", """echo '{"decision": "block"}'""")
        + toml("after_tool", "echo quiet")
        + toml("after_tool", "yes loud | head -c 9000; exit 3", paths=["*.md"])
        + toml("after_tool", "echo wanted", tools=["bash"], feedback=True)
        + toml("after_request", "echo summary")
    )
    writes = [call("write_file", path=path, content="x") for path in ("src/deep/a.py", "a.py", "a.md")]
    done = project.run(*writes, call("bash", command="touch warned"), say("ok"))
    blocked, plain, failed, fed = done.results
    assert blocked == "Blocked by a hook: out\nerr"
    assert not (project / "src").exists()
    assert all((project / name).exists() for name in ("a.py", "a.md", "warned"))
    assert "quiet" not in plain
    assert ("exit code 3" in failed, "characters cut" in failed, len(failed) < 4400) == (True, True, True)
    assert ("wanted" in fed, "careful" in fed) == (True, False)
    assert ("also-told" in told(model)[0], "only-shown" in told(model)[0]) == (True, False)
    for text in ("only-shown", "also-told", "careful", "summary"):
        assert text in done.stderr


def test_the_users_scripts_are_in_the_box_by_any_spelling_and_their_config_is_not(project):
    elsewhere = project.home / "my settings"
    project.env["XDG_CONFIG_HOME"] = str(elsewhere)
    spellings = {
        "lcode-box": [
            "~/.config/lcode-box/say.sh",
            "$XDG_CONFIG_HOME/lcode-box/say.sh",
            '"$XDG_CONFIG_HOME"/lcode-box/say.sh',
            'sh "${XDG_CONFIG_HOME:-$HOME/.config}/lcode-box/say.sh"',
            f"'{elsewhere}/lcode-box/say.sh'",
        ],
        "lcode": ['"$HOME/.config/lcode/say.sh"'],
    }
    for name, commands in spellings.items():
        project.write(elsewhere / name / "say.sh", '#!/bin/sh\ncat "$(dirname "$0")/hooks/word" >> said')
        project.write(elsewhere / name / "hooks/word", f"{name}\n")
        project.write(elsewhere / name / "config.toml", "".join(toml("before_tool", each) for each in commands))
    done = project.exec("find ~/.config -name config.toml")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert (project / "said").read_text().split() == ["lcode-box"] * 5 + ["lcode"]


def test_a_refused_command_of_the_user_does_not_repeat_what_a_hook_said(project):
    project.configure(toml("session_start", "echo greeting", feedback=True))
    done = project.exec("make", "--deny", "bash:make")
    assert (done.returncode, done.stderr.count("greeting")) == (1, 1)
