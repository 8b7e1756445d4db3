import posixpath
import random
import re

import pytest
from pathspec import GitIgnoreSpec

from lcode_box.policy.paths import PathSet, literal
from lcode_box.policy.protected import is_secret_name, may_be_key


@pytest.mark.parametrize(
    ("pattern", "matched", "unmatched"),
    [
        (".env", ".env a/.env .env/x a\nb/.env", ".envrc .env\n .ENV"),
        ("/top", "top top/ top/x", "a/top"),
        ("./src", "src src/a", "lib/src"),
        ("src/**", "src/ src/a/b", "src lib/src/a"),
        ("build/", "build/ a/build/x", "build"),
        ("a/*", "a/b a/b/c", "a/ b/a/c"),
        ("a/**/z", "a/z a/b/c/z", "a/bz"),
        ("*.pem", "k.pem a/\n.pem", "k.pem.txt"),
        ("#x", "#x", "x"),
        (".", "a \n a/b", ""),
    ],
)
def test_patterns_match_as_in_gitignore(pattern, matched, unmatched):
    paths = PathSet(["other", pattern])
    for texts, expected in ((matched, pattern), (unmatched, None)):
        for text in texts.split(" "):
            assert paths.match(text.rstrip("/"), text.endswith("/")) == expected, text
            assert bool(re.search(paths.regex, text)) == bool(expected), text


def test_random_names_and_stars_match_as_they_do_in_pathspec():
    pick, outcomes = random.Random(9), set()

    def name(pieces):
        return pick.choice(["", ".", "-"]) + pick.choice("ab") + "".join(pick.choices(pieces, k=pick.randrange(3)))

    for _ in range(1000):
        names = [pick.choice(["", "", "*"]) + name(["a", ".", "*b", "_"]) + pick.choice(["", "*"]) for _ in "ab"]
        pattern = pick.choice(["", "/", "**/"]) + "/".join(names[: pick.choice([1, 1, 2])])
        ours, theirs = PathSet([pattern]), GitIgnoreSpec.from_lines([pattern])
        for _ in range(10):
            path = "/".join(
                pick.choice([name("ab._"), *names]).replace("*", name("ab")) for _ in range(pick.randint(1, 3))
            )
            assert ours.covers(path) == theirs.match_file(path), (pattern, path)
            outcomes.add(ours.covers(path))
    assert outcomes == {True, False}


def test_an_empty_set_matches_nothing():
    assert PathSet([]).match("a") is None
    assert re.search(PathSet([]).regex, "a") is None


@pytest.mark.parametrize(
    "name", ["a*", "**", "[a]", "a?", "!a", "#a", "a ", "a\n", "a\\", "a\\ ", "a$", "[[a--b", "é\udcff"]
)
def test_a_literal_matches_only_its_path(name):
    paths = PathSet([literal(name)])
    assert paths.match(name)
    assert paths.match(f"{name}/below")
    assert not any(map(paths.match, ["a", "ab", f"x/{name}", f"{name}x"]))


def test_secrets_are_known_by_name_and_templates_are_not_secret():
    assert all(map(is_secret_name, [".env", "a/.env.local", ".ENV", "a/id_ed25519", "a.p12", ".netrc"]))
    harmless = [".env.example", "a/.env.prod.sample", ".env.dist", "id_rsa.pub", ".env/bin/python", "env.py"]
    assert not any(map(is_secret_name, harmless))
    assert all(map(may_be_key, ["a/tls.pem", "tls.key", "deploy_key", "host_rsa"]))
    assert not any(map(may_be_key, ["key.py", "a.key/readme"]))


@pytest.mark.parametrize(
    ("protected", "twin"),
    [
        (".claude/settings.json", "CLAUDE.md"),
        ("app/.LCODE/settings.toml", "AGENTS.md"),
        ("app/.vscode/tasks.json", ".vscode/extensions.json"),
        (".mcp.json", "package.json"),
        (".husky/pre-commit", "Makefile"),
        ("scripts/guard.sh", "scripts/build.sh"),
    ],
)
def test_a_protected_path_asks_whatever_allows_it(rules, protected, twin):
    given = rules(allow=["edit:**"], protected=["/scripts/guard.sh"])
    verdict = given.verdict(f"edit:{protected}", "yolo")
    assert (verdict.effect, verdict.binding) == ("ask", True)
    assert "write_file" in given.verdict(f"bash:echo x >> {protected}").reason
    assert given.effect(f"edit:{twin}") == given.effect(f"read:{protected}") == "allow"


