import pytest


@pytest.fixture
def linked(git):
    git.host("git worktree add -qb topic ../linked")
    git.root = git.tree = git.top / "linked"
    return git


def test_a_linked_worktree(linked):
    assert linked.start().binds()[0][1:] == (str(linked.top / "work/.git/worktrees/linked"), True)
    assert not linked.box("put b two; git switch -qc other")
    assert (linked.log("topic"), linked.status()) == (["two", "one"], "")
    assert linked.host("git branch --show-current; git -C ../work branch --show-current") == "other\nmain"


def test_a_branch_that_another_worktree_has_checked_out_does_not_move(linked):
    assert "nother worktree" in linked.box("git switch -q main; put b two")
    assert (linked.log("main"), linked.log(), linked.status()) == (["one"], ["two", "one"], "")
    assert linked.host("git branch --show-current; git -C ../work status --porcelain") == ""


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none --sparse"])
def test_a_clone_that_lacks_objects(git, option):
    git.host("mkdir d; put d/far away; put a two; git config uploadpack.allowFilter true")
    git.host(f"git clone -q {option} file://$PWD ../clone")
    git.root = git.tree = git.top / "clone"
    assert not git.box("put b three; git log --oneline")
    assert (git.log()[:2], git.status()) == (["three", "two"], "")


@pytest.mark.parametrize("setting", ["index.version 4", "index.skipHash true", "core.untrackedCache true"])
def test_other_kinds_of_index(git, setting):
    git.host(f"git config {setting}; rm .git/index; git reset -q; mkdir d; put d/x x; put d/y y")
    git.host("GIT_OPTIONAL_LOCKS=1 git status")
    assert not git.box("git update-index --index-version 4; put d/z z")
    assert git.status() == ""
    git.host("put d/x again")
    git.box("true")
    assert str(git.root).encode() not in (git.folder / "git/index").read_bytes()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("rm -rf .git; git init -q --object-format=sha256", "objectformat"),
        ("git config extensions.refStorage reftable", "reftable"),
        ("git update-index --split-index", "split"),
        ("mkdir -p .git/objects/info; echo $PWD/../other >.git/objects/info/alternates", "borrows"),
        ("mv .git/objects ../objects; ln -s ../../objects .git/objects", "no ordinary"),
        ("mv .git ../elsewhere; echo gitdir: ../elsewhere >.git", "not this worktree's own"),
    ],
)
def test_what_cannot_be_bridged_is_said_once(git, change, reason):
    git.host(change)
    assert git.start().binds() == []
    [notice] = git.bridge.push()
    assert reason in notice
    assert git.bridge.binds() == git.bridge.push() == git.bridge.pull() == []


def test_a_plain_folder_needs_no_bridge(git):
    git.host("rm -rf .git")
    assert git.start().binds() == git.bridge.push() == git.bridge.pull() == []


@pytest.mark.parametrize("setting", ["pack.indexVersion=1", "repack.useDeltaBaseOffset=false", "pack.depth=4095"])
def test_other_kinds_of_pack(git, setting):
    work = 'for n in 1 2 3; do put b "$(seq 999; echo {0}$n)"; done; git -c {1} repack -qadf{2}'
    git.host(work.format("host", setting, ""))
    assert not git.box(work.format("box", setting, "l"))
    assert (len(git.log()), git.status()) == (7, "")


@pytest.mark.parametrize(
    "script",
    [
        "printf 'ref:refs/heads/main' >.git/HEAD",
        "git rev-parse HEAD | tr a-f A-F >ref; mv ref .git/refs/heads/main",
        'echo "$(git rev-parse HEAD) and more" >ref; mv ref .git/refs/heads/main',
        "git pack-refs --all; sed -i -E '1d; s/^\\w+/\\U&/' .git/packed-refs",
    ],
    ids=["no blank", "capitals", "more after it", "packed with capitals and no header"],
)
def test_refs_in_other_spellings_that_git_takes(git, script):
    git.host(f"{script}; git log")
    assert not git.box("put b two")
    assert (git.log(), git.status()) == (["two", "one"], "")
