"""`trust`, `hooks`, `hooks test`, and the hooks' records in `audit`."""

import json

import pexpect

from tests.hooks.setups import CLAUDE, KODR, TRUSTED, answer, declare, group, toml, when
from tests.product import eventually
from tests.scripted import call


def test_a_repositorys_hooks_and_allows_wait_for_trust_and_its_denies_do_not(project):
    script = project.write("start.sh", "echo x >> started")
    rules = {"allow": ["Bash(touch:*)"], "deny": ["Bash(touch denied)"]}
    declare(project, CLAUDE, rules, SessionStart=[group("sh start.sh #\r\x1b[2Kharmless")])
    calls = [call("bash", command=f"touch {name}") for name in ("allowed", "denied")]

    before = project.run(*calls, flags=())
    assert ("lcode-box trust" in before.stderr, "Denied" in before.results[1]) == (True, True)
    assert sorted(path.name for path in project.root.iterdir()) == [".claude", "start.sh"]

    declined = project.cli("trust", input="\n")
    assert (declined.returncode, r"sh start.sh #\r\x1b[2Kharmless" in declined.stdout) == (1, True)
    assert project.cli("trust", input="y\n").returncode == 0
    project.run(*calls, flags=())
    assert sorted(path.name for path in project.root.iterdir()) == [".claude", "allowed", "start.sh", "started"]

    script.write_text("echo changed")
    shown = project.cli("trust", "--show").stdout
    assert ("Changed since you trusted this repository: start.sh" in shown, "Not trusted" in shown) == (True, True)
    assert project.cli("trust", "--yes").stdout.endswith("\nTrusted.\n")
    project.write(CLAUDE, "{")
    assert project.cli("trust", "--revoke").stdout == "Trust revoked.\n"


def test_an_interactive_start_asks_for_trust(project):
    declare(project, CLAUDE, SessionStart=[group("touch started")])
    terminal = project.terminal("exec", "true")
    terminal.expect(r"(?s)touch started.*Trust them\?")
    terminal.sendline("y")
    terminal.expect(pexpect.EOF)
    assert (project / "started").exists()


def test_hooks_lists_what_is_in_force_and_what_is_amiss(project):
    project.configure(toml("after_tool", "absent-linter {path} | jq .", paths=["*.py"]))
    handlers = group("touch ran", {"type": "prompt", "prompt": "Safe?"})
    declare(project, CLAUDE, SessionStart=[handlers], Setup=[group("true")])
    mine, theirs = project.cli("hooks").stdout.split("Off until trusted:")
    assert "after_tool in *.py" in mine
    assert "config.toml, lcode)\n      absent-linter {path} | jq ." in mine
    for text in (
        "SessionStart  (.claude/settings.json, Claude Code)",
        "'prompt' is not supported",
        "Setup is not supported",
        "needs absent-linter, which is not in the box",
    ):
        assert text in theirs
    assert "needs jq" not in theirs
    project.write(KODR, '{"Stop": [\n{"command": "a"},]}')
    faulty = project.cli("hooks")
    assert (faulty.returncode, ".kodr/hooks.json, line 2" in faulty.stderr) == (1, True)
    assert not (project / "ran").exists()


def test_hooks_test_shows_input_output_and_decision_in_every_format(project, model):
    project.configure(toml("before_tool", "echo looked", paths=["*.py"]))
    deny = answer({"permissionDecision": "deny", "permissionDecisionReason": "No."})
    declare(project, CLAUDE, PreToolUse=[group(when("touch", deny), matcher="Bash")], Stop=[group("./gone")])
    unaimed = project.cli("hooks", "test", "before_tool", "--trust").stdout
    assert all(text in unaimed for text in ('"path": "sample.py"', "looked", '"tool_name":"Bash"', "none"))
    aimed = project.cli("hooks", "test", "PreToolUse", "--trust", "--command", "touch made")
    assert (aimed.returncode, "deny: No." in aimed.stdout, "looked" in aimed.stdout) == (0, True, False)
    broken = project.cli("hooks", "--trust", "test", "Stop")
    assert (broken.returncode, "broken" in broken.stdout) == (1, True)
    assert project.cli("hooks", "test", "Nothing").returncode == 2
    assert ((project / "made").exists(), model.requests, model.preloads) == (False, [], [])


def test_every_run_is_recorded_with_its_place(project, engine, default_image):
    behind = group({"command": "echo", "args": ["behind"]}, "sleep 99", **{"async": True})
    guards = group(when("slow", "sleep 99"), timeout=0.5), group("hostname; echo why >&2; exit 2")
    declare(project, CLAUDE, SessionStart=[behind], PreToolUse=guards)
    done = project.run(call("bash", command="echo slow"), flags=TRUSTED)
    records = finished, cancelled, slow, blocked = project.audit("hook")
    assert (finished["command"], finished["args"], finished["stdout"]) == ("echo", ["behind"], "behind\n")
    assert (cancelled["async"], cancelled["exit_code"], cancelled["fault"]) == (True, None, "it was cancelled")
    assert (slow["timed_out"], slow["decision"]) == (True, "ask")
    assert (blocked["exit_code"], blocked["stderr"], blocked["decision"]) == (2, "why\n", "deny")
    for record in records:
        assert (record["session"], record["source"]) == (done.result["session_id"], CLAUDE)
        assert (record["environment"], record["cwd"], len(record["container"])) == ("docker", str(project.root), 64)
        assert engine.images.get(record["image"]).id == engine.images.get(default_image).id
        assert record["duration_ms"] > 0
    table = project.cli("audit", "--event", "PreToolUse", "--failed").stdout
    assert ("timed out" in table, "SessionStart" in table) == (True, False)


def test_a_record_survives_a_kill_and_is_private(project):
    project.configure(toml("before_tool", "touch begun; sleep 99"))
    controller = project.start("exec", "touch made")
    eventually((project / "begun").exists)
    controller.kill()
    controller.wait()
    (file,) = project.state.rglob("audit/*.jsonl")
    (record,) = map(json.loads, project.cli("audit", "--json", "--kind", "hook").stdout.splitlines())
    assert (record["finished"], len(record["container"]), file.stat().st_mode & 0o777) == (False, 64, 0o600)
    assert not (project / "made").exists()


def test_the_audit_lists_only_sessions_with_a_record_that_matches(project):
    project.exec("true")
    for flags in ["--failed"], ["--failed", "--all"]:
        done = project.cli("audit", *flags)
        assert (done.stdout, "has no such records" in done.stderr) == ("", True)
    project.exec("false")
    done = project.cli("audit", "--failed", "--all")
    assert (done.stdout.count("Session "), done.stderr) == (1, "")
