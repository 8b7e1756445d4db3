"""What the host needs to know of git, read as data. The host never runs git."""

import errno
import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from lcode_box.guest.files import read_bytes
from lcode_box.guest.index import Entry
from lcode_box.guest.watchlist import lineage
from lcode_box.store.folders import config_home
from lcode_box.store.gitconfig import Setting, included, parse, path_in, render, with_includes
from lcode_box.store.workspace import relative

_SMALL = 1 << 20
_MAX_CONFIG = 4 << 20
_MAX_INDEX = 1 << 30
_HARMLESS = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|worktree|ignorecase|symlinks|autocrlf|eol|precomposeunicode"
    r"|sparsecheckout|sparsecheckoutcone|logallrefupdates)|extensions\.\w+|index\.sparse|user\.(name|email)"
    r"|filter\.\*\.required|branch\.\*\.(remote|merge)|remote\.\*\.(url|fetch|promisor|partialclonefilter)"
    r"|submodule\.(\*\.url|(\*\.)?active)"
)
_NAMES_PROGRAMS = re.compile(
    r"core\.(fsmonitor|pager|askpass|gitproxy)|(alias|filter|pager|hook)\..*|diff\.external|submodule\.\*\.update"
    r"|(difftool|mergetool|browser|man)\.\*\.path"
    r"|.*(command|cmd|driver|textconv|helper|program|editor|difffilter|hook|uploadpack|receivepack|smtpserver|tunnel)"
)
_HOOK_NAMES = """
    applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg post-commit
    pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update
    reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate post-index-change
    p4-changelist p4-prepare-changelist p4-post-changelist p4-pre-submit
"""
_LOGIN = re.compile(r"(?<=://)[^/]*@")
_CREDENTIAL = re.compile(rb"(?i)://[^/\s]*@|extraheader|token|pass|secret|credential|\?")


def _read(location: str, limit: int = _SMALL) -> bytes:
    """Empty for whatever is absent, a link or no ordinary file."""
    try:
        return read_bytes(location, limit, flags=os.O_NOFOLLOW)
    except (OSError, ValueError):
        return b""


def _read_as_git(location: str) -> bytes:
    """Through links. Only for a file of the user's own, or to learn what to protect."""
    return _read(os.path.realpath(location), _MAX_CONFIG) if os.path.isfile(location) else b""


def _config(location: str) -> list[Setting]:
    return parse(_read(location, _MAX_CONFIG))


def _values(name: str, settings: Iterable[Setting]) -> list[str]:
    return [each.value for each in settings if each.name == name]


def _without_login(text: str) -> str:
    return _LOGIN.sub("", text).partition("?")[0]


def harmless_settings(location: str) -> list[Setting]:
    """Those of a git config that describe the repository: no credential, no program to run."""
    return [
        # A remote that was fetched by its URL has that as its name.
        each._replace(subsection=each.subsection and _without_login(each.subsection), value=_without_login(each.value))
        for each in _config(location)
        # Without its filter, a Git LFS file is only stored whole. Another's may be a secret in plain text.
        if _HARMLESS.fullmatch(each.name) and (each.section, each.subsection) != ("filter", "lfs")
    ]


def harmless_config(location: str) -> bytes:
    return render(harmless_settings(location))


def may_hold_credentials(location: str) -> bool:
    try:
        content = read_bytes(location, _MAX_CONFIG, flags=os.O_NOFOLLOW)
    except OSError as error:
        return error.errno == errno.EFBIG
    return any(map(_CREDENTIAL.search, (content, render(parse(content)))))


def git_folder(tree: str) -> str | None:
    """The git folder of a working tree: `.git`, or where that file points."""
    dot_git = f"{tree}/.git"
    if os.path.isdir(dot_git) and not os.path.islink(dot_git):
        return dot_git
    pointer = re.fullmatch(rb"gitdir: ([^\0\r\n]+)\s*", _read(dot_git))
    return os.path.realpath(os.path.join(tree, os.fsdecode(pointer[1]))) if pointer else None


