"""Starts a container like the project's last one, while the controller is still reading its flags and settings.

The session takes it only if it would have asked for the very same, and nothing mounted has been touched since.
Any other is removed before its worker is given a single request. Only the default image starts this way, so nothing of
the repository's ever runs under mounts that are out of date.
"""

import atexit
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, convert, to_builtins

from lcode_box.box.launch import Launch
from lcode_box.box.launcher import Request, ask
from lcode_box.box.mounts import remove_placeholders
from lcode_box.box.scratch import Scratch
from lcode_box.errors import EngineError, LcodeBoxError
from lcode_box.guest.index import look_at
from lcode_box.guest.watchlist import lineage
from lcode_box.store.folders import load_json, project_path, save_json
from lcode_box.store.sessions import Stored
from lcode_box.store.workspace import Tree, enter_workspace, relative
from lcode_box.store.writer import Writer

VERSION = 1
_FILE = "launch.json"
_EXIT_SECONDS = 2


class Spoilt(EngineError):
    """The early container is of no use, and the workspace has to be looked at again before another starts."""


class _Last(Struct):
    launch: Launch
    own: dict[str, bool]
    """The sources in the session's own folder, each with whether it is a folder."""
    shapes: dict[str, tuple[str, int]]
    """Where each other path of the mounts led, and the kind of file there."""


class _Ahead:
    def __init__(self, last: _Last, stored: Stored, tree: Tree) -> None:
        self.stored, self.tree = stored, tree
        self._last = last
        binds = [(self._moved(source), target, writable) for source, target, writable in last.launch.binds]
        self.launch = last.launch._replace(session=stored.id, binds=binds)
        self.request: Request | None = None
        self._stamps = _stamps(last)
        inside = filter(None, (relative(tree.root, target) for _, target, _ in binds))
        self._targets = {path: look_at(f"{tree.root}/{path}") for path in inside}
        self.scratch: Scratch | None = Scratch(stored, tree)

    def start(self) -> None:
        assert self.scratch
        self.scratch.surroundings(self.launch.binds)
        for source, is_folder in self._last.own.items():
            path = Path(self._moved(source))
            path.mkdir(parents=True, exist_ok=True) if is_folder else path.touch()
        self.request = Request("start", self.launch)

    def is_untouched(self) -> bool:
        with suppress(OSError):
            return self._stamps == _stamps(self._last)
        return False

    def discard(self, patience: float | None = None) -> bool:
        """Tells whether it had left a placeholder. If the engine outlasts the `patience`, it ends by itself later."""
        request, self.request = self.request, None
        if request:
            with suppress(LcodeBoxError):
                container, [stream] = request.answer(patience)
                os.close(stream)
                ask("remove", container)
        scratch, self.scratch = self.scratch, None
        if scratch:
            scratch.close()  # First, since a start that is still due fails without these folders.
        return bool(request) and remove_placeholders(self._targets, Writer(self.tree.location, self.tree.state))

    def _moved(self, source: str) -> str:
        return source.replace(self._last.launch.session, self.stored.id)


_ahead: _Ahead | None = None


def begin(folder: str) -> None:
    """Whatever stands in the way is left for the session to find and explain."""
    global _ahead
    with suppress(LcodeBoxError, OSError, ValueError):
        workspace = enter_workspace(Path(folder))
        stored = Stored(project_path(workspace))
        last = convert(load_json(stored.project / _FILE, VERSION), _Last)
        # Another session's box could move the paths meanwhile, and a killed one's has yet to be settled.
        if not any(stored.live.parent.glob("*/lock")) and last.shapes == _shapes(last.shapes):
            _ahead = _Ahead(last, stored, stored.tree(workspace))
            atexit.register(_leave)
            _ahead.start()


def new_session(project: Path, isolated: bool) -> Stored:
    """The one that the container was started for, if it can be that."""
    if _ahead and _ahead.scratch and _ahead.stored.project == project and not isolated:
        return _ahead.stored
    call_off()
    return Stored(project, isolated=isolated)


def scratch_for(stored: Stored, tree: Tree) -> Scratch:
    if _ahead and _ahead.scratch:
        if (_ahead.stored.id, _ahead.tree) == (stored.id, tree):
            scratch, _ahead.scratch = _ahead.scratch, None
            return scratch
        call_off()
    return Scratch(stored, tree)


async def take(launch: Launch) -> Request | None:
    """The start of just this container, if it is under way. The workspace's watcher must be running by now."""
    import asyncio  # Not at the top, where it would delay `begin`.

    global _ahead
    if not _ahead or _ahead.stored.id != launch.session:
        return None
    ahead, _ahead = _ahead, None
    if not ahead.is_untouched():
        if await asyncio.to_thread(ahead.discard):
            raise Spoilt("The plan may count a placeholder that has just been removed.")
    elif ahead.launch == launch:
        return ahead.request
    else:
        asyncio.get_running_loop().run_in_executor(None, ahead.discard)
    return None


def call_off() -> None:
    global _ahead
    ahead, _ahead = _ahead, None
    if ahead:
        ahead.discard(_EXIT_SECONDS)


def _leave() -> None:
    with suppress(KeyboardInterrupt):  # The next command clears up, as after a kill.
        call_off()


def remember(launch: Launch | None, tree: Tree) -> None:
    """For the project's next start. `None` is a launch that must not be repeated unasked."""
    file = tree.state / _FILE
    with suppress(LcodeBoxError, OSError):
        file.unlink(missing_ok=True)
        if launch:
            own = {source: os.path.isdir(source) for source, _, _ in launch.binds if launch.session in source}
            paths = {source for source, _, _ in launch.binds} - own.keys()
            for _, target, _ in launch.binds:
                paths.update(f"{tree.root}/{path}" for path in lineage(relative(tree.root, target) or ""))
            save_json(file, VERSION, to_builtins(_Last(launch, own, _shapes(paths))))


def _shapes(paths: Iterable[str]) -> dict[str, tuple[str, int]]:
    return {path: (os.path.realpath(path), stat.S_IFMT(os.lstat(path).st_mode)) for path in paths}


def _stamps(last: _Last) -> list[tuple[int, int]]:
    """A path that is moved away and back has a new time of change."""
    return [(info.st_ino, info.st_ctime_ns) for info in map(os.lstat, last.shapes)]