def test_no_git_folder_is_writable(rules):
    given = rules(allow=["edit:**"])
    for path in (".git", ".git/hooks/x", "a/.GIT/config"):
        assert "git folders are not writable" in given.verdict(f"edit:{path}").reason
    assert given.effect("edit:.gitignore") == given.effect("edit:a.git/x") == "allow"


def test_a_read_deny_covers_editing_and_listing(rules):
    given = rules(allow=["edit:**"], deny=["read:vault/"])
    for action in ("read:vault", "read:vault/a", "edit:vault/a", "read://project/a/../vault/a"):
        assert given.effect(action) == "deny"
    for action in ("read:vaults/a", "read:/tmp/vault/a", "read:/project2/vault/a"):
        assert given.effect(action) == "allow"
    assert given.policy.unreadable.match("vault/a") == "vault/"
    assert not given.policy.unwritable


def test_denies_hold_on_both_sides_of_a_link_and_allows_only_behind_it(rules):
    links = {"/project/src/in": "/project/locked", "/project/locked/out": "/project/src", "/project/src/up": "/project"}

    def resolve(path):
        return posixpath.normpath(next((path.replace(a, b) for a, b in links.items() if a in path), path))

    given = rules(allow=["edit:src/**"], deny=["edit:locked/"], resolve=resolve)
    paths = ["src/in/a", "locked/out/a", "src/up/a", "src/in/../a", "src/a"]
    assert [given.effect(f"edit:{path}") for path in paths] == ["deny", "deny", "ask", "ask", "allow"]


@pytest.mark.parametrize(
    ("command", "effect"),
    [
        ("cd src && echo > a", "allow"),
        ("cd src || exit 1; echo > a", "allow"),
        ("cd src && ls 2>&1 | cat > a", "allow"),
        ("{ cd src; } && echo > a", "allow"),
        ("ls &> src/a 2>/dev/null >&2", "allow"),
        ("cat > src/a <<'EOF'\n$(make)\nEOF", "allow"),
        ("cd src; echo > a", "ask"),
        ("(cd src) && echo > a", "ask"),
        ("cd src | echo > a", "ask"),
        ("cd src || exit & echo > a", "ask"),
        ("! cd src && echo > a", "ask"),
        ("cd src > a", "ask"),
        ("cd $a && echo > src/a", "ask"),
        ("cd src && for i in 1 2; do echo > a; cd ..; done", "ask"),
        ("echo > src/$a", "ask"),
        ("echo > src/*", "ask"),
        ("cat 1< a > /dev/stdout", "ask"),
        ("cd locked; echo > a", "deny"),
        ("cd src && echo >| ../locked/a", "deny"),
        ("eval cd locked && ls 2>> a", "deny"),
        ("env -C locked sh -c 'echo > a'", "deny"),
        ("{ ls; } >& locked/a", "deny"),
        ("ls <> locked/a", "deny"),
        ("> locked/$a", "deny"),
        ("ls | tee -a locked/a", "deny"),
        ("sed -i s/a/b/ locked/a", "deny"),
        ("rm -r locked", "deny"),
        ("cp a locked/a", "deny"),
        ("cp locked/a a", "ask"),
        ("cat locked/a", "allow"),
        ("cat vault/a", "deny"),
        ("cd vault && head -n 1 *", "deny"),
        ("grep -r x vault", "deny"),
        ("wc < vault/a", "deny"),
        ("grep -A 2 vault a", "allow"),
        ("echo vault/a", "allow"),
    ],
)
def test_the_files_of_a_command_are_judged_from_its_folder(rules, command, effect):
    assert rules(allow=["edit:src/**"], deny=["edit:locked/", "read:vault/"]).run(command) == effect


def test_paths_that_lead_back_into_the_workspace_are_not_scratch(rules):
    for target in ("/proc/self/cwd/a", "/dev/fd/3", "~/../../project/a", "~+/a"):
        assert rules().run(f"echo > {target}", "auto-edit") == "ask"
    for target in ("/tmp/a", "~/a"):
        assert rules(deny=["edit:a"]).run(f"echo > {target}", "auto-edit") == "allow"
