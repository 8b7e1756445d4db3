"""The launcher's own side. Each public method of `Launcher` is a request that the controller can make."""

import json
import os
import pickle
import socket
import threading
from contextlib import suppress
from pathlib import Path

from lcode_box import guest
from lcode_box.box.engine import Engine, engine_address
from lcode_box.box.images import ready_image
from lcode_box.box.launch import Image, Launch, is_remote
from lcode_box.errors import EngineError, LcodeBoxError

_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class Launcher:
    def __init__(self) -> None:
        self._address = ""
        self._connected: Engine | None = None
        self._turn = threading.Lock()

    def address(self) -> str:
        """It stays the same, even if the user switches Docker's context."""
        self._address = self._address or engine_address()
        return self._address

    def find_image(self, name: str | None) -> Image | None:
        """`None` if it has yet to be pulled or built."""
        engine = self._engine()
        if not (image := ready_image(engine.api, name)):
            return None
        variables = dict(each.partition("=")[::2] for each in image["Config"].get("Env") or ())
        return Image(image["Id"], variables.get("PATH", _DEFAULT_PATH), engine.limitless)

    def start(self, launch: Launch) -> tuple[str, socket.socket]:
        """A running container whose worker has its source, and its stream."""
        engine = self._engine()
        if engine.remote and launch.binds:
            raise EngineError("An engine on another machine cannot mount this one's folders.")
        identity, stream = engine.create(launch)
        source = _worker_source()
        try:
            engine.start(identity)
        except BaseException:
            stream.close()
            raise
        with suppress(OSError):  # The greeting finds out why.
            stream.sendall(source)
        return identity, stream

    def remove(self, container: str, has_ended: bool = False) -> None:
        with suppress(LcodeBoxError):
            self._engine().remove(container, has_ended)

    def remove_session(self, session: str) -> None:
        self._engine().remove_session(session)

    def _engine(self) -> Engine:
        with self._turn:
            self._connected = self._connected or Engine(self.address())
            return self._connected

    def _answer(self, asker: socket.socket) -> None:
        with suppress(OSError, EOFError), asker, asker.makefile("rb") as request:  # The controller may be gone.
            method, arguments, os.environ["PATH"] = pickle.load(request)  # It has lost the workspace since the fork.
            try:
                result = getattr(self, method)(*arguments)
            except LcodeBoxError as error:
                result = error
            except Exception as error:
                result = RuntimeError(f"in the launcher's {method}: {error!r}")
            result, *streams = result if method == "start" and isinstance(result, tuple) else [result]
            try:
                socket.send_fds(asker, [b"."], [stream.fileno() for stream in streams])
            finally:
                for stream in streams:
                    stream.close()
            asker.sendall(pickle.dumps(result))

    def _connect_ahead(self) -> None:
        with suppress(LcodeBoxError):  # It fails again for whoever asks.
            if not is_remote(self.address()):
                self._engine()


def serve() -> None:
    """Until the controller is gone, and what it asked for is done."""
    os.closerange(3, max(map(int, os.listdir("/dev/fd"))) + 1)  # Inherited locks and pipes end with the controller.
    launcher, controller = Launcher(), socket.socket(fileno=0)
    threads = [threading.Thread(target=launcher._connect_ahead)]
    threads[0].start()
    while descriptors := socket.recv_fds(controller, 1, 1)[1]:
        answering = threading.Thread(target=launcher._answer, args=[socket.socket(fileno=descriptors[0])])
        answering.start()
        threads = [*filter(threading.Thread.is_alive, threads), answering]
    for thread in threads:
        thread.join()
    if launcher._connected:
        launcher._connected.close()
    os._exit(0)


def _worker_source() -> bytes:
    files = Path(guest.__file__).parent.glob("*.py")
    sources = {f"{guest.__name__}.{file.stem}": file.read_text() for file in files}
    bundle = json.dumps({"lcode_box": "", guest.__name__: "", **sources}).encode()
    return b"%d\n%b" % (len(bundle), bundle)