def common_folder(folder: str) -> str:
    """The folder that a linked worktree shares with its repository; for any other, itself."""
    worktrees = os.path.dirname(folder)
    linked = os.path.basename(worktrees) == "worktrees" and os.path.isfile(f"{folder}/commondir")
    return os.path.dirname(worktrees) if linked else folder


def outer_git_paths(root: str) -> list[str]:
    """For a linked worktree or a submodule: its git folder, if that points back, and the config files in it."""
    folder = git_folder(root)
    if folder is None or (folder + "/").startswith(root + "/"):
        return []
    common = common_folder(folder)
    if common != folder:
        back = os.path.dirname(os.fsdecode(_read(f"{folder}/gitdir")).rstrip("\r\n"))
    else:
        back = next(iter(_values("core.worktree", _config(f"{folder}/config"))), "")
    points_back = back and os.path.realpath(os.path.join(folder, back)) == root
    if not points_back or not os.path.isdir(f"{common}/objects") or root.startswith(common + "/"):
        return []
    configs = []
    for parent, folders, names in os.walk(common):
        folders[:] = set(folders) - {"objects", "refs", "logs", "lfs"} if "HEAD" in names else folders
        configs += [f"{parent}/{name}" for name in names if name in ("config", "config.worktree")]
    return [common, *sorted(config for config in configs if not os.path.islink(config))]


def _user_files() -> list[str]:
    chosen = os.environ.get("GIT_CONFIG_GLOBAL")
    return [chosen] if chosen else [str(config_home() / "git/config"), str(Path.home() / ".gitconfig")]


@cache
def _user_settings(root: str) -> list[Setting]:
    folder = git_folder(root) or f"{root}/.git"

    def holds(condition: str) -> bool:
        from dulwich.config import match_glob_pattern

        kind, _, pattern = condition.partition(":")
        if kind in ("gitdir", "gitdir/i"):
            pattern = os.path.expanduser(pattern)
            pattern = ("" if pattern.startswith(("/", "**/")) else "**/") + pattern + "**" * pattern.endswith("/")
            fold = str.lower if kind == "gitdir/i" else str
            return match_glob_pattern(fold(folder), fold(pattern))
        pattern = condition.removeprefix("hasconfig:remote.*.url:")
        urls = _values("remote.*.url", _config(f"{common_folder(folder)}/config")) if pattern != condition else []
        return any(match_glob_pattern(url, pattern) for url in urls)

    return [setting for _, setting in with_includes(_user_files(), _read_as_git, holds)]


def box_config(root: str) -> bytes:
    """The box's system-wide git config: the user's name, email and line endings, and trust in the workspace's owner."""
    wanted = ("user.name", "user.email", "core.autocrlf", "core.eol")
    latest = {each.name: each for each in _user_settings(root) if each.name in wanted}
    return render([*latest.values(), *(Setting("safe", None, "directory", each) for each in (root, f"{root}/*"))])


def user_excludes(root: str) -> bytes:
    """The patterns that the user's git ignores in every repository. The repository's own config has no say."""
    named = _values("core.excludesfile", _user_settings(root))
    path = path_in(named[-1], "") if named else str(config_home() / "git/ignore")
    real = os.path.realpath(path) if os.path.isabs(path) else ""
    # The box gets these. With dotfiles as the workspace, it could turn the setting or a link towards a secret.
    return re.sub(rb"(?m)^#.*", b"", _read(real)) if re.search("ignore|exclude", os.path.basename(real)) else b""


