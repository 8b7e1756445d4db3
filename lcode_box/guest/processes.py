"""Keeps track of runs, collects their output, and kills all that they leave behind.

Every process of a run carries the run's id as its limit on file locks. Linux ignores that limit, and it is
inherited through `fork`, `exec`, `setsid` and a cleared environment, so it finds daemons too. A process that
carries no live run's id is killed.
"""

from __future__ import annotations

import os
import resource
import signal
from contextlib import suppress

from lcode_box.guest.files import read_bytes
from lcode_box.guest.spawning import RLIMIT_LOCKS, Spawner

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from lcode_box.guest.loop import Loop

DRAIN_SECONDS = 0.1


def run_of(pid: int) -> int | None:
    try:
        return resource.prlimit(pid, RLIMIT_LOCKS)[0]
    except OSError:
        return None


def signal_all(number: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(-1, number)


def _pids() -> list[int]:
    try:
        os.kill(-1, 0)  # Mostly there are none, and this tells in a twentieth of the time.
    except ProcessLookupError:
        return []
    return [int(name) for name in os.listdir("/proc") if name.isdigit() and name != "1"]


class Capture:
    """The head and the tail of a stream, in bounded memory."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._kept = bytearray()
        self.dropped = 0

    def add(self, chunk: bytes) -> None:
        self._kept += chunk
        excess = len(self._kept) - self._limit
        if excess > 0:
            del self._kept[self._limit // 2 : self._limit // 2 + excess]
            self.dropped += excess

    def value(self) -> bytes:
        mark = b"\n[... %d bytes cut ...]\n" % self.dropped if self.dropped else b""
        return bytes(self._kept[: self._limit // 2] + mark + self._kept[self._limit // 2 :])


class Run:
    def __init__(self, request: dict[str, Any]) -> None:
        self.id: int = request["id"]
        self.request = request
        self.pid = 0
        self.exit_code: int | None = None
        self.captures = [Capture(request["limit"]), Capture(request["limit"])]
        self.outputs: dict[int, int] = {}
        self.input: int | None = None
        self.unwritten = bytearray()
        self.notes = request["env"]["LCODE_BOX_NOTES"]


class Processes:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._runs: dict[int, Run] = {}
        self._lingering: dict[int, int | None] = {}
        """Runs that have ended and may keep their children, each with the request that waits for these."""
        self.launchers: set[int] = set()
        """Children whose next `execve` is that of a tool, which no `bash:` rule is about."""
        self._spawner = Spawner()
        self._expected: dict[str, Any] | None = None
        self._wakeups, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        loop.on_readable(self._wakeups, self._reap)

    def start(self, request: dict[str, Any], stdin: bytes) -> None:
        run = self._runs[request["id"]] = Run(request)
        self._expected = None
        try:
            child = self._spawner.start(request)
        except (OSError, ValueError) as error:
            run.captures[0 if request["merge"] else 1].add(f"cannot start it: {error}\n".encode(errors="replace"))
            run.exit_code = 127 if isinstance(error, FileNotFoundError) else 126
            return self._finish(run)
        run.pid, run.input = child.pid, child.inputs[0]
        if request["launcher"]:
            self.launchers.add(run.pid)
        os.set_blocking(run.input, False)
        self.write(run.id, stdin)
        for number, reader in enumerate(child.outputs):
            self._collect(run, reader, number)

    def expect(self, request: dict[str, Any]) -> None:
        """Name the run that is likely to follow those under way."""
        self._expected = request
        self._start_ahead()

    def kill(self, request_id: int) -> None:
        """End a run, or the children that a `wait` request waits for. That request is then answered."""
        for lingering, waiter in list(self._lingering.items()):
            if request_id in (lingering, waiter):
                del self._lingering[lingering]
                self._sweep()
                if waiter is not None:
                    self._loop.send({"id": waiter})
        run = self._runs.get(request_id)
        if run:
            run.request["linger"] = False
            if run.exit_code is None:
                run.exit_code = 128 + signal.SIGKILL
            self._finish(run)

    def peek(self, run_id: int) -> tuple[dict[str, Any], bytes]:
        """Hand over the output so far. What the run's end reports is what comes after it."""
        run = self._runs.get(run_id)
        if not run:
            return {}, b""
        so_far, run.captures[0] = run.captures[0], Capture(run.request["limit"])
        return {}, so_far.value()

    def tail(self, run_id: int) -> tuple[dict[str, Any], bytes]:
        run = self._runs.get(run_id)
        return {}, run.captures[0].value()[-2000:] if run else b""

    def pause_others(self) -> None:
        """Until the next run has ended. A job could otherwise change a guard's script, or write its answer."""
        if not self._spawner.waiting:  # Or there are no others.
            signal_all(signal.SIGSTOP)

    def wait(self, request_id: int, run_id: int) -> None:
        self._lingering[run_id] = request_id
        self._reap()

    def _start_ahead(self) -> None:
        if self._expected and not (self._runs or self._lingering or _pids()):
            self._spawner.start_ahead(self._expected)
            self._expected = None

    def write(self, run_id: int, data: bytes = b"") -> None:
        run = self._runs.get(run_id)
        if run and run.input is not None:
            run.unwritten += data
            self._feed(run)

    def _feed(self, run: Run) -> None:
        assert run.input is not None
        try:
            del run.unwritten[: os.write(run.input, run.unwritten)]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            run.unwritten.clear()
        if run.unwritten or run.request["open_input"]:
            self._loop.on_writable(run.input, (lambda: self._feed(run)) if run.unwritten else None)
        else:
            self._loop.close(run.input)
            run.input = None

    def _collect(self, run: Run, fd: int, number: int) -> None:
        def ready() -> None:
            if self._read(run, fd) == b"":
                del run.outputs[fd]
                self._loop.close(fd)
                if run.exit_code is not None and not run.outputs:
                    self._finish(run)

        os.set_blocking(fd, False)
        run.outputs[fd] = number
        self._loop.on_readable(fd, ready)

    def _read(self, run: Run, fd: int) -> bytes | None:
        try:
            chunk = os.read(fd, 1 << 16)
        except BlockingIOError:
            return None
        run.captures[run.outputs[fd]].add(chunk)
        if chunk and run.request["stream"]:
            self._loop.send({"event": "output", "run": run.id, "stream": run.outputs[fd]}, chunk)
        return chunk

    def _reap(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._wakeups, 4096)
        with suppress(ChildProcessError):
            for pid, status in iter(lambda: os.waitpid(-1, os.WNOHANG), (0, 0)):
                self._exited(pid, status)
        waiters = {run_id: waiter for run_id, waiter in self._lingering.items() if waiter is not None}
        if waiters:
            for run_id in waiters.keys() - {run_of(pid) for pid in _pids()}:
                self.kill(run_id)

    def _exited(self, pid: int, status: int) -> None:
        self.launchers.discard(pid)
        if self._spawner.waiting and self._spawner.waiting.pid == pid:
            self._spawner.dismiss(ended=True)
        run = next((run for run in self._runs.values() if run.pid == pid), None)
        if run:
            run.exit_code = 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
            if run.outputs:
                self._loop.later(DRAIN_SECONDS, lambda: self._finish(run))
            else:
                self._finish(run)

    def _finish(self, run: Run) -> None:
        if not self._runs.pop(run.id, None):
            return
        lingers = run.request["linger"] and any(run_of(pid) == run.id for pid in _pids())
        if lingers:
            self._lingering[run.id] = None
        strays = self._sweep()
        for fd in run.outputs:
            self._read(run, fd)
            self._loop.close(fd)
        if run.input is not None:
            self._loop.close(run.input)
        notes = b""
        with suppress(OSError):
            notes = read_bytes(run.notes, 1 << 16)
            os.unlink(run.notes)
        stdout, stderr = (capture.value() for capture in run.captures)
        ended = {
            "id": run.id,
            "exit_code": run.exit_code,
            "stdout_size": len(stdout),
            "cut": any(capture.dropped for capture in run.captures),
            "notes": os.fsdecode(notes).split("\0")[:-1],
            "strays": strays,
            "lingers": lingers,
        }
        self._loop.send(ended, stdout + stderr)
        self._start_ahead()

    def _sweep(self) -> int:
        """Kill each process that belongs to no live run, and count them."""
        live = {*self._runs, *self._lingering}
        if not _pids():
            return 0
        signal_all(signal.SIGSTOP)  # In one step, so that nothing outruns the list by forking.
        doomed = [pid for pid in _pids() if run_of(pid) not in live]
        for pid in doomed:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        guards = {run.id for run in self._runs.values() if run.request["alone"]}
        for pid in [pid for pid in _pids() if run_of(pid) in guards] if guards else [-1]:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)
        # They must be gone before the host looks at the workspace, and their slots free for the next call.
        # A process becomes the worker's child when its parent has gone, hence the rounds.
        left = doomed
        while True:
            before, left = len(left), [pid for pid in left if not _reaped(pid)]
            if len(left) == before:
                return len(doomed)


def _reaped(pid: int) -> bool:
    try:
        os.waitpid(pid, 0)
    except ChildProcessError:
        return False
    return True
