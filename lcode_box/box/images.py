"""Which image the box runs: the default one, or the user's with the box's programs added.

Both are tagged by what they are made of, so after the first use finding one is only a look-up.
"""

import fcntl
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import docker
from docker.errors import NotFound

from lcode_box.box.builds import ENGINE_FAILURES, FOLDER, Build, StepFailed, content_tag
from lcode_box.errors import EngineError

_BASE = "debian:bookworm-slim"
_DEFAULT_FILES = ("Dockerfile", "install.sh", "base.sh")
_TOOLS_FILES = ("tools.Dockerfile", "tools.sh", "install.sh")
_LOOKUP_FAILED = "Docker could not look up the box's image", "Check that `docker images` works."
# The name becomes part of a URL on the engine's socket, so no part of it may be `..`.
_NAME = re.compile(r"\w[\w.:-]*([/@]\w[\w.:-]*)*", re.ASCII)


def ensure_image(api: docker.APIClient, name: str | None, progress: Callable[[str], None]) -> str:
    """The ID of the image to run, pulled or built if need be. `progress` gets each line of that work."""
    build = Build(api, progress)
    with build.explaining(*_LOOKUP_FAILED):
        if name is None:
            return built_once(build, _DEFAULT_FILES, "", lambda tag: _build_default(build, tag))
        image = _users_image(build, name)
        return built_once(build, _TOOLS_FILES, image["Id"], lambda tag: _add_tools(build, tag, name, image))


def ready_image(api: docker.APIClient, name: str | None) -> dict[str, Any] | None:
    """The image to run, if `ensure_image` would have nothing to pull or build."""
    with Build(api, lambda _: None).explaining(*_LOOKUP_FAILED):
        if name is None:
            return find_image(api, content_tag(_DEFAULT_FILES, ""))
        image = find_image(api, _checked(name))
        return image and find_image(api, content_tag(_TOOLS_FILES, image["Id"]))


def _inspect(api: docker.APIClient, name: str) -> dict[str, Any]:
    return dict(api.inspect_image(name))  # type: ignore[no-untyped-call]


def find_image(api: docker.APIClient, name: str) -> dict[str, Any] | None:
    try:
        return _inspect(api, name)
    except NotFound:
        return None


def built_once(build: Build, files: tuple[str, ...], base: str, make: Callable[[str], None]) -> str:
    tag = content_tag(files, base)
    if image := find_image(build.api, tag):
        return str(image["Id"])
    with taking_turns(build, FOLDER, "finish building an image"):  # Spares a second first run the same work.
        if not find_image(build.api, tag):
            try:
                make(tag)
            finally:
                build.clear_up(base)
        return str(_inspect(build.api, tag)["Id"])


@contextmanager
def taking_turns(build: Build, installed: Path, work: str) -> Iterator[None]:
    """One process at a time, by a lock on a folder of the installation, which all its users share."""
    folder = os.open(installed, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems cannot lock a folder.
            try:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                build.log(f"Waiting for another lcode-box to {work}")
                fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def _build_default(build: Build, tag: str) -> None:
    build.log(f"Building the box image {tag}. This happens once and takes a few minutes.")
    base = _base(build)
    index = {name: value for name in ["PIP_INDEX_URL"] if (value := os.environ.get(name))}
    with build.explaining(
        "The box image could not be built",
        "The build downloads packages with apt and pip. Behind a proxy, set https_proxy, http_proxy and "
        "SSL_CERT_FILE and run again, or name an image of your own with --image.",
    ):
        build.run(_DEFAULT_FILES, tag, BASE=base, **index)


def _base(build: Build) -> str:
    """Debian's image if it is here or can be pulled, else one made from the host's package mirror."""
    try:
        if not find_image(build.api, _BASE):
            build.pull(_BASE)
        return _BASE
    except (StepFailed, *ENGINE_FAILURES):
        build.log(f"No registry gave {_BASE}, so the base comes from this host's apt sources")
    with (
        build.explaining(
            f"{_BASE} could not be pulled, and no base could be made from packages",
            f"Make `docker pull {_BASE}` or `apt-get update` work, or bring that image here with "
            "`docker save` and `docker load`.",
        ),
        tempfile.TemporaryFile() as tar,
    ):
        command = ["/bin/sh", str(FOLDER / "base.sh")]
        with subprocess.Popen(command, cwd="/", stdin=subprocess.DEVNULL, stdout=tar, stderr=subprocess.PIPE) as script:
            for line in script.stderr or ():
                build.log(line.decode(errors="replace"))
        if script.returncode:
            raise StepFailed(f"base.sh exited with {script.returncode}")
        tar.seek(0)
        return build.import_tar(tar)


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise EngineError(f"{name!r} is not an image name. Give one such as python:3.12, or an image ID.")
    return name


def _users_image(build: Build, name: str) -> dict[str, Any]:
    if image := find_image(build.api, _checked(name)):
        return image
    with build.explaining(
        f"The image {name} is not on this machine and could not be pulled",
        "Check the name, run `docker login` if it is private, or build or load it first.",
    ):
        build.pull(name)
        return _inspect(build.api, name)


def _add_tools(build: Build, tag: str, name: str, image: dict[str, Any]) -> None:
    build.log(f"Checking {name} for the programs that the box needs. This happens once.")
    with build.explaining(
        f"The image {name} cannot be used as a box",
        "Add /bin/sh, bash, python3 (3.8 or later), git, jq and ripgrep to it, or use the default image.",
    ):
        has_triggers = (image.get("Config") or {}).get("OnBuild")
        build.run(_TOOLS_FILES, tag, BASE=build.without_triggers(image["Id"]) if has_triggers else image["Id"])
