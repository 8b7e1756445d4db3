"""The limits of docs/limits.md on git and undo: what is at one works, and a little more does not.

Where the real figure takes seconds to reach, a smaller one stands in for it.
"""

import subprocess

import pytest

from lcode_box.store import alignment, bulk, repository
from lcode_box.store.git import history, importer, index, intake, refs, staging
from lcode_box.store.merge import merge
from lcode_box.store.patch import patch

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
