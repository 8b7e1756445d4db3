"""Paths that get care without any rule: what the host loads by itself, and what holds secrets."""

import re

from lcode_box.policy.paths import PathSet

# A path belongs here if opening the folder, or a git command in it, makes a program on the host run
# what the path says. Files that run only when the user builds or tests are the work itself.
_AGENTS = """
    .lcode .lcode-box .claude .claude.json .loopcode .kodr .mcp.json .agents .codex .cursor .gemini .qwen
    .windsurf .continue .roo .kiro .amazonq .junie .opencode opencode.json opencode.jsonc .crush.json
    .aider.conf.yml **/.clinerules/hooks **/.github/hooks
"""
_EDITORS = """
    **/.vscode/tasks.json **/.vscode/settings.json **/.vscode/launch.json **/.vscode/mcp.json
    *.code-workspace .idea .zed .helix .devcontainer .devcontainer.json *.sublime-project
    .exrc .vimrc .lvimrc .nvimrc .nvim.lua .lazy.lua .dir-locals.el .dir-locals-2.el
"""
_SHELLS = """
    .envrc .envrc.local .direnv .autoenv .autoenv.zsh .rtx.toml .mise.toml .mise.*.toml mise.toml mise.*.toml
    **/.mise/config.toml **/.config/mise .bashrc .bash_profile .bash_login .bash_logout .bash_aliases
    .profile .zshrc .zshenv .zprofile .zlogin .zlogout
"""
_GIT = """
    .gitmodules .gitconfig .githooks .husky .huskyrc .huskyrc.* .pre-commit-config.yaml
    .pre-commit-config.yml prek.toml .lefthook .lefthook-local lefthook.yml lefthook.yaml lefthook.toml
    lefthook.json .lefthook.* lefthook-local.* .lefthook-local.* .overcommit.yml
"""
PROTECTED = tuple((_AGENTS + _EDITORS + _SHELLS + _GIT).split())
"""Matched in any letter case, since the host's file system may ignore it."""

_SSH_KEYS = ("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_ecdsa_sk", "id_ed25519_sk")
SECRETS = (
    ".env",
    ".env.*",
    ".env_*",
    ".env-*",
    "*.env",
    *_SSH_KEYS,
    "*.p12",
    "*.pfx",
    "*.ppk",
    ".netrc",
    ".git-credentials",
    ".pgpass",
)
"""File names that are secret whatever they hold. `is_secret_name` leaves out the templates among them."""

MAYBE_KEYS = (
    "*.pem",
    "*.key",
    "*.p8",
    "*_key",
    "*_rsa",
    "*_dsa",
    "*_ecdsa",
    "*_ed25519",
    "id_*",
    "*-key",
    "*key*.json",
    "*account*.json",
    "*credential*.json",
)
"""File names that are secret only if the content is a private key."""

_SECRETS = PathSet(SECRETS, ignore_case=True)
_MAYBE_KEYS = PathSet(MAYBE_KEYS, ignore_case=True)
_TEMPLATE = re.compile(
    r"(?i)(\.env.*[._-]|(.*[._-])?(?=\w+\.env$))(examples?|samples?|template|tmpl|tpl|dist|defaults|schema)\b"
)
_COPY = re.compile(r"(?i)^#|(~|#|\.(bak|old|orig|backup|save))$")
"""How editors and people name a copy of a file."""
_HINT = re.compile("|".join({re.escape(name.lstrip("*").partition("*")[0]) for name in SECRETS + MAYBE_KEYS}))
_GIT_FOLDER = re.compile(r"(?i)(?:\A|/)\.git(?:/|\Z)")


def suggests_a_secret(name: str) -> bool:
    """A first test that is quick, and true of each name that `is_secret_name` or `may_be_key` takes."""
    return _HINT.search(name.lower()) is not None


def is_secret_name(rel: str) -> bool:
    """Only the file's own name counts: `.env/` is often a virtual environment."""
    name = _COPY.sub("", rel.rpartition("/")[2])
    return _SECRETS.covers(name) and not _TEMPLATE.match(name)


def may_be_key(rel: str) -> bool:
    return _MAYBE_KEYS.covers(_COPY.sub("", rel.rpartition("/")[2]))


def in_git_folder(rel: str) -> bool:
    return ".git" in rel.lower() and _GIT_FOLDER.search(rel) is not None
