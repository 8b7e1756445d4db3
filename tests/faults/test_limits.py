"""The limits of docs/limits.md on settings, rules and requests: what is under one works, and far more is refused.

The inputs are shaped to bring out a cost by the square, or worse. `--durations` and `ulimit -v` show one.
"""

import asyncio
import json

import h11
import pytest

from lcode_box.box.gate.peer import Peer
from lcode_box.config import repository
from lcode_box.errors import ConfigError
from lcode_box.hooks import mentions
from tests.config.conftest import site  # noqa: F401
from tests.config.test_bad_input import CLAUDE
from tests.hooks.setups import toml
from tests.network.test_proxy import Client, head, host  # noqa: F401
from tests.policy.conftest import Rules

LCODE, COMMAND = ".lcode/settings.toml", ".claude/commands/a.md"
OWN_SERVERS = "~/.config/lcode-box/mcp.json"


def compact(data):
    return json.dumps(data, separators=(",", ":"))


def guards(*commands):
    return {CLAUDE: compact({"hooks": {"PreToolUse": [{"hooks": [{"command": each} for each in commands]}]}})}


def denying(rule):
    return {LCODE: f"[permissions]\ndeny = ['{rule}']"}


def matching(matcher):
    return {CLAUDE: {"hooks": {"PreToolUse": [{"matcher": matcher, "hooks": [{"command": "a"}]}]}}}


def skill(files):
    whole = {"SKILL.md": "---\ndescription: a\n---\n"} | files
    return {f".claude/skills/a/{name}": content for name, content in whole.items()}


def complaint_about(site, files):  # noqa: F811
    """The error that stops the start, or else the notices about what is not used."""
    for name, content in files.items():
        if isinstance(content, int):
            with site.write(name, "").open("wb") as file:
                file.truncate(content)
        else:
            site.write(name, content)
    try:
        return " ".join(notice for notice in site.load(trust=True).notices if " used" in notice)
    except ConfigError as error:
        return str(error)


SETTINGS = {
    "size": (lambda n: {CLAUDE: " " * n}, 256 << 10, 10 << 20, "larger than 256 KB"),
    "values": (lambda n: {CLAUDE: compact({"permissions": {"allow": [""] * n}})}, 9_998, 80_000, "10,000 values"),
    "json depth": (lambda n: {CLAUDE: '{"a":' * n + "1" + "}" * n}, 40, 40_000, "nested"),
    "toml depth": (lambda n: {LCODE: "a = " + "[" * n + "]" * n}, 40, 300, "nested"),
    "toml keys": (lambda n: {LCODE: "".join(f"k{i}{'.a' * n}=1\n" for i in range(130))}, 39, 900, "nested"),
    "number": (lambda n: {LCODE: "a = 0x" + "f" * n}, 250, 200_000, "endless number"),
    "rule": (lambda n: denying("bash:ls -" + "a" * n), 4087, 250_000, "4,096 characters"),
    "rule of folders": (lambda n: denying("edit://" + "**/" * n + "a"), 4, 80_000, "4,096 characters"),
    "rule of blanks": (lambda n: {CLAUDE: {"permissions": {"deny": [f"Bash(a{' ' * n}b)"]}}}, 4000, 250_000, "4,096"),
    "stars": (lambda n: denying("edit:" + "*a" * n), 4, 5, "Use fewer"),
    "double stars": (lambda n: denying("edit:" + "**/a/" * n), 4, 5, "Use fewer"),
    "matcher": (lambda n: matching("." * n), 500, 501, "500 characters"),
    "tools": (lambda n: {LCODE: toml("before_tool", "a", tools=["a" * n])}, 1000, 1001, "too long"),
    "pipes": (lambda n: guards("a|" * n), 2000, 60_000, "2,000 pipes"),
    "parentheses": (lambda n: guards(")" * n), 2000, 120_000, "2,000 pipes"),
    "command": (lambda n: guards("a" * n), 128 << 10, 250_000, "128 KB"),
    "folders": (lambda n: guards("cd a;./b;" * n), 150, 6000, "200 scripts"),
    "scripts": (lambda n: guards(*(f"./{i}" for i in range(n))), 200, 4000, "200 scripts"),
    "script": (lambda n: guards(*["./a"] * 4000) | {"a": n}, 32 << 20, 1 << 40, "larger than"),
    "bytes": (lambda n: guards("./0;./1;./2;./3;./4") | dict.fromkeys("01234", n), 1 << 20, 32 << 20, "128 MB"),
    "shell script": (lambda n: guards("./a.sh") | {"a.sh": "a | b\n" * n}, 2000, 20_000, "Split it"),
    "loads": (lambda n: guards(*["./a.sh"] * n) | {"a.sh": "./b\n" * 1000}, 100, 4000, "Keep fewer"),
    "servers": (lambda n: {".mcp.json": {"mcpServers": {i: {"url": "a"} for i in range(n)}}}, 100, 4000, "100 servers"),
    "command file": (lambda n: {COMMAND: "a" * n}, 256 << 10, (256 << 10) + 1, "larger than 256 KB"),
    "skill's files": (lambda n: skill(dict.fromkeys(range(n - 1), "")), 200, 201, "over 200 files"),
    "skill's file": (lambda n: skill({"data": n}), 4 << 20, (4 << 20) + 1, "larger than"),
    "front matter": (lambda n: {COMMAND: f"---\ntools: {'a(' * n}\n---\n"}, 8000, 120_000, "16 KB"),
    "brackets": (lambda n: {COMMAND: f"---\na: {'[' * n}{']' * n}\n---\n"}, 100, 8000, "100 brackets"),
}


