"""The scripts that hooks name: the repository's, to trust and protect, and the user's, to take along."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from lcode_box.box.commands import HOME
from lcode_box.config.repository import Reader, digest, read_own
from lcode_box.errors import ConfigError
from lcode_box.hooks.hook import Hook
from lcode_box.hooks.mentions import FOLDER, SHELLS, Mentions
from lcode_box.store.folders import config_home
from lcode_box.store.workspace import relative

_LARGEST = 32 << 20
_LARGEST_PARSED = 128 << 10
MOST_SIGNS = 2000
_PARSED_LIMITS = f"{_LARGEST_PARSED >> 10} KB, or {MOST_SIGNS:,} pipes and parentheses"
_MOST = 200
_OWN_BYTES = 2 << 20
# Installed programs come and go with every install, and the box has its own copy of them.
_INSTALLED = re.compile(r"(?:\A|/)(?:node_modules|\.?venv/bin|\.?env/bin)/")
_PYTHON_IMPORT = r"(?m)^[ \t]*(?:from[ \t]+\.?([\w.]+)[ \t]+import|import[ \t]+([\w., ]+))"
_NODE_IMPORT = r"""(?:require\(|from |import[ (])\s*["'](\.\.?/[^"'\n\0]+)["']"""


class Scripts:
    """Collects the repository's scripts that some hooks name."""

    def __init__(self, workspace: Path, states: dict[str, str] | None = None) -> None:
        self.workspace = workspace
        self.states = {} if states is None else states
        """For each workspace-relative path, a digest of what is there now. Absence is a state too."""
        self._reader = Reader(self.workspace, "The commands and scripts that the settings name")
        self._contents: dict[str, bytes | None] = {}
        self._loaded: dict[str, list[str]] = {}

    def examine(self, hook: Hook) -> Hook:
        """Note the hook's scripts, and give it back with what it needs of the box."""
        line = hook.script or hook.command if hook.args is None else [hook.command, *hook.args]
        programs, scripts = self.note(line, hook.guard, hook.files)
        return replace(hook, programs=programs, scripts=scripts)

    def note(
        self, line: str | list[str], guard: bool = False, files: Mapping[str, bytes] = {}
    ) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Note the scripts of a command line or an argument list. Returns its programs and its scripts."""
        root = str(self.workspace)
        if not self._admit(text := line if isinstance(line, str) else " ".join(line)):
            raise ConfigError(f"The command {text[:40]!r}... has more than {_PARSED_LIMITS}. Move it into a script.")
        named = Mentions(root, root)
        if isinstance(line, str):
            named.scan(line)
        else:
            named.follow([FOLDER.sub(lambda _: root, word) for word in line])
        programs, seen = list(named.programs), set()
        pending = [(path, True) for path in (*named.programs, *named.scripts)]
        pending += [(path, False) for path in named.guesses]
        while pending:
            path, certain = pending.pop()
            if path in seen:
                continue
            seen.add(path)
            content = files.get(path) or self._note(path, certain)
            # A guard is disarmed as well through what its script loads. Other hooks run the work itself.
            if content and guard:
                pending += [(each, False) for each in self._loaded_by(path, content)]
            if content and path in named.programs:
                programs += _interpreter(content)[:1]
        return tuple(dict.fromkeys(programs)), tuple(dict.fromkeys(named.scripts))

    def _admit(self, text: str) -> bool:
        """Whether a text may be parsed. On bad syntax, tree-sitter's memory grows by the square of these signs."""
        if len(text) > _LARGEST_PARSED or text.count("|") + text.count(")") > MOST_SIGNS:
            return False
        self._reader.spend(len(text))
        return True

    def _loaded_by(self, path: str, content: bytes) -> list[str]:
        if path not in self._loaded:
            self._loaded[path] = _loaded_by(path, content, str(self.workspace), self._admit)
        self._reader.spend(len(self._loaded[path]))
        return self._loaded[path]

    def _note(self, path: str, certain: bool) -> bytes | None:
        rel = relative(str(self.workspace), path)
        if rel is None or _INSTALLED.search(rel) or len(rel) > 1000:
            return None
        trail = self._reader.trace(rel)
        if trail.end is not None and os.path.isdir(self.workspace / trail.end):
            return None
        if trail.end and trail.end not in self._contents:
            self._contents[trail.end] = self._reader.read(trail.end, _LARGEST)
        content = self._contents.get(trail.end or "")
        if content is not None or certain:
            self.states |= {link: f"link to {text}" for link, text in trail.links.items()}
            if trail.end and trail.end not in self.states:
                self.states[trail.end] = digest(content)
        if len(self.states) > _MOST:
            raise ConfigError(f"The hooks name more than {_MOST} scripts, {rel} among them. Name fewer.")
        return content


def with_own_files(hook: Hook, config: Path) -> Hook:
    """One of the user's hooks, with the scripts from beside their config and with the box's path for them."""
    folder, there = config.parent, f"{HOME}/.config/{config.parent.name}"
    homes = [
        re.escape(str(config_home())),
        r"\$XDG_CONFIG_HOME",
        r"\$\{XDG_CONFIG_HOME(?::?-[^ ]*?config)?\}",
    ]
    for below in {".config", os.path.relpath(config_home(), Path.home())}:
        homes.append(rf'(?:~|\$HOME|\$\{{HOME\}})(?:"(?=/))?/{re.escape(below)}')
    spelling = re.compile(rf'(?:{"|".join(homes)})"?/{re.escape(folder.name)}(?![\w.-])')
    script = spelling.sub(lambda found: there + '"' * found[0].count('"'), hook.command)
    if there not in script:
        return hook
    named = re.findall(rf"""{re.escape(there)}"?/((?:\\.|[^\s"'`;|&<>()])+)""", script)
    named += re.findall(rf"""["']{re.escape(there)}/([^"']+)["']""", script)
    files: dict[str, bytes] = {}
    room = _OWN_BYTES
    for rel in sorted({posixpath.normpath(name.replace("\\", "")) for name in named} | set(_hooks_folder(folder))):
        path = folder / rel
        if rel.startswith(("..", "/")) or not os.path.isfile(path) or path.samefile(config):
            continue
        if path.stat().st_size > room:
            raise ConfigError(f"{path}: with it your hook scripts pass {_OWN_BYTES >> 20} MB. Keep fewer there.")
        files[f"{there}/{rel}"] = content = read_own(path, room) or b""
        room -= len(content)
    return replace(hook, script=script, files=files)


def _hooks_folder(folder: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(folder / "hooks"):
        folders[:] = [name for name in folders if name not in (".git", "__pycache__")]
        yield from (os.path.relpath(os.path.join(parent, name), folder) for name in names)


def _interpreter(content: bytes) -> list[str]:
    found = re.match(rb"#![ \t]*(?:/usr/bin/env[ \t]+(?:-S[ \t]+)?)?([\w/.+-]+)", content)
    return [found[1].decode()] if found else []


def _loaded_by(path: str, content: bytes, root: str, admit: Callable[[str], bool]) -> list[str]:
    """The files that a script may source, import or start, as far as its text shows."""
    text, folder = content.decode(errors="replace"), posixpath.dirname(path)
    language = posixpath.basename("".join(_interpreter(content))) or path.rpartition(".")[2]
    if language.startswith("py"):
        modules = [name for found in re.findall(_PYTHON_IMPORT, text) for name in "".join(found).split(",")]
        stems = [name.split()[0].replace(".", "/") for name in modules if name.strip()]
        return [f"{folder}/{stem}{ending}" for stem in stems for ending in (".py", "/__init__.py")]
    if language in ("node", "js", "mjs", "cjs", "ts"):
        stems = [posixpath.normpath(f"{folder}/{name}") for name in re.findall(_NODE_IMPORT, text)]
        return [stem + ending for stem in stems for ending in ("", ".js")]
    if language not in SHELLS:
        return []
    if not admit(text):  # What it loads could not be protected.
        raise ConfigError(f"The guard's script {path} has more than {_PARSED_LIMITS}. Split it.")
    named = Mentions(root, root, beside=folder)
    named.scan(text)
    return [*named.programs, *named.scripts, *named.guesses]
