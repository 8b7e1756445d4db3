"""Builds a repository's Dockerfile over the files that the box would see, and nothing else of the host's."""

import asyncio
import os
import re
import tarfile
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import closing
from io import BytesIO
from typing import IO

import docker
from docker.utils.build import Pattern
from docker.utils.fnmatch import fnmatchcase

from lcode_box.box.builds import PROXIES, Build
from lcode_box.box.engine import Engine
from lcode_box.box.recipe import Recipe
from lcode_box.errors import ConfigError
from lcode_box.guest.files import read_bytes
from lcode_box.guest.watchlist import lineage
from lcode_box.policy.protected import in_git_folder
from lcode_box.store.listing import Listing
from lcode_box.store.trees import open_folder

_DOCKERFILE = ".lcode-box.Dockerfile"
_MEND = (
    "Mend it, or name another image with --image. "
    "If it needs BuildKit (--mount, --chmod, heredocs, TARGETARCH), make that image with `docker build`."
)


async def project_image(
    recipe: Recipe,
    make_listing: Callable[[], Listing],
    root: str,
    again: bool,
    consent: Callable[[str], Awaitable[bool]],
    engine: Engine,
    progress: Callable[[str], None],
) -> str | None:
    """The image's name, or `None` if it would have to be built and the user has not said yes."""
    tag = recipe.tag(root)
    if again or not await asyncio.to_thread(engine.has_image, tag):
        steps = recipe.text.decode("utf-8-sig", "replace").replace("\r\n", "\n")
        question = f"{steps}\nBuild {recipe.dockerfile}? Its steps run as root in a container with the network open."
        if not (again or await consent(question)):
            return None
        await asyncio.to_thread(_build, engine.api, recipe, make_listing(), progress)
    return tag


def _build(api: docker.APIClient, recipe: Recipe, listing: Listing, progress: Callable[[str], None]) -> None:
    build = Build(api, progress)
    # A step can print its environment, so a proxy is passed on only if it needs no password.
    proxies = {name: value for name, value in os.environ.items() if name.lower() in PROXIES}
    with (
        build.explaining(f"{recipe.dockerfile} could not be built", _MEND),
        tempfile.TemporaryFile() as context,
        closing(listing),
    ):
        try:
            _pack(context, recipe, listing)
        except re.error as error:
            raise ConfigError(f"A pattern in .dockerignore is not valid ({error.msg}). Mend that line.") from None
        context.seek(0)
        events = api.build(
            fileobj=context,
            custom_context=True,
            dockerfile=_DOCKERFILE,
            tag=recipe.tag(listing.tree.root),
            buildargs={name: value for name, value in proxies.items() if "@" not in value} | recipe.arguments,
            target=recipe.target,
            rm=True,
            forcerm=True,
            decode=True,
            use_config_proxy=False,
        )
        build.follow(events)


def _pack(context: IO[bytes], recipe: Recipe, listing: Listing) -> None:
    listing.catch_up()
    survey, location, prefix = listing.survey, listing.tree.location, os.path.join(recipe.context, "")
    patterns = []
    if listing.index.get(prefix + ".dockerignore") and not listing.is_link(prefix + ".dockerignore"):
        text = read_bytes(f"{location}/{prefix}.dockerignore", 1 << 20, flags=os.O_NOFOLLOW).decode(
            "utf-8-sig", "replace"
        )
        patterns = [Pattern(line.strip()) for line in text.splitlines() if line.strip() and not line.startswith("#")]
    with tarfile.open(fileobj=context, mode="w") as archive:
        # The engine removes these two from the context, since the second names them.
        for name, content in ((_DOCKERFILE, recipe.text), (".dockerignore", f"{_DOCKERFILE}\n.dockerignore".encode())):
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, BytesIO(content))
        for folder, entries in listing.index.folders():
            for name in entries if os.path.join(folder, "").startswith(prefix) else ():
                path = os.path.join(folder, name)
                inside = path.removeprefix(prefix)
                unseen = survey.hidden(path) or survey.unheld(path) or in_git_folder(path)
                if not (unseen or inside in (_DOCKERFILE, ".dockerignore") or _is_ignored(patterns, inside)):
                    _add(archive, location, path, inside)


def _is_ignored(patterns: list[Pattern], path: str) -> bool:
    """The last pattern that matches the path or a folder above it decides. The SDK's matcher misses most folders."""
    names = [*lineage(path)]
    matching = (each for each in reversed(patterns) if any(fnmatchcase(name, each.cleaned_pattern) for name in names))
    return next((not each.exclusion for each in matching), False)


def _add(archive: tarfile.TarFile, location: str, path: str, name: str) -> None:
    if not (member := archive.gettarinfo(f"{location}/{path}", name)):
        return
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    if not member.isreg():
        return archive.addfile(member)
    with open_folder(location, os.path.dirname(path)) as folder:
        fd = os.open(os.path.basename(path), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    with open(fd, "rb") as content:
        archive.addfile(member, content)
