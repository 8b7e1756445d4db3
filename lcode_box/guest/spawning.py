"""Starts a run's first process, or releases a shell that was started ahead for it.

A short hook is mostly the time that bash takes to start. So while nothing else is alive in the box, the next hook's
shell may wait before the first word of its script. It is killed before any other process starts, so none can tamper
with it.
"""

from __future__ import annotations

import os
import resource
import signal
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

RLIMIT_LOCKS = 10
_OWN = "LCODE_"
"""Variables that differ from call to call. A waiting shell reads their values when it is released."""
_LOADERS = ("LD_", "GCONV_PATH", "BASH_ENV", "SHELLOPTS")
"""Variables that can make bash run something before its script."""


class Child:
    def __init__(self, pid: int, inputs: list[int], outputs: list[int]) -> None:
        self.pid = pid
        self.inputs = inputs
        """Its stdin, and for a waiting shell the pipe that it waits on."""
        self.outputs = outputs


class Spawner:
    def __init__(self) -> None:
        self.waiting: Child | None = None
        self._awaited: object = None
        # Opened now: /proc/self is closed to a process once it cannot be dumped.
        self._oom_score = os.open("/proc/self/oom_score_adj", os.O_RDWR)
        self._own_oom_score = os.read(self._oom_score, 16)

    def start(self, request: dict[str, Any]) -> Child:
        child = self.waiting
        if child and self._awaited == _fixed_part(request):
            values = [request["env"][name] for name in _own_names(request)]
            lines = "".join(f"{value}\n" for value in values)
            # Some releases of bash misread other characters.
            if lines.isascii() and all(map(str.isprintable, values)) and len(lines) <= 4096:
                with suppress(OSError):  # It has ended, as it does if the script's first line cannot be parsed.
                    resource.prlimit(child.pid, RLIMIT_LOCKS, (request["id"], resource.RLIM_INFINITY))
                    os.write(child.inputs[1], lines.encode())
                    os.close(child.inputs.pop())
                    self.waiting = None
                    return child
        self.dismiss()
        return self._spawn(request, request["argv"], inputs=1)

    def start_ahead(self, request: dict[str, Any]) -> None:
        """For when the box is empty. What is no plain `bash -c` is left to start in its turn."""
        *shell, script = request["argv"]
        if shell != ["bash", "-c"] or any(value for name, value in request["env"].items() if name.startswith(_LOADERS)):
            return
        # On the script's first line, so that line numbers hold. If the pipe just closes, none of the script runs.
        reads = " && ".join(f"IFS= read -ru3 {name}" for name in _own_names(request))
        with suppress(OSError, ValueError):
            argv = [*shell, f"{reads} || exit; exec 3<&-; SECONDS=0; {script}"]
            self.waiting = self._spawn({**request, "env": _blanked(request)}, argv, inputs=2)
            self._awaited = _fixed_part(request)

    def dismiss(self, ended: bool = False) -> None:
        """End the waiting shell, if there is one."""
        child, self.waiting = self.waiting, None
        if child:
            if not ended:
                os.kill(child.pid, signal.SIGKILL)
                os.waitpid(child.pid, 0)
            _close(*child.inputs, *child.outputs)

    def _spawn(self, request: dict[str, Any], argv: list[str], inputs: int) -> Child:
        """A fork of the worker would take longer than a short command does. So the worker takes on what
        the child is to inherit: its folder, its id, and a score that makes it the first to go when memory does."""
        ins, outs = ([os.pipe() for _ in range(count)] for count in (inputs, 1 if request["merge"] else 2))
        child = Child(0, [writer for _, writer in ins], [reader for reader, _ in outs])
        streams = [ins[0][0], outs[0][1], outs[-1][1], *(reader for reader, _ in ins[1:])]
        try:
            os.chdir(request["cwd"])
            resource.setrlimit(RLIMIT_LOCKS, (request["id"], resource.RLIM_INFINITY))
            os.write(self._oom_score, b"1000")
            child.pid = os.posix_spawn(
                request["program"],
                argv,
                request["env"],
                file_actions=[(os.POSIX_SPAWN_DUP2, fd, target) for target, fd in enumerate(streams)],
                setsid=True,
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these.
            )
        except (OSError, ValueError):
            _close(*child.inputs, *child.outputs)
            raise
        finally:
            os.write(self._oom_score, self._own_oom_score)
            os.chdir("/")
            _close(*set(streams))
        return child


def _own_names(request: dict[str, Any]) -> list[str]:
    return [name for name in request["env"] if name.startswith(_OWN) and name.isascii() and name.isidentifier()]


def _blanked(request: dict[str, Any]) -> dict[str, str]:
    return {**request["env"], **dict.fromkeys(_own_names(request), "")}


def _fixed_part(request: dict[str, Any]) -> object:
    return request["argv"], request["cwd"], request["merge"], list(_blanked(request).items())


def _close(*fds: int) -> None:
    for fd in fds:
        os.close(fd)