@pytest.mark.parametrize(("files", "fine", "too_much", "complaint"), SETTINGS.values(), ids=SETTINGS)
def test_settings(site, files, fine, too_much, complaint):  # noqa: F811
    assert complaint_about(site, files(fine)) == ""
    assert complaint in complaint_about(site, files(too_much))


@pytest.mark.parametrize(
    ("name", "text"),
    [(".mcp.json", '{"mcpServers": {}}'), (OWN_SERVERS, '{"mcpServers": {}}'), (".devcontainer.json", "{}")],
)
def test_too_large_a_file_of_servers_or_for_a_container_does_not_stop_the_start(site, name, text):  # noqa: F811
    for more in 0, 1:
        site.write(name, text.ljust((256 << 10) + more))
        assert ("larger than 256 KB" in str(site.load(trust=True).notices)) == more


def test_too_long_an_allow_rule_of_claude_code_only_stays_off(site):  # noqa: F811
    site.write(CLAUDE, {"permissions": {"allow": [f"Bash({'a' * size})" for size in (4090, 4097)]}})
    assert site.rules(trust=True) == [f"allow bash:{'a' * 4090}"]
    assert "has no effect" in site.load(trust=True).notices[0]


@pytest.mark.parametrize("files", [guards("./a"), {COMMAND: "a"}], ids=["hooks", "commands"])
def test_reading_a_repository_has_only_so_much_time(site, monkeypatch, files):  # noqa: F811
    assert complaint_about(site, files) == ""
    monkeypatch.setattr(repository, "_CPU_SECONDS", -1)
    assert "Keep fewer" in complaint_about(site, files)


def test_a_folder_of_commands(site):  # noqa: F811
    for number in range(201):
        site.write(f".claude/commands/{number:03}.md", "a")
    assert [*site.load(trust=True).additions.named("command")] == [f"{number:03}" for number in range(200)]


@pytest.mark.parametrize("count", [40, 41])
def test_links_on_the_way_to_a_settings_file(site, count):  # noqa: F811
    site.write("0/settings.json", "{}")
    for number in range(1, count + 1):
        (site.root / (str(number) if number < count else ".claude")).symlink_to(str(number - 1))
    assert ("leads nowhere" in complaint_about(site, {})) == (count > 40)


def test_shell_code_that_takes_too_long_to_parse_is_refused(site, monkeypatch):  # noqa: F811
    assert complaint_about(site, guards("a=(1);" * 1000)) == ""
    monkeypatch.setattr(mentions, "PARSE_SECONDS", 0.1)
    assert "too long to read" in complaint_about(site, guards(f"sh -c '{'a=(1' * 30_000}'"))


def test_a_dockerfile_whose_name_no_file_can_have_is_named(site):  # noqa: F811
    assert complaint_about(site, {"a": "", ".devcontainer.json": {"dockerFile": "a"}}) == ""
    assert "half a character" in complaint_about(site, {".devcontainer.json": {"dockerFile": "a\ud800"}})


def test_a_link_that_grows_at_every_turn_is_refused(site):  # noqa: F811
    site.write("a/settings.json", "{}")
    (link := site.root / ".claude").symlink_to("a/../" * 800 + "a")
    assert complaint_about(site, {}) == ""
    link.unlink()
    link.symlink_to(".claude/" + "a/" * 2000)
    assert "leads nowhere" in complaint_about(site, {})


