"""All that the engine is told about one container."""

from pathlib import Path

from msgspec import Struct

LABEL = "lcode-box.session"


class Limits(Struct, frozen=True):
    memory: int
    cpus: float
    processes: int


class Image(Struct, frozen=True):
    id: str
    search_path: str
    limitless: bool
    """Whether its engine ignores the limits on memory, CPUs and processes."""


class Launch(Struct, frozen=True):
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
