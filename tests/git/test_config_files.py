"""The host reads a git config as git does, since what it misses there is neither protected nor kept secret."""

import os
import random
import subprocess

import pytest

from lcode_box.store import gitconfig
from lcode_box.store.repository import harmless_config, may_hold_credentials, paths_that_git_loads

HEADS = ["[core]", "[CORE]", "[a.B.c]", '[a "b"]', '[a \t"B]#;"]', '[a "\\"\\\\\\t"]', '[a.b "c.d"]', '[a ""]', "[1-]"]
PARTS = [
    *"ab #;=[]'\t\r\v\0\xe9",
    "  ",
    '" a "',
    '"#"',
    '""',
    '"',
    "\\\\",
    '\\"',
    "\\n",
    "\\t",
    "\\b",
    "\\\n",
    "\\\r\n",
]
ENDS = ["\n"] * 6 + ["\r\n", " # a\\\n", ';"\n', "\\\\\n", "\n#\\\n", "\n\n \t", "\n\r"]


def made_up(chance):
    def line():
        if chance.random() < 0.3:
            return chance.choice(HEADS) + chance.choice(["", " ", *ENDS])
        value = chance.choice(["=", " = ", "\t="]) + "".join(chance.choices(PARTS, k=chance.randrange(5)))
        return chance.choice(["k", "Key-1"]) + value * (chance.random() < 0.9) + chance.choice(ENDS)

    text = "\xef\xbb\xbf" * (chance.random() < 0.1) + "[a]" + "".join(line() for _ in range(chance.randrange(1, 6)))
    return text[: chance.choice([None, None, -1])].encode("latin-1")


def by_git(content):
    done = subprocess.run(["git", "config", "-f", "-", "--list", "-z"], input=content, capture_output=True)
    pairs = (each.partition("\n") for each in os.fsdecode(done.stdout).split("\0")[:-1])
    return None if done.returncode else [(name, value if has else "true") for name, has, value in pairs]


def listed(settings, plain=False):
    """Before 2.45, git turns each blank between words into a space."""
    blanks = str.maketrans("\t\r", "  ") if plain else {}
    return [(name, value.translate(blanks)) for name, value in settings]


def test_what_git_reads_is_read_the_same_and_written_back_the_same(tmp_path):
    chance, accepted = random.Random(os.environ.get("FUZZ_SEED", "0")), 0
    old_git = by_git(b"[a]b=c\td") == [("a.b", "c d")]
    for _ in range(300 * int(os.environ.get("FUZZ_TIMES", "1"))):
        ours = gitconfig.parse(content := made_up(chance))
        if (theirs := by_git(content)) is not None:
            accepted += 1
            flat = [(".".join(part for part in each[:3] if part is not None), each.value) for each in ours]
            assert listed(flat, old_git) == listed(theirs, old_git), content
            assert by_git(gitconfig.render(ours)) == flat, content
    assert accepted > 150


@pytest.fixture
def loads(git, monkeypatch):
    """The paths that are protected, given the repository's config and other files."""
    monkeypatch.setenv("HOME", str(git.top))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(git.top / "own"))
    monkeypatch.setenv("GIT_CONFIG_SYSTEM", str(git.top / "system"))
    monkeypatch.delenv("GIT_CONFIG_NOSYSTEM", raising=False)

    def given(config, script="true"):
        git.host(script)
        with (git.root / ".git/config").open("a") as file:
            file.write(config)
        return paths_that_git_loads(str(git.root), str(git.root))

    return given


SETS = "printf '[core]\\nhooksPath = hooks\\n' >"
LOADED = {
    "comment": ("[core]\n# C:\\\nhooksPath = hooks\n", "true"),
    "comment after a value": ("[core]\neol = lf ; \\\nhooksPath = hooks\n", "true"),
    "after a faulty line": ('[core]\n!\na = "\nb = \\q\nhooksPath = hooks\n', "true"),
    "two heads": ("[user][core]hooksPath = hooks\n", "true"),
    "optional": ("[core]\nhooksPath = :(optional)hooks\n", "true"),
    "large": ("#" * (2 << 20) + "\n[core]\nhooksPath = hooks\n", "true"),
    "endless path": (f"[core]\nhooksPath = {'a/' * 500_000}\nhooksPath = hooks\n", "true"),
    "included from outside": ("[include]\npath = ~/more\npath = config\n", SETS + "../more"),
    "linked config": ("", f"mv .git/config .; ln -s ../config .git; {SETS}>config"),
    "on a branch": ("", f"printf '[includeIf \"onbranch:x\"]\\npath = more' >../own; {SETS}../more"),
    "system": ("", SETS + "../system"),
    "way back in": ("[core]\nhooksPath = ~/link\n", "ln -s work/hooks ../link"),
    "linked hook": ("[core]\nhooksPath = ~/all\n", "mkdir ../all; ln -s ../work/hooks ../all/pre-commit"),
    "dotfiles": ("", "touch hooks; ln -s work/hooks ../own"),
    "the user's include": ("", "printf '[include]\\npath = work/hooks' >../own"),
    "program from home": ("[core]\nfsmonitor = ~/work/hooks\n", "touch hooks"),
    "program by variable": ('[core]\nfsmonitor = \\"$HOME\\"/work/hooks\n', "touch hooks"),
    "other program": ('[remote "a"]\nuploadPack = ./hooks\n', "touch hooks"),
}


@pytest.mark.parametrize(("config", "script"), LOADED.values(), ids=LOADED)
def test_what_git_would_load_is_protected(loads, config, script):
    assert "hooks" in loads(config, script)


def test_hooks_at_the_top_and_a_program_with_a_blank_are_protected(loads):
    config = "[core]\nhooksPath = .\npager = './my pager' -x\n[gpg]\nprogram = ./my gpg\n"
    assert {"pre-commit", "my pager", "my gpg"} <= loads(config, "touch 'my pager' 'my gpg'")


def test_no_link_is_followed_out_of_the_workspace(loads):
    assert "hooks" not in loads("", f"mv .git/config ..; ln -s ../../config .git; {SETS}>../config")


def test_what_git_would_not_load_is_not_protected(loads):
    config = '[core]\n#hooksPath = a\neol = \\\nhooksPath = a\nhooksPath =\n[core "x"]\nhooksPath = a\n[user]\nname = a'
    assert loads(config, "mkfifo ../pipe; ln -s pipe ../system") == set()


@pytest.mark.parametrize(
    "config",
    [
        '[remote "https://ada:hunter2@example.org/r"]\npromisor = true\n',
        '[remote "a"]\nurl = https://example.org/r # \\\n[http]\nfetch = hunter2\nextraHeader = hunter2\n',
        '[remote "a"]\nurl = https://ada:hun\\\nter2@example.org/r\n',
        '[remote "a"]\nurl = https:/"/"ada:hunter2@example.org/r\n',
        "#" * (2 << 20) + '\n[remote "a"]\nurl = https://ada:hunter2@example.org/r\n',
    ],
    ids=range(5),
)
def test_a_login_is_noticed_and_cut_however_it_is_written(tmp_path, config):
    (file := tmp_path / "config").write_text(config)
    harmless = harmless_config(str(file))
    assert (may_hold_credentials(str(file)), b"ter2" in harmless, b"//example.org/r" in harmless) == (True, False, True)
    file.write_bytes(harmless)
    assert not may_hold_credentials(str(file))
