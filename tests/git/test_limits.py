"""The limits of docs/limits.md on git and undo: what is at one works, and a little more does not.

Where the real figure takes seconds to reach, a smaller one stands in for it.
"""

import subprocess

import pytest

from lcode_box.store import alignment, bulk, repository
from lcode_box.store.git import history, importer, index, intake, objects, refs, staging
from lcode_box.store.merge import merge
from lcode_box.store.patch import patch
from tests.git.packs import write_chain

MB = 1 << 20


def files(count, prefix="f"):
    return f"for n in $(seq {count}); do echo {prefix}$n >{prefix}$n; done; git add -A"


def test_a_commit_may_nest_200_folders(git):
    assert not git.box(f"mkdir -p {'d/' * 201}; put {'d/' * 200}f fine")
    assert "too deeply" in git.box(f"put {'d/' * 201}f over")
    assert git.log() == ["fine", "one"]


@pytest.mark.parametrize(
    ("module", "limit", "value", "complaint"),
    [(history, "MOST_PATHS", 5, "too many paths"), (intake, "_MOST_BYTES", 7 * 4096, "would cross at once")],
)
def test_what_one_commit_may_bring(git, monkeypatch, module, limit, value, complaint):
    monkeypatch.setattr(module, limit, value)
    assert not git.box(f"{files(5)}; git commit -qm fine")
    assert complaint in git.box(f"{files(6, 'g')}; git commit -qm over")
    assert git.log() == ["fine", "one"]


@pytest.mark.parametrize(
    ("size", "fine", "deep", "complaint"),
    [(9 * MB, 50, 4095, "more than 32 GiB would be unpacked"), (64, 4095, 4096, "corrupt")],
)
def test_a_long_chain_of_deltas_is_refused_and_holds_up_no_other_branch(git, size, fine, deep, complaint):
    git.start().push()
    names = write_chain(git.folder / "git/objects/pack", size, deep)
    branch = "git branch {} $(git commit-tree -m m $(printf '100644 blob {}\\tf' | git mktree --missing))"
    git.inside(f"{branch.format('deep', names[deep])}; {branch.format('usual', names[fine])}")
    (notice,) = git.bridge.pull()
    assert ("on deep" in notice, complaint in notice) == (True, True)
    assert (git.host("git branch").split(), git.status()) == (["*", "main", "usual"], "")


@pytest.mark.parametrize("pack", ["true", "git gc -q --aggressive"])
def test_what_one_command_may_have_unpacked(git, monkeypatch, pack):
    versions = "for n in $(seq {}); do seq $n 20000 >big; git add big; git commit -qm $n; done; " + pack
    monkeypatch.setattr(objects, "MOST_UNPACKED", MB)
    assert not git.box(versions.format("1 3"))
    assert "would be unpacked" in git.box(versions.format("4 15"))
    assert (4 <= len(git.log()) < 16, git.status()) == (True, " M big")
    assert not git.box("git commit -qam rest")
    assert (git.host("git show HEAD:big | head -1"), git.status()) == ("15", "")


@pytest.mark.parametrize("count", [3, 4])
def test_how_many_loose_objects_the_cleaning_checks_and_keeps(git, monkeypatch, count):
    monkeypatch.setattr(objects, "MOST_UNPACKED", 3 * 4096)
    assert not git.box(f"for n in $(seq {count}); do echo $n | git hash-object -w --stdin; done")
    assert git.sees("git count-objects").startswith("3 objects")


def test_deltas_may_together_be_larger_than_an_object(git, monkeypatch):
    monkeypatch.setattr(objects, "MAX_OBJECT", 12_000)
    versions = "for n in $(seq 100 4 176); do seq ${n}00 $((n + 19))00 >f; git add f; git commit -qm $n; done"
    assert not git.box(f"{versions}; git gc -q --aggressive")
    assert (len(git.log()), git.status()) == (21, "")


def test_commits_that_only_together_change_too_many_paths_are_taken(git, monkeypatch):
    monkeypatch.setattr(history, "MOST_PATHS", 5)
    assert "`git reset`" in git.box(f"{files(3)}; git commit -qm two; {files(3, 'g')}; git commit -qm three")
    git.host("git reset -q")
    assert not git.box("put b four")
    assert (git.log(), git.status()) == (["four", "three", "two", "one"], "")


def test_what_one_command_may_add_to_the_index(git, monkeypatch):
    monkeypatch.setattr(staging, "MOST_PATHS", 5)
    assert not git.box(files(5))
    assert "too many" in git.box(files(6, "g"))
    assert len(git.host("git ls-files").split()) == 6


