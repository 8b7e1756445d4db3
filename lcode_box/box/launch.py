"""All that the engine is told about one container. Tuples, so that the launcher need not import msgspec."""

from pathlib import Path
from typing import NamedTuple

LABEL = "lcode-box.session"


class Limits(NamedTuple):
    memory: int
    cpus: float
    processes: int


class Image(NamedTuple):
    id: str
    search_path: str
    limitless: bool
    """Whether its engine ignores the limits on memory, CPUs and processes."""


class Launch(NamedTuple):
    image: str
    session: str
    argv: list[str]
    env: dict[str, str]
    binds: list[tuple[str, str, bool]]
    """Source, target, and whether it is writable."""
    tmpfs: dict[str, str]
    limits: Limits
    volumes: dict[str, Path]
    """Targets of volumes that go with the container, each with the archive that fills it."""


def is_remote(address: str) -> bool:
    """Whatever is not a socket file may be another machine, and so shares no folder."""
    return not address.startswith("unix:")
