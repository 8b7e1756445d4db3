import subprocess
import sys

import pytest

from lcode_box.errors import ConfigError
from lcode_box.policy.commands import command_matches
from lcode_box.policy.rules import Action, parse_action, parse_rule


def test_a_rule_keeps_its_text_and_source():
    rule = parse_rule(" Bash: pytest * ", "allow", "--allow", True)
    assert (str(rule), rule.source, rule.own) == ("bash:pytest *", "--allow", True)
    assert parse_action("bash:git push") == Action("bash", "git push")


@pytest.mark.parametrize(
    ("bad", "mend", "good"),
    [
        ("shell:ls", "one of bash:, edit:", "bash:ls"),
        ("pytest", "one of bash:", "bash:pytest"),
        ("bash: ", "'bash:pytest *'", "bash:*"),
        ("Bash(npm test:*)", "'bash:npm test *'", "bash:npm test *"),
        ("WebFetch(domain:example.org)", "'web:example.org'", "web:example.org"),
        ("mcp__db__query", "'mcp:db:query'", "mcp:db:query"),
        ("mcp::query", "mcp:SERVER:TOOL", "mcp:*:query"),
        ("edit:../x", "workspace's root", "edit:..x"),
        ("edit:!x", "no exceptions", r"edit:\!x"),
        ("read:~/.ssh", "inside the workspace", "read:.ssh"),
        ("read:a[", "Close each", r"read:a\["),
        ("read:[z-a]", "brackets", "read:[a-z]"),
        ("read:[[:digit:]]", "[a-z0-9]", "read:[0-9]"),
        ("read:*a*a*a*a*a*b", "Use fewer", "read:*a*b*"),
        ("web:https://example.org/x", "without scheme", "web:example.org:443"),
        ("web:example.org:99999", "not a port", "web:example.org:*"),
        ("web:ex*.org", "not a host name", "web:*.example.org"),
    ],
)
def test_an_invalid_rule_names_its_source_and_the_mend(bad, mend, good):
    with pytest.raises(ConfigError) as raised:
        parse_rule(bad, "deny", "settings.toml", False)
    assert str(raised.value).startswith("settings.toml: ")
    assert mend in str(raised.value)
    assert str(parse_rule(good, "deny", "settings.toml", False)) == good


@pytest.mark.parametrize("mode", ["ask", "auto-edit", "yolo"])
@pytest.mark.parametrize("text", ["bash:make", "edit:a", "read:a", "web:example.org", "mcp:db:query"])
def test_deny_beats_ask_beats_allow(rules, text, mode):
    denied = rules(allow=[text], ask=[text], deny=[text]).verdict(text, mode)
    asked = rules(allow=[text], ask=[text]).verdict(text, mode)
    assert (denied.effect, str(denied.rule)) == ("deny", text)
    assert "config.toml" in denied.reason
    assert (asked.effect, asked.binding, asked.suggestions) == ("ask", True, ())
    assert rules(allow=[text]).effect(text, mode) == "allow"


@pytest.mark.parametrize(
    ("action", "effects"),
    [
        ("read:a", "allow allow allow allow"),
        ("read:/etc/hosts", "allow allow allow allow"),
        ("edit:a", "deny ask allow allow"),
        ("edit:/tmp/a", "deny ask allow allow"),
        ("edit:.envrc", "deny ask ask ask"),
        ("edit:.git/config", "deny deny deny deny"),
        ("bash:ls", "allow allow allow allow"),
        ("bash:ls > a", "deny ask allow allow"),
        ("bash:ls > $a", "deny ask ask allow"),
        ("bash:ls > .envrc", "deny deny deny deny"),
        ("bash:make", "deny ask ask allow"),
        ("bash:f() { ls; }", "deny ask ask allow"),
        ("web:example.org", "ask ask ask ask"),
        ("mcp:db:query", "deny ask ask allow"),
    ],
)
def test_the_mode_settles_what_no_rule_names(rules, action, effects):
    assert [rules().effect(action, mode) for mode in ("plan", "ask", "auto-edit", "yolo")] == effects.split()


