"""PID 1 of the box: answers the host's requests until the channel closes, and takes the container with it."""

from __future__ import annotations

import _socket
import ctypes
import errno
import os
import signal
import sys
from contextlib import suppress

from lcode_box.guest import files
from lcode_box.guest.edits import Unfit
from lcode_box.guest.frames import HANDOVER, Decoder
from lcode_box.guest.kit import Kit, append
from lcode_box.guest.loop import Loop
from lcode_box.guest.ports import Ports
from lcode_box.guest.processes import Processes, signal_all

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from lcode_box.guest.files import Reply
    from lcode_box.guest.mirror import Mirrored

NOTIFICATIONS = "/run/lcode/notify"
_NOTES = "/run/lcode/notes"
_QUICK_SHELL = "/usr/lib/lcode-box"
"""Where the default image has a statically linked bash, which starts in half the time."""
_PR_SET_DUMPABLE = 4
_CODES = {errno.ENOENT: "missing", errno.EROFS: "read_only", errno.EBUSY: "read_only"}


class Worker:
    def __init__(self) -> None:
        self._loop = Loop()
        self._decoder = Decoder()
        self._processes = Processes(self._loop)
        self._kit = Kit()
        self._ports = Ports(self._loop)
        path = os.environ["PATH"]
        self._bash = os.fsencode(_find("bash", f"{_QUICK_SHELL}:{path}"))
        self._image_environment = {"SHELL": _find("bash", path), **os.environ}  # Or every bash would look the user up.
        self._last_sweep: dict[str, Any] | None = None
        self._mirrored: list[Mirrored] = []
        self._unsettled = False
        self._shortcut: int | None = None
        self._operations: dict[str, Callable[..., Reply | None]] = {
            "hello": self._hello,
            "provide": lambda path, data=b"": self._kit.add(path, data),
            "expect": lambda **request: self._processes.expect(self._completed({**request, "id": 0})),
            "kill": self._processes.kill,
            "peek": self._processes.peek,
            "tail": self._processes.tail,
            "write": self._processes.write,
            "wait": self._processes.wait,
            "settled": self._settled,
            "stop": self._stop,
            "resolve": files.resolve,
            "read": files.read,
            "change": files.change,
            "list": files.list_folder,
            "append": append,
            "mirror": self._mirror,
            "listen": self._ports.listen,
            "dial": self._ports.dial,
            "relay": self._ports.relay,
        }
        # With no handler, no signal from inside reaches PID 1. Undumpable, its memory and streams are closed.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)

    def serve(self) -> None:
        self._loop.on_readable(0, self._receive)
        try:
            self._receive()  # The first requests may lie in the buffer that the source was read through.
            while True:
                self._loop.turn()
        except (EOFError, ConnectionResetError):
            pass
        finally:
            self._kill_all()
            if self._unsettled and self._last_sweep:
                from lcode_box.guest.handover import hand_over

                hand_over(**self._last_sweep)

    def _receive(self) -> None:
        self._take(sys.stdin.buffer.read1(1 << 16))  # type: ignore[union-attr]

    def _take(self, chunk: bytes) -> None:
        if not chunk:
            raise EOFError
        for fields, data in self._decoder.feed(chunk):
            self._handle(fields, data)

    def _handle(self, fields: dict[str, Any], data: bytes) -> None:
        operation, request = fields.pop("op"), fields.get("id")
        try:
            if operation == "run":
                return self._run(fields, data)
            fields.pop("id", None)
            if operation == "wait":
                fields["request_id"] = request
            reply = self._operations[operation](**fields, **({"data": data} if data else {}))
            if reply is not None:
                self._loop.send({"id": request, **reply[0]}, reply[1])
            if operation == "hello" and self._shortcut is not None:  # Its answer has gone the old way.
                self._loop.output = self._shortcut
        except (Unfit, OSError, ValueError) as error:
            message = getattr(error, "strerror", None) or str(error)
            code = _CODES.get(getattr(error, "errno", 0), "failed")
            self._loop.send({"id": request, "error": code, "message": message})

    def _hello(
        self,
        root: str,
        umask: int,
        shortcut: str,
        watched: list[str] | None,
        aliases: list[str],
        last_sweep: dict[str, Any] | None,
    ) -> Reply:
        os.umask(umask)
        self._last_sweep = last_sweep
        os.mkfifo(NOTIFICATIONS)
        notifications = os.open(NOTIFICATIONS, os.O_RDWR | os.O_NONBLOCK)
        self._loop.on_readable(notifications, lambda: self._notify(notifications))
        unjudged = ""
        if watched != []:
            from lcode_box.guest.execs import Execs

            try:
                self._operations["verdict"] = Execs(self._loop, watched, self._processes.launchers, self._bash).answer
            except OSError as error:
                unjudged = str(error)
        with suppress(OSError):  # The host draws its conclusion from the missing file.
            os.close(os.open(f"{HANDOVER}/probe", os.O_CREAT | os.O_WRONLY, 0o600))
        self._connect(f"{HANDOVER}/{shortcut}")
        readable = os.access(root, os.R_OK | os.X_OK)
        return {
            "names": sorted(os.listdir(root))[:100] if readable else [],
            "modified": int(os.stat(root).st_mtime),
            "usable": readable and (os.access(root, os.W_OK) or bool(os.statvfs(root).f_flag & os.ST_RDONLY)),
            "aliases": [path for path in aliases if _has_content(path)],
            "unjudged": unjudged,
        }, b""

    def _connect(self, address: str) -> None:
        with suppress(OSError):
            connection = _socket.socket(_socket.AF_UNIX)
            connection.connect(address)
            self._shortcut = fd = connection.detach()
            self._loop.on_readable(fd, lambda: self._take(os.read(fd, 1 << 18)))

    def _run(self, request: dict[str, Any], stdin: bytes) -> None:
        self._unsettled |= request["writes"]
        if request["alone"]:
            self._processes.pause_others()
        self._kit.restore()
        self._processes.start(self._completed(request), stdin)

    def _completed(self, request: dict[str, Any]) -> dict[str, Any]:
        """With the whole environment, and the program to start."""
        env = {**self._image_environment, **request["env"], "LCODE_BOX_NOTES": f"{_NOTES}.{request['id']}"}
        whole = env.pop("LCODE_BOX_IMAGE_PATH")
        first = request["env"].get("PATH", whole if request["image_path"] else env["PATH"])
        folders = ":".join(["/run/lcode/bin", first.replace("${containerEnv:PATH}", whole), whole]).split(":")
        env["PATH"] = ":".join(dict.fromkeys([*folders, *request["late_path"]]))
        argv = request["argv"]
        program: str | bytes = self._bash if argv[0] == "bash" else _find(argv[0], env["PATH"])
        if "verdict" in self._operations and program is not self._bash:
            program, argv = self._bash, ["bash", "-c", 'exec -- "$@"', "bash", *argv]
        return {**request, "env": env, "program": program, "argv": argv}

    def _mirror(self, folders: list[str] | None = None) -> Reply:
        from lcode_box.guest.mirror import Mirrored

        self._mirrored += [Mirrored(self._loop, folder) for folder in folders or ()]
        for mirrored in self._mirrored:
            mirrored.send_changes()
        return {}, b""

    def _notify(self, fd: int) -> None:
        with suppress(BlockingIOError):
            for text in os.read(fd, 1 << 16).split(b"\0")[:-1][:4]:
                self._loop.send({"event": "notify", "text": text[:1000].decode(errors="replace")})

    def _settled(self) -> None:
        self._ports.abandon()
        self._unsettled = False

    def _stop(self) -> None:
        """An orderly end: the host is there to look at the workspace itself."""
        self._kill_all()
        self._loop.send({"event": "stopped"})
        os._exit(0)

    def _kill_all(self) -> None:
        signal_all(signal.SIGKILL)
        with suppress(ChildProcessError):
            while True:
                os.wait()


def _find(name: str, search_path: str) -> str:
    found = (f"{folder}/{name}" for folder in search_path.split(":") if "/" not in name)
    return next((path for path in found if os.access(path, os.X_OK)), name if "/" in name else f"/usr/bin/{name}")


def _has_content(path: str) -> bool:
    try:
        return bool(os.listdir(path) if os.path.isdir(path) else os.path.getsize(path))
    except OSError:
        return False
