"""The launcher: a second process on the host, which makes and removes the boxes' containers.

It imports Docker's SDK while the controller reads its settings. And it outlives a killed controller, so a container
that was created is also started, which is what makes it end with its channel.
"""

import atexit
import pickle
import socket
import sys
import threading
from contextlib import suppress
from subprocess import DEVNULL, Popen, TimeoutExpired
from typing import Any

from lcode_box.errors import EngineError

_PROGRAM = "import gc; gc.set_threshold(250_000); from lcode_box.box.launcher_process import serve; serve()"
_EXIT_SECONDS = 1


class _Process:
    def __init__(self) -> None:
        self.input, theirs = socket.socketpair()
        self.asked = False
        argv = [sys.executable, "-P", "-c", _PROGRAM]
        with theirs:  # In a group of its own, since a kill is often aimed at the controller's whole group.
            self.popen = Popen(argv, stdin=theirs.fileno(), stdout=DEVNULL, stderr=DEVNULL, process_group=0)
        atexit.register(self._end)

    def _end(self) -> None:
        self.input.close()
        if not self.asked:
            self.popen.kill()
        with suppress(TimeoutExpired):
            self.popen.wait(_EXIT_SECONDS)


_turn = threading.Lock()
_process: _Process | None = None


def _running() -> _Process:
    """One serves all of the controller's sessions. If it has ended, it is replaced."""
    global _process
    with _turn:
        if _process is None or _process.popen.poll() is not None:
            _process = _Process()
        return _process


def start_ahead() -> None:
    with suppress(OSError):  # It fails again for the first request.
        _running()


class Request:
    """A call of one of the launcher's methods. It is under way at once, on a socket of its own."""

    def __init__(self, method: str, *arguments: object) -> None:
        self.method = method
        self._socket, theirs = socket.socketpair()
        try:
            with theirs:
                (process := _running()).asked = True
                socket.send_fds(process.input, [b"."], [theirs.fileno()])
            self._socket.sendall(pickle.dumps((method, arguments)))
        except OSError as error:
            raise self._lost(error) from error

    def answer(self) -> tuple[Any, list[int]]:
        """Blocks. The result, and the descriptors that come with it."""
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


def ask(method: str, *arguments: object) -> Any:
    return Request(method, *arguments).answer()[0]