@pytest.mark.parametrize("action", ["bash:make", "edit:a"])
def test_plan_mode_beats_allow_and_ask_rules(rules, action):
    assert rules(allow=[action]).effect(action, "plan") == "deny"
    assert rules(ask=[action]).effect(action, "plan") == "deny"
    assert rules(allow=[action]).effect(action) == "allow"


def test_mcp_rules_take_wildcards_or_a_whole_server(rules):
    given = rules(allow=["mcp:db:get_*", "mcp:docs"], deny=["mcp:*:drop*"])
    targets = ["db:get_row", "db:put_row", "docs:find", "docs2:find", "docs:drop_all"]
    assert [given.effect(f"mcp:{target}") for target in targets] == ["allow", "ask", "allow", "ask", "deny"]


@pytest.mark.parametrize(
    ("action", "suggestions"),
    [
        ("bash:pytest -q tests", ["bash:pytest *"]),
        ("bash:cd app && timeout 9 npm run build -- -w | tail", ["bash:npm run build *"]),
        ('bash:git -C app commit -m "$(date)" && git push', ["bash:git commit *", "bash:git push"]),
        ("bash:python3 -m pytest -x > log", ["bash:python3 -m pytest *", "edit:/log"]),
        ("bash:PYTHONPATH=src CI=1 pytest", ["bash:PYTHONPATH=src pytest *"]),
        ("bash:rm *.pyc 'a b' \"it's\" '[x]?'", ['bash:rm \\*.pyc "a b" "it\'s" [x]\\?']),
        ("bash:python -c 'a; b > \"c\"'", ['bash:python -c "a; b > \\"c\\""']),
        ("bash:./run.sh fast", ["bash:./run.sh fast"]),
        ("bash:sudo make install", ["bash:sudo make install"]),
        ("edit:app/[id].tsx", [r"edit:/app/\[id\].tsx"]),
        ("web:EXAMPLE.org:443", ["web:example.org"]),
        ("web:[2001:db8::1]:8080", ["web:[2001:db8::1]:8080"]),
        ("web:search", ["web:search"]),
        ("web:search:443", ["web:search:443"]),
        ("mcp:db:query", ["mcp:db:query"]),
    ],
)
def test_the_suggested_rules_allow_the_action(rules, action, suggestions):
    given = rules()
    assert list(given.verdict(action).suggestions) == suggestions
    for text in suggestions:
        assert given.effect(action) == "ask"
        given.policy.add(parse_rule(text, "allow", "your answer", True))
    assert given.effect(action) == "allow"


@pytest.mark.parametrize(
    "action",
    ["edit:.envrc", "edit:/tmp/a", "bash:make > $a", "bash:$a", 'bash:python "$a"', "bash:make; git push", "mcp:db:*"],
)
def test_nothing_is_suggested_where_no_narrow_rule_would_help(rules, action):
    verdict = rules(ask=["bash:git push"]).verdict(action)
    assert (verdict.effect, verdict.suggestions) == ("ask", ())


def test_one_rule_can_be_tried_on_an_action(rules):
    def matches(text, action):
        return rules().policy.matches(parse_rule(text, "deny", "hook", True), parse_action(action), "/project/src")

    assert matches("edit:src/*.py", "edit:a.py")
    assert not matches("edit:src/*.py", "edit:../a.py")
    assert not matches("edit:src/*.py", "read:a.py")
    assert matches("bash:git push *", "bash:ls && git push")
    assert command_matches("git commit *", "cd a && CI=1 git -C b commit -m x")
    assert not command_matches("git commit *", "echo git commit")


def test_the_shell_parser_and_pathspec_load_only_when_needed():
    code = """
import sys
from lcode_box.policy.judge import Policy
assert Policy([], "/project").watched_programs == frozenset()
assert Policy([], "/project", ["/.git/hooks/pre-commit"]).protected.covers(".envrc")
assert not {"pathspec", "pydantic", "lcode_box.policy.shell.grammar"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
