"""The launcher: a second process on the host, which makes and removes the boxes' containers.

It imports Docker's SDK while the controller reads its settings. And it outlives a killed controller, so a container
that was created is also started, which is what makes it end with its channel.
"""

import atexit
import os
import pickle
import signal
import socket
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress

from lcode_box.errors import EngineError

TYPE_CHECKING = False  # Importing `typing` would delay the launcher's start.
if TYPE_CHECKING:
    from typing import Any

_SERVER = "lcode_box.box.launcher_process"
_EXIT_SECONDS = 1


class _Process:
    def __init__(self, start: Callable[[list[int]], int]) -> None:
        """`start` gets the three standard streams, and returns the id of a process in a group of its own.

        A kill is often aimed at the controller's whole group.
        """
        self.input, theirs = socket.socketpair()
        self.asked = False
        with theirs, open(os.devnull, "wb") as nowhere:
            self.pid = start([theirs.fileno(), nowhere.fileno(), nowhere.fileno()])
        atexit.register(self.end)

    def has_ended(self) -> bool:
        with suppress(ChildProcessError):
            return bool(os.waitpid(self.pid, os.WNOHANG)[0])
        return True

    def end(self) -> None:
        atexit.unregister(self.end)
        with self.input, suppress(OSError):
            if not (self.asked or self.has_ended()):
                os.kill(self.pid, signal.SIGKILL)
            self.input.shutdown(socket.SHUT_WR)
            self.input.settimeout(_EXIT_SECONDS)
            self.input.recv(1)


def _spawn(streams: list[int]) -> int:
    actions = [(os.POSIX_SPAWN_DUP2, fd, target) for target, fd in enumerate(streams)]
    argv = [sys.executable, "-P", "-c", f"from {_SERVER} import serve; serve()"]
    return os.posix_spawn(sys.executable, argv, os.environ, file_actions=actions, setpgroup=0)


def _fork(streams: list[int]) -> int:
    if pid := os.fork():
        return pid
    try:
        os.setpgid(0, 0)
        for target, fd in enumerate(streams):
            os.dup2(fd, target)
        # The engine speaks UTF-8. Without its guesser of encodings, requests only warns, and loads a tenth faster.
        warnings.simplefilter("ignore")
        sys.modules["charset_normalizer"] = None  # type: ignore[assignment]
        __import__(_SERVER, fromlist=["serve"]).serve()
    finally:
        os._exit(1)


_turn = threading.Lock()
_process: _Process | None = None


def start_ahead() -> None:
    """For the program's first moment, when a fork is safe. It spares the launcher Python's own start."""
    global _process
    with suppress(OSError):  # It fails again for the first request.
        _process = _Process(_fork)


def _running() -> _Process:
    """One serves all of the controller's sessions. If it has ended, it is replaced."""
    global _process
    with _turn:
        if _process and _process.has_ended():
            _process.end()
            _process = None
        _process = _process or _Process(_spawn)
        return _process


class Request:
    """A call of one of the launcher's methods. It is under way at once, on a socket of its own."""

    def __init__(self, method: str, *arguments: object) -> None:
        self.method = method
        self._socket, theirs = socket.socketpair()
        try:
            with theirs:
                (process := _running()).asked = True
                socket.send_fds(process.input, [b"."], [theirs.fileno()])
            self._socket.sendall(pickle.dumps((method, arguments, os.environ.get("PATH", os.defpath))))
        except OSError as error:
            raise self._lost(error) from error

    def answer(self, patience: float | None = None) -> "tuple[Any, list[int]]":
        """Blocks. The result, and the descriptors that come with it."""
        self._socket.settimeout(patience)
        try:
            with self._socket, self._socket.makefile("rb") as reply:
                descriptors = socket.recv_fds(self._socket, 1, 1)[1]
                result = pickle.load(reply)
        except (OSError, EOFError) as error:
            raise self._lost(error) from error
        if isinstance(result, Exception):
            raise result
        return result, descriptors

    def _lost(self, error: Exception) -> EngineError:
        self._socket.close()
        return EngineError(
            f"The process that talks to Docker for lcode-box ended during `{self.method}` ({error}). Try again; "
            "`lcode-box doctor` checks the installation."
        )


def ask(method: str, *arguments: object) -> "Any":
    return Request(method, *arguments).answer()[0]
