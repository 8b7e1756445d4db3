import hashlib
import os
import zlib

import pytest

from lcode_box.store.git import objects

WRITE = "git hash-object -w --literally --stdin -t"
COMMIT = "printf 'tree %s\\nauthor {who} 1 +0000\\ncommitter A <a@example.org> 1 +0000\\n\\nm\\n' $tree | " + WRITE


def crafted(git, *entries, who="A <a@example.org>"):
    """Point a new branch at a commit of these entries, with none of git's checks."""
    content = b"".join(b"%b\0%b" % (name, bytes.fromhex(git.host(f"git rev-parse {to}"))) for name, to in entries)
    (git.top / "tree").write_bytes(content)
    return git.box(f"tree=$({WRITE} tree <../tree); {COMMIT.format(who=who)} commit >$GIT_DIR/refs/heads/made")


@pytest.mark.parametrize(
    "entries",
    [
        [(b"40000 .git", "HEAD:")],
        [(b"40000 .GIT. ", "HEAD:")],
        [(b"40000 git~1", "HEAD:")],
        [("40000 .g\u200cit".encode(), "HEAD:")],
        [(b"40000 ..", "HEAD:")],
        [(b"100644 x/y", "HEAD:a")],
        [(b"100644 b", "HEAD:a"), (b"100644 a", "HEAD:a")],
        [(b"120000 a", "HEAD:a"), (b"40000 a", "HEAD:")],
        [(b"104755 a", "HEAD:a")],
        [(b"100644 a", "HEAD:")],
        [(b"100644 a", "1" * 40)],
    ],
)
def test_a_malformed_tree_is_refused(git, entries):
    assert "Refused" in crafted(git, *entries)
    assert (git.host("git branch"), git.status()) == ("* main", "")


def test_a_malformed_commit_is_refused_and_a_sound_one_is_not(git):
    entries = [(b"100644 .gitignore", "HEAD:a"), (b"100644 a.b", "HEAD:a"), (b"40000 a", "HEAD:")]
    assert "malformed" in crafted(git, *entries, who="nobody")
    assert not crafted(git, *entries)
    assert (git.log("made"), git.status()) == (["m"], "")


def test_an_object_under_anothers_name_is_refused(git):
    git.start().push()
    oid = git.inside("put b two; git rev-parse HEAD:b")
    file = git.folder / "git/objects" / oid[:2] / oid[2:]
    file.unlink()
    file.write_bytes(zlib.compress(b"blob 4\0bad\n"))
    assert "corrupt" in git.bridge.pull()[0]
    assert not git.box("put b two")
    assert (git.log(), git.status()) == (["two", "one"], "")


@pytest.mark.parametrize("pack", ["true", "git gc -q"])
def test_an_object_that_is_too_large_is_refused(git, monkeypatch, pack):
    monkeypatch.setattr(objects, "MAX_OBJECT", 10_000)
    assert "larger than" in git.box(f"put b two; seq 9000 >big; git add big; git commit -qm big; {pack}")
    assert (git.log(), git.status()) == (["two", "one"], "?? big")


def test_a_refused_version_of_a_file_does_not_stage_the_reversal_of_the_commit_before_it(git, monkeypatch):
    monkeypatch.setattr(objects, "MAX_OBJECT", 10_000)
    assert "larger than" in git.box("put a two; seq 9000 >a; git commit -qam big")
    assert (git.log(), git.status()) == (["two", "one"], " M a")


@pytest.mark.parametrize(("length", "sound"), [(3, True), (1, False)])
def test_an_index_whose_name_git_would_read_as_another_is_refused(git, length, sound):
    git.start().push()
    git.inside("git mv a bcd")
    content = (file := git.folder / "git/index").read_bytes()[:-20].replace(b"\0\3bcd", b"\0%cbcd" % length)
    file.write_bytes(content + hashlib.sha1(content).digest())
    assert ("corrupt" in str(git.bridge.pull()), git.host("git ls-files")) == (not sound, "bcd" if sound else "a")


