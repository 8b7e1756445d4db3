"""The private folder's config: what describes the repository, and nothing that runs or logs in."""

from lcode_box.store import gitconfig
from lcode_box.store.repository import harmless_settings

Setting = list[str]
"""Section, subsection, key and value."""

_BOX_MAY_SET = ("user", "branch", "remote", "submodule")
# These describe the real folder's place and layout, not the private one's.
_LEFT_OUT = ("bare", "worktree", "sparse", "worktreeconfig", "relativeworktrees", "preciousobjects", "logallrefupdates")
_FIXED = [["core", "", "bare", "false"], ["gc", "", "auto", "0"], ["maintenance", "", "auto", "false"]]


def settings(location: str) -> list[Setting]:
    return [[part or "" for part in each] for each in harmless_settings(location)]


def private_config(host: list[Setting], box: list[Setting], given: list[Setting]) -> bytes:
    """The host's settings, and those that the box has added to the ones it was `given`."""
    added = [each for each in box if each[0] in _BOX_MAY_SET and each not in given and each not in host]
    chosen = [each for each in host if each[2] not in _LEFT_OUT] + added + _FIXED
    return gitconfig.render(gitconfig.Setting(section, inner or None, *rest) for section, inner, *rest in chosen)