def test_links_do_not_multiply_what_is_read(site):  # noqa: F811
    files = {"skill/SKILL.md": "---\ndescription: a\n---\n", "skill/data": 4 << 20}
    (skills := site.root / ".claude/skills").mkdir(parents=True)
    (skills / "a").symlink_to("../../skill")
    assert complaint_about(site, files) == ""
    assert len(site.load(trust=True).additions.extensions) == 1
    for number in range(190):
        (skills / f"a{number}").symlink_to("a")
        (site.root / f"skill/{number}").symlink_to("data")
    assert "more than 128 MB" in complaint_about(site, files)
    assert not site.load(trust=True).additions


def test_what_has_no_limit_but_the_files_size_is_read(site):  # noqa: F811
    site.write(".devcontainer.json", {"image": "${" * 120_000})
    site.write(".mcp.json", {"mcpServers": {"a": {"url": "${a}" * 30_000 + "${b:-" * 20_000}}})
    site.guard("./a.py")
    site.write("a.py", "import a\n" + "print()\n" * 60_000)
    settings = site.load(trust=True)
    assert (len(settings.devcontainer.image), len(settings.hooks)) == (240_000, 1)
    assert settings.additions.servers[0].variables() == {"a": False}


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("*a*a*a*/" * 8 + "b", ("a" * 200 + "/") * 8),
        ("**/a/**/a/**/a/**/b", "a/" * 2000),
        ("**/*a*a*a*a/**/*a*a*a*a/**/b", ("a" * 250 + "/") * 16),
    ],
    ids=["names", "folders", "both"],
)
def test_a_path_that_nearly_fits_many_wildcards_is_judged(pattern, path):
    rules = Rules(deny=[f"read:{pattern}"])
    assert (rules.effect(f"read:{path}b"), rules.effect(f"read:{path}c")) == ("deny", "allow")


@pytest.mark.parametrize(
    ("action", "fine", "too_much", "reason"),
    [
        (lambda n: "read:" + "a/" * n, 2048, 1_000_000, "4,096 characters"),
        (lambda n: f"bash:cd {'a/' * 1990} && cat {' '.join(map(str, range(n)))}", 49, 15_000, "too many files"),
        (lambda n: "bash:cat " + "<<<'' " * n + "|sh" * 900, 10, 15_000, "wrapped too often"),
    ],
    ids=["path", "files", "scripts"],
)
def test_actions(action, fine, too_much, reason):
    rules = Rules(allow=["bash:sh"], deny=["read:*.key"])
    assert rules.effect(action(fine)) == "allow"
    assert rules.effect(action(too_much)) != "allow"
    assert reason in rules.verdict(action(too_much)).reason


@pytest.mark.parametrize(
    "line", ["xargs" + " -Ia" * 24_000 + " echo", "bash" + " -o noglob" * 9000 + " -c ls"], ids=range(2)
)
def test_an_option_may_be_given_any_number_of_times(line):
    assert Rules().run(line) == "allow"


def test_the_last_of_many_aliases_is_judged():
    rules, line = (
        Rules(deny=["bash:git push -f *"]),
        "git " + "-c alias.x=log " * 200 + "-c alias.x={} x -f" + " a" * 2000,
    )
    assert (rules.run(line.format("push"), "yolo"), rules.run(line.format("log"), "yolo")) == ("deny", "allow")


@pytest.mark.parametrize("line", ["1;{}\r\na\r\n0\r\n\r\n", "1\r\na\r\n0\r\nA:{}\r\n\r\n"], ids=["chunk", "trailer"])
def test_the_lines_of_a_chunked_body(line):
    async def read_body(size):
        request = head("/", "Transfer-Encoding: chunked", method="PUT") + line.format(" " * size)
        peer = Peer(Client(request.encode(), ends=True), h11.SERVER)
        return [await peer.receive() for _ in range(3)]

    assert asyncio.run(read_body(4090))[1].data == b"a"
    for size in (12 << 10) + 1, 250_000:
        with pytest.raises(h11.RemoteProtocolError, match="too long"):
            asyncio.run(read_body(size))


@pytest.mark.parametrize("filler", ["a", " ", "a ", "\r\nA:", "\r\n "])
def test_a_requests_head(host, filler):  # noqa: F811
    under, over = (head("http://a.test/", f"A: a{filler * (size // len(filler))}a") for size in (65_000, 10_000_000))
    assert (host.status(under), host.status(over)) == (403, 431)