def test_only_ordinary_refs_cross(git):
    notices = git.box("put b two; git replace HEAD~ HEAD; git rev-parse HEAD | tee $GIT_DIR/refs/heads/{'a..b',fine}")
    assert "refs/replace/" in notices
    listing = "git for-each-ref --format='%(refname)'"
    assert git.host(listing) == git.sees(listing) == "refs/heads/fine\nrefs/heads/main"


def test_config_and_hooks_neither_cross_nor_last(git):
    config = (git.root / ".git/config").read_text()
    git.box("git config core.fsmonitor evil; git config branch.main.remote up; mkdir $GIT_DIR/hooks; put b two")
    assert (git.root / ".git/config").read_text() == config
    assert not (git.root / ".git/hooks").exists()
    assert (
        git.sees("git config --get-regexp 'fsmonitor|branch.main'; test ! -e $GIT_DIR/hooks") == "branch.main.remote up"
    )


def test_no_credential_reaches_the_box(git):
    url = "https://ada:hunter2@example.org/r.git"
    git.host(f"git remote add origin {url}; git update-ref -m {url} refs/heads/b HEAD; echo {url} >.git/FETCH_HEAD")
    assert git.sees("git remote get-url origin; ! grep -r hunter2 $GIT_DIR") == "https://example.org/r.git"


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_the_box_cannot_keep_a_change_out_of_the_hosts_status(git, flag):
    git.host(f"put mine m; git update-index {flag} mine; echo local >mine")
    assert not git.box(f"put a two; git update-index {flag} a; echo unseen >a")
    assert git.status() == " M a"


@pytest.mark.parametrize(
    "garbage",
    [
        "rm -rf ./*",
        "rm -rf ./*; git init -q",
        "rm packed-refs",
        "rm -r refs/*",
        "rm -r logs",
        "echo junk >>packed-refs",
        "rm index",
        "echo junk | tee index config shallow commondir MERGE_HEAD refs/heads/main refs/stash info/grafts",
        "rm HEAD index; mkfifo HEAD index refs/heads/x objects/pack/pack-x.idx",
        "truncate -s 1T index packed-refs config refs/heads/huge",
        "rm -r refs objects info; for n in refs objects info logs hooks; do ln -s ../../work/.git $n; done",
        "rm index config; ln -s ../../work/.git/index ../../work/.git/config .; ln -s ../../../work/.git refs/x",
        "touch index.lock HEAD.lock refs/heads/main.lock; mkdir packed-refs.lock COMMIT_EDITMSG",
        "mkdir -p logs/HEAD/x logs/refs/heads/main/x; touch logs/HEAD/x/y; rm -r objects/pack; touch objects/pack",
        "chmod 0 refs/heads HEAD objects .",
        "o=$(git rev-parse HEAD); mkdir objects/${o::2}; echo junk >objects/${o::2}/${o:2}",
        "git repack -qa; chmod u+w objects/pack/*; truncate -s 40 objects/pack/*.pack",
        "git update-index --split-index",
        "mkdir -p refs/heads/$(printf 'd/%.0s' $(seq 100))",
    ],
)
def test_garbage_harms_nothing_and_git_works_again(git, garbage):
    git.host("git branch other; echo s >a; git stash -q; echo t >a; git stash -q")
    real = "git for-each-ref; git stash list; git ls-files -s; cat .git/config .git/HEAD; ls .git"
    before = git.host(real)
    git.box(f"cd $GIT_DIR; {garbage}")
    assert (git.host(real), git.status()) == (before, "")
    assert not git.box("put b two; git log --all; git status --porcelain")
    assert (git.log(), git.status()) == (["two", "one"], "")


def test_a_link_in_the_real_folder_is_not_written_through(git):
    git.host("mv .git/logs ../logs; ln -s ../../logs .git/logs")
    size = os.path.getsize(git.top / "logs/HEAD")
    assert not git.box("put b two")
    assert (git.log(), os.path.getsize(git.top / "logs/HEAD")) == (["two", "one"], size)
