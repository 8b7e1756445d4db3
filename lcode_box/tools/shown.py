"""Which version of each file the model has seen, so that it overwrites nothing blindly."""

from msgspec import Struct

from lcode_box.guest.files import ANY_VERSION


class _Sight(Struct, frozen=True):
    version: str
    lines: int
    """How many lines from the top were shown in full."""
    whole: bool


class Shown:
    def __init__(self) -> None:
        self._seen: dict[str, _Sight] = {}
        self._on_its_way: dict[str, _Sight] = {}

    def read(self, path: str, version: str, first: int, count: int, total: int) -> None:
        earlier = self._on_its_way.get(path) or self._seen.get(path)
        lines = earlier.lines if earlier and earlier.version == version else 0
        lines = max(lines, first + count - 1) if first <= lines + 1 else lines
        self._on_its_way[path] = _Sight(version, lines, lines >= total)

    def deliver(self) -> None:
        """A read counts only once its result has gone to the model, and not for calls of the same turn."""
        self._seen |= self._on_its_way
        self._on_its_way.clear()

    def changed(self, path: str, version: str, whole: bool) -> None:
        """The model made this version itself."""
        self._on_its_way.pop(path, None)
        self._seen[path] = _Sight(version, 1 << 62 if whole else 0, whole)

    def reformatted(self, path: str) -> None:
        """A hook changed the file after the model did. An edit still has to match, so it need not read again."""
        if path in self._seen:
            self.changed(path, ANY_VERSION, whole=False)

    def forget(self) -> None:
        """For when the model's copies are gone. An edit still has to match, so only overwriting needs a new read."""
        self._seen = {path: _Sight(sight.version, 0, False) for path, sight in self._seen.items()}
        self._on_its_way = {path: _Sight(sight.version, 0, False) for path, sight in self._on_its_way.items()}

    def versions(self) -> dict[str, str]:
        known = self._seen | self._on_its_way
        return {path: sight.version for path, sight in known.items() if sight.version != ANY_VERSION}

    def resume(self, versions: dict[str, str]) -> None:
        """As after `forget`, since the conversation may have been shortened."""
        self._seen = {path: _Sight(version, 0, False) for path, version in versions.items()}

    def not_yet(self, path: str) -> bool:
        """Whether a file with content was first read in this very turn."""
        sight = None if path in self._seen else self._on_its_way.get(path)
        return sight is not None and bool(sight.lines or not sight.whole)

    def version(self, path: str) -> str | None:
        return self._seen[path].version if path in self._seen else None

    def in_part(self, path: str) -> bool:
        return path in self._seen and not self._seen[path].whole
