"""What the user's own git config, and a repository's filters, mean for git in the box."""

import pytest

from lcode_box.store.repository import box_config, is_ignored


@pytest.fixture
def own(git, monkeypatch):
    """The user's config folder for git."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(git.top))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(git.top / "git/config"))
    (git.top / "git").mkdir()
    return git.top / "git"


@pytest.mark.parametrize(("name", "counts"), [("ignore", True), ("my-excludes", True), ("id_rsa", False)])
def test_what_the_user_ignores_everywhere_is_not_committed(git, own, name, counts):
    (own / name).write_text("*.swp\n")
    (own / "config").write_text(f"[core]\nexcludesFile = {own / name}\n" * (name != "ignore"))
    git.box("touch a.swp b; git add -A; git commit -qm two")
    assert ("a.swp" not in git.host("git ls-files"), is_ignored(str(git.root), "a.swp")) == (counts, counts)


def test_a_linked_worktree_has_its_repositorys_excludes(git):
    git.host("git worktree add -q ../linked; mkdir -p .git/info; echo data >.git/info/exclude")
    assert is_ignored(str(git.top / "linked"), "data")


def test_the_email_follows_the_remote_and_line_endings_are_kept(git, own):
    git.host("git remote add origin git@example.org:work/app.git")
    config = "[core]\nautocrlf = input\n"
    for owner in ("work", "hobby"):
        (own / owner).write_text(f"[user]\nemail = {owner}@example.org\n")
        config += f'[includeIf "hasconfig:remote.*.url:git@example.org:{owner}/**"]\npath = {owner}\n'
    (own / "config").write_text(config)
    assert b"\tautocrlf = input\n[user]\n\temail = work@example.org\n" in box_config(str(git.root))


def test_a_file_that_needs_a_filter_is_not_committed_without_it(git):
    git.host("git config filter.crypt.clean rev; git config filter.crypt.required true")
    git.host("put .gitattributes 'key filter=crypt'; put key old; touch -d yesterday key; git add key")
    git.box("put b two; echo plain >key; git commit -qam leak", check=False)
    assert git.log()[0] == "two"


def test_an_isolated_copy_of_a_file_that_needs_a_filter_counts_as_unchanged(git, sessions):
    git.host("git config filter.crypt.clean rev; git config filter.crypt.required true")
    git.host("put .gitattributes 'key filter=crypt'; put key old; touch -d yesterday key; git add key")
    sessions.apart("echo two >a; git diff; git commit -qam two; git reset -q --hard")
    sessions.apply()
    assert (git.log()[0], git.host("cat key; git show HEAD:key"), git.status()) == ("two", "old\ndlo", "")


def test_a_condition_of_any_shape_is_read(git, own):
    (own / "other").write_text("[user]\nname = Other\n")
    conditions = ("gitdir:[z-a](", "gitdir:", "hasconfig:", "unknown", "gitdir/i:WORK/")
    (own / "config").write_text("".join(f'[includeIf "{each}"]\npath = other\n' for each in conditions))
    assert b"name = Other" in box_config(str(git.root))