@pytest.mark.parametrize("version", [2, 4])
def test_the_size_of_an_index_counts_its_names_in_full(git, monkeypatch, version):
    monkeypatch.setattr(index, "MAX_INDEX", 2000)
    assert not git.box(f"{files(5, 'f' * 240)}; git update-index --index-version {version}")
    assert "made anew" in git.box(f"{files(9, 'f' * 240)}; git update-index --index-version {version}")
    assert len(git.host("git ls-files").split()) == 6


def test_how_many_refs_one_command_may_change(git, monkeypatch):
    monkeypatch.setattr(importer, "_MOST_REFS", 3)
    assert not git.box("git tag a; git tag b; git tag c")
    assert "1 more" in git.box("git tag d; git tag e; git tag f; put b two")
    assert (git.log(), git.host("git tag"), git.sees("git tag")) == (["two", "one"], *["a\nb\nc\nd\ne"] * 2)


@pytest.mark.parametrize("over", [0, 1])
def test_the_hosts_packed_refs_are_never_taken_for_empty(git, monkeypatch, over):
    git.host("git pack-refs --all")
    monkeypatch.setattr(refs, "MAX_PACKED", (git.root / ".git/packed-refs").stat().st_size - over)
    bridge = git.start()
    assert (bool(bridge.binds()), "packed-refs is larger" in str(bridge.push())) == (not over, over)


@pytest.mark.parametrize("over", [0, 1])
def test_a_config_file(tmp_path, over):
    (file := tmp_path / "config").write_text("[user]\nname = Ada\n#".ljust(4 * MB + over))
    read = repository.harmless_config(str(file))
    assert (b"Ada" in read, repository.may_hold_credentials(str(file))) == (not over, over)


@pytest.mark.parametrize(
    ("sizes", "grows", "found"),
    [
        ({"data/a": 64 * MB, "b": 1}, "data/a", "data/a"),
        ({f"data/in/{name}": 32 * MB for name in "abcdefgh"}, "data/in/a", "data/in"),
        ({"a": 1024 * MB, "b": 1024 * MB}, "a", "a"),
    ],
)
def test_what_undo_copies(tmp_path, sizes, grows, found):
    (tmp_path / ".gitignore").write_text("data/\n")
    assert bulk.too_large(str(tmp_path), sizes) == []
    assert bulk.too_large(str(tmp_path), sizes | {grows: sizes[grows] + 1}) == [found]


def patch_of(sessions, session):
    return b"".join(patch(sessions.history, sessions.history.unapplied(session.id)))


@pytest.mark.parametrize("over", [0, 1])
def test_a_file_in_a_diff_or_a_merge(git, sessions, over):
    (git.root / ".coverage").write_text(("a\nb\n" + ("x" * 1023 + "\n") * 8192)[: 8 * MB + over])
    session = sessions.apart("sed -i 1s/a/A/ .coverage")
    git.host("sed -i 3s/x/X/ .coverage")
    assert (b"\n-a\n+A\n" in patch_of(sessions, session)) != over
    sessions.apply()
    assert git.host("head -c5 .coverage") == ("a\nb\nX" if over else "A\nb\nX")


@pytest.mark.parametrize(("steps", "aligned"), [(10_000, True), (500, False)])
def test_what_is_too_slow_to_align_counts_as_one_change(git, sessions, monkeypatch, steps, aligned):
    monkeypatch.setattr(alignment, "_MOST_STEPS", steps)
    git.host("seq 100 >lines")
    base = (git.root / "lines").read_bytes()
    shown = patch_of(sessions, sessions.apart("sed -i 1~4s/$/x/ lines"))
    subprocess.run(["git", "apply"], input=shown, cwd=git.root, check=True)
    theirs = (git.root / "lines").read_bytes()
    assert (theirs.count(b"x"), b"\n 95\n" in shown) == (25, aligned)
    merged = merge(base, base.replace(b"95", b"mine"), theirs)
    assert merged == (theirs.replace(b"95", b"mine") if aligned else None)


@pytest.mark.parametrize(("lines", "changes"), [(5, 2), (6, 1)])
def test_too_many_lines_between_two_changes_make_them_one(monkeypatch, lines, changes):
    monkeypatch.setattr(alignment, "_MOST_LINES", 5)
    old = [b"%d" % number for number in range(lines + 2)]
    assert len(alignment.differences(old, [old[0], b"a", *old[2:-2], b"b", old[-1]])) == changes