def paths_that_git_loads(root: str, tree: str) -> set[str]:
    """Workspace paths that the host's git would run or read settings from, for the working tree `tree`.

    Every include counts, since its condition may hold by the time that git runs. No link is followed out of `root`.
    """
    folder = git_folder(tree)
    if folder is None:
        return set()
    common = common_folder(folder)
    outer = [os.environ.get("GIT_CONFIG_SYSTEM") or "/etc/gitconfig", *_user_files()]
    own = [f"{common}/config", f"{folder}/config.worktree"]
    found = [*outer, *_behind_links([*own, f"{common}/hooks"]), *_linked_hooks(f"{common}/hooks")]

    def read(location: str) -> bytes:
        leaves = relative(root, os.path.normpath(location)) and not relative(root, os.path.realpath(location))
        return b"" if leaves else _read_as_git(location)

    for file, setting in with_includes([*outer, *own], read):
        if setting.name == "core.hookspath" and setting.value:
            hooks = path_in(setting.value, tree)
            # The whole workspace cannot be protected as that folder.
            names = _HOOK_NAMES.split() if os.path.realpath(hooks) == root else []
            found += [hooks, *_linked_hooks(hooks), *(f"{root}/{name}" for name in names)]
        elif other := included(file, setting):
            found.append(other)
        elif _NAMES_PROGRAMS.fullmatch(setting.name):
            found += filter(os.path.isfile, (path_in(word, tree) for word in _words(setting.value)))
    ways = (way(path) for path in found for way in (os.path.normpath, os.path.realpath))
    return {inside for path in ways if (inside := relative(root, path))}


def _behind_links(paths: Iterable[str]) -> list[str]:
    return [os.path.join(os.path.dirname(path), os.readlink(path)) for path in paths if os.path.islink(path)]


def _linked_hooks(folder: str) -> list[str]:
    with suppress(OSError):
        return _behind_links(f"{folder}/{name}" for name in os.listdir(folder))
    return []


def _words(command: str) -> Iterator[str]:
    """Whatever in a command may be a program's path. Some settings are one as a whole."""
    command = re.sub(r"\"?\$(HOME\b|\{HOME\})(\"(?=/))?", "~", command)
    yield command
    yield from re.findall(r"[^\s\"'!;&|()<>`]+", command)
    yield from (found[1] for found in re.findall(r"([\"'])(.*?)\1", command))


def is_ignored(tree: str, path: str) -> bool:
    """By the `.gitignore` files above it, the repository's excludes and the user's. A folder's path ends in `/`."""
    from pathspec import GitIgnoreSpec

    files = [(folder + "/", f"{tree}/{folder}/.gitignore") for folder in lineage(os.path.dirname(path.rstrip("/")))]
    files += [("", f"{tree}/.gitignore"), ("", f"{common_folder(git_folder(tree) or f'{tree}/.git')}/info/exclude")]
    readers = [*((prefix, partial(_read, file)) for prefix, file in files), ("", partial(user_excludes, tree))]
    for prefix, read in readers:
        with suppress(ValueError):
            spec = GitIgnoreSpec.from_lines(read().decode("utf-8-sig", "replace").splitlines())
            if (ignored := spec.check_file(path.removeprefix(prefix)).include) is not None:
                return ignored
    return False


class Tracked:
    """The paths in a working tree's index."""

    def __init__(self, tree: str) -> None:
        folder = git_folder(tree)
        self._index = _read(f"{folder}/index", _MAX_INDEX) if folder else b""
        self._entries: dict[bytes, tuple[int, object]] | None = None

    def file(self, path: str) -> bool:
        name = os.fsencode(path)
        return self._may_have(name + b"\0") and name in self._all()

    def checked_out(self, path: str, entry: Entry) -> bool:
        """Whether this very file is the one that the host's git wrote. No process can choose a file's ctime."""
        stamp = entry.inode & 0xFFFFFFFF, divmod(entry.changed, 10**9)
        return self.file(path) and self._all()[os.fsencode(path)] == stamp

    def below(self, folder: str) -> bool:
        prefix = os.fsencode(folder) + b"/"
        return self._may_have(prefix) and any(name.startswith(prefix) for name in self._all())

    def _may_have(self, text: bytes) -> bool:
        """Spares most starts the parsing. Before version 4, an index spells every path out."""
        return text in self._index or self._index[4:8] == b"\0\0\0\4"

    def _all(self) -> dict[bytes, tuple[int, object]]:
        if self._entries is None:
            from dulwich.index import read_index

            self._entries = {}
            with suppress(Exception):  # Whatever a damaged index raises: untracked is the safe reading.
                self._entries = {each.name: (each.ino, each.ctime) for each in read_index(io.BytesIO(self._index))}
        return self._entries
