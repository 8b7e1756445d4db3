"""Where lcode-box keeps its files on the host."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lcode_box.errors import StoreError


def _xdg(variable: str, default: str) -> Path:
    value = os.environ.get(variable, "")
    # The specification has a relative value ignored, which also keeps it out of the workspace.
    return Path(value) if os.path.isabs(value) else Path.home() / default


def config_home() -> Path:
    return _xdg("XDG_CONFIG_HOME", ".config")


def config_folder() -> Path:
    return config_home() / "lcode-box"


def state_folder() -> Path:
    return _xdg("XDG_STATE_HOME", ".local/state") / "lcode-box"


@contextmanager
def storing(path: Path) -> Iterator[None]:
    """Turn a failed write of state into an error that the user can act on."""
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"Cannot write {path}: {error.strerror}. Free some space there, or set XDG_STATE_HOME to a folder "
            "that you can write."
        ) from error


def project_path(workspace: Path) -> Path:
    return state_folder() / "projects" / hashlib.sha256(os.fsencode(workspace)).hexdigest()[:16]


def project_folder(workspace: Path) -> Path:
    """The state of one workspace, private to the user. Created on first use."""
    folder = project_path(workspace)
    with storing(folder):
        state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def save_json(path: Path, version: int, content: dict[str, Any]) -> None:
    """Replace a state file in one step, so that a crash leaves the old one or the new."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.new")
    with storing(path):
        draft.touch(mode=0o600)
        draft.write_text(json.dumps({"version": version, **content}))
        draft.replace(path)


def load_json(path: Path, version: int) -> dict[str, Any]:
    """A state file's content, empty if there is none."""
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        found = content.pop("version")
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise StoreError(f"Cannot read {path} ({error}). Move it away, and it is made anew.") from error
    if found != version:
        raise StoreError(f"{path} has format {found}, and this release reads {version}. Upgrade lcode-box.")
    return content
