"""Drives the installed `lcode-box` command as a user would."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pexpect

COMMAND = str(Path(sys.executable).with_name("lcode-box"))


class Project:
    def __init__(self, folder, model, name="my project"):
        self.model = model
        self.root = folder / name
        self.home = folder / "home"
        self.config_folder = self.home / ".config/lcode-box"
        self.state = self.home / ".local/state/lcode-box"
        self.root.mkdir()
        self.config_folder.mkdir(parents=True)
        engine = {name: value for name, value in os.environ.items() if name.startswith("DOCKER_")}
        self.env = {
            "DOCKER_CONFIG": str(Path.home() / ".docker"),
            **engine,
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "TERM": "xterm",
            "OLLAMA_HOST": model.url,
        }
        self.command = [COMMAND]
        self.user = {}
        """Arguments for `subprocess` that pick another user."""
        self._processes = []

    def __truediv__(self, path):
        return self.root / path

    def write(self, path, content="", mode=None):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        if mode:
            file.chmod(mode)
        return file

    def configure(self, text):
        (self.config_folder / "config.toml").write_text(text)

    def git(self, *arguments, cwd=None):
        identity = ["-c", "user.name=Host", "-c", "user.email=host@example.org", "-c", "init.defaultBranch=main"]
        command = ["git", *identity, "-c", "protocol.file.allow=always", "-c", "gc.auto=0", *arguments]
        done = subprocess.run(command, cwd=cwd or self.root, env=self.env, capture_output=True, text=True, **self.user)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def commit(self):
        """Make the workspace a repository that tracks all that is in it."""
        self.git("init", "-q")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Start")

    def start(self, *arguments, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = {"cwd": self.root, "env": self.env, "text": True, **pipes, **self.user, **options}
        self._processes.append(subprocess.Popen([*self.command, *map(str, arguments)], **options))
        return self._processes[-1]

    def cli(self, *arguments, input=None, **options):
        process = self.start(*arguments, **options)
        stdout, stderr = process.communicate(input, timeout=100)
        assert not re.search(r'File "[^"]*/lcode_box/', str(stderr)), stderr
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def exec(self, command, *flags, **options):
        return self.cli("exec", *flags, "--", command, **options)

    def run(self, *replies, flags=("--yolo",), prompt="Do it", **options):
        """One request. The JSON result is in `.result`, and what the model got for each call in `.results`."""
        self.model.script(*replies)
        asked = len(self.model.requests)
        done = self.cli("run", "-p", prompt, "--output", "json", *flags, **options)
        done.result = json.loads(done.stdout)
        done.results = self.model.results() if len(self.model.requests) > asked else []
        return done

    def terminal(self, *arguments):
        """The command on a pseudo-terminal."""
        child = pexpect.spawn(
            COMMAND, list(arguments), cwd=self.root, env=self.env, encoding="utf-8", timeout=30, dimensions=(40, 200)
        )
        child.delaybeforesend = None
        self._processes.append(child)
        return child

    def audit(self, kind=None, *flags):
        lines = self.cli("audit", "--json", *(["--kind", kind] if kind else []), *flags).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def end_processes(self):
        for process in self._processes:
            if isinstance(process, subprocess.Popen):
                with process:
                    process.kill()
            else:
                process.close(force=True)


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value
