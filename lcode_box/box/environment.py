"""What processes in the box find around them: variables, the search path, and a few provided files."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from lcode_box.box.commands import HOME, Command

NOTES = '"$LCODE_BOX_NOTES"'
"""A file, named for each run, through which a script tells the host `KEY=VALUE\\0`."""
_PRELUDE = "/run/lcode/prelude"
_LFS_CLEAN = "/run/lcode/lfs_clean.py"

_GUARD = {
    "BASH_ENV": "",
    "PYTHONSAFEPATH": "1",
    "PYTHONNOUSERSITE": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONPATH": "/run/lcode/python",
    "GIT_CONFIG_GLOBAL": "/dev/null",
    "CURL_HOME": "/run/lcode/curl",
    "BASH_FUNC_command_not_found_handle%%": (
        f'() {{ printf \'missing=%s\\0\' "$1" >>{NOTES}; echo "$1: command not found" >&2; return 127; }}'
    ),
}


# Nothing comes from the host's environment.
VARIABLES = {
    "HOME": HOME,
    "USER": "box",
    # The same as LANG=C.UTF-8, for which every program would open twelve files in place of one.
    "LANG": "C",
    "LC_CTYPE": "C.UTF-8",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "EDITOR": "true",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_CONFIG_SYSTEM": "/run/lcode/gitconfig",
    "LCODE_BOX": "1",
}


def run_variables(command: Command, of_project: Mapping[str, str]) -> dict[str, str]:
    """A guard gets none of the project's, since one of them could point it to a file that commands write."""
    by_role = {"guard": _GUARD, "command": {**of_project, "BASH_ENV": _PRELUDE}, "hook": of_project}
    return {**by_role.get(command.role, {}), **command.env}


def search_paths(of_image: str, root: str) -> dict[str, str]:
    """The worker, hooks and searches look first in those of the image's folders that no command can write."""
    writable = tuple(f"{folder}/" for folder in (root, HOME, "/tmp", "/run"))
    fixed = [each for each in of_image.split(":") if each.startswith("/") and not f"{each}/".startswith(writable)]
    return {"PATH": ":".join(fixed), "LCODE_BOX_IMAGE_PATH": of_image}


def late_path(command: Command, root: str) -> list[str]:
    """Folders that the box can write. They are searched after the image's own."""
    project = [f"{root}/{folder}" for folder in (".venv/bin", "venv/bin", "node_modules/.bin")]
    return [*project * (command.role in ("hook", "guard")), f"{HOME}/.local/bin"]


def prelude(sourced: list[str]) -> dict[str, bytes]:
    """Read by the `bash` tool's shell alone. It reports the folder that the command ends in."""
    lines = ["unset BASH_ENV", f'trap \'printf "cwd=%s\\0" "$PWD" >>{NOTES}\' EXIT']
    lines += [f"[ ! -f {path} ] || . {path}" for path in map(shlex.quote, sourced)]
    return {_PRELUDE: "\n".join(lines).encode()}


def kit(git_config: bytes) -> dict[str, bytes]:
    source = Path(__file__).with_name("kit")
    return {
        "/run/lcode/bin/notify-send": (source / "notify-send").read_bytes(),
        "/run/lcode/python/sitecustomize.py": (source / "sitecustomize.py").read_bytes(),
        _LFS_CLEAN: (source / "lfs_clean.py").read_bytes(),
        "/run/lcode/gitconfig": git_config + f'[filter "lfs"]\n\tclean = python3 -I -S {_LFS_CLEAN} %f\n'.encode(),
        "/run/lcode/curl/.curlrc": b"",
        f"{HOME}/.jq": b"",  # jq loads its own definitions from here.
        f"{HOME}/.local/lib/.keep": b"",  # npx fails unless the folder for global packages exists.
        **prelude([]),
    }
