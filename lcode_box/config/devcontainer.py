"""A repository's devcontainer.json, less all that would reach the host or add a privilege."""

import posixpath
import re
import shlex
from pathlib import Path

from msgspec import Struct

from lcode_box.box.recipe import Recipe
from lcode_box.config.document import LARGEST, Value, parse
from lcode_box.config.repository import digest, read_inside, trace
from lcode_box.config.scripts import Scripts
from lcode_box.errors import ConfigError

_USED = ("image", "build", "dockerFile", "context", "containerEnv", "postCreateCommand")
_BUILD = ("dockerfile", "context", "args", "target")
_SILENT = ("name", "$schema")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
# The box's own: with another value, commands would lose their home, the gate or their shell's start.
_RESERVED = re.compile(r"(?i)HOME|BASH_ENV|LCODE_.*|(https?|no)_proxy")


class Devcontainer(Struct):
    file: str
    states: dict[str, str]
    """A digest of each file that trust must cover."""
    image: str | None = None
    recipe: Recipe | None = None
    variables: dict[str, str] = {}
    commands: list[str] = []
    ignored: list[str] = []

    def notices(self) -> list[str]:
        return [f"{self.file}: ignored are {', '.join(self.ignored)}."] * bool(self.ignored)

    def describe(self) -> list[str]:
        lines = [f"image {self.image!r}, which is pulled if need be"] * bool(self.image)
        if self.recipe:
            lines.append(f"an image built from {self.recipe.dockerfile}, after a further yes")
        if lines:
            lines.append("(the image supplies the programs that hooks and run-time rules rely on)")
        lines += [f"variable {name}={value!r}" for name, value in self.variables.items()]
        return lines + [f"at each start, in the box: {command!r}" for command in self.commands]


def read_devcontainer(workspace: Path, name: str) -> Devcontainer | None:
    states: dict[str, str] = {}
    if (content := _read(workspace, name, states)) is None:
        return None
    file, found = parse(name, content, comments=True), Devcontainer(name, states)
    found.ignored = [key for key in file.table() if key not in (*_USED, *_SILENT)]

    def expanded(value: Value, label: str) -> str | None:
        known = dict.fromkeys(("localWorkspaceFolder", "containerWorkspaceFolder"), str(workspace))
        known |= {f"{key}Basename": workspace.name for key in known}
        text = _VARIABLE.sub(lambda match: known.get(match[1], match[0]), value.text())
        if re.search(r"\$\{(localEnv|env):", text):
            found.ignored.append(f"{label} (it reads a variable of the host)")
            return None
        return text

    def table(value: Value, label: str) -> dict[str, str]:
        return {key: text for key in value.table() if (text := expanded(value[key], f"{label}.{key}")) is not None}

    build = file["build"]
    if dockerfile := build["dockerfile"] or file["dockerFile"]:
        found.ignored += [f"build.{key}" for key in build.table() if key not in _BUILD]
        path, context = (_inside(name, each) for each in (dockerfile, build["context"] or file["context"]))
        if (steps := _read(workspace, path, states)) is None:
            raise dockerfile.error(f"{path} does not exist")
        target = build["target"].text() if build["target"] else None
        found.recipe = Recipe(path, steps, context, table(build["args"], "build.args"), target)
    elif file["image"]:
        found.image = expanded(file["image"], "image")
    for key, text in table(file["containerEnv"], "containerEnv").items():
        if _RESERVED.fullmatch(key) or not re.fullmatch(r"[A-Za-z_]\w*", key):
            found.ignored.append(f"containerEnv.{key}")
        else:
            found.variables[key] = text
    commands = file["postCreateCommand"]
    for each in (
        [commands[key] for key in commands.data] if isinstance(commands.data, dict) else filter(None, [commands])
    ):
        words = [expanded(word, "postCreateCommand") for word in (each if isinstance(each.data, list) else [each])]
        if words and None not in words:
            found.commands.append(shlex.join(map(str, words)) if isinstance(each.data, list) else str(words[0]))
    scripts = Scripts(workspace, states)
    for command in found.commands:
        scripts.note(command)
    return found


def _read(workspace: Path, path: str, states: dict[str, str]) -> bytes | None:
    end = trace(workspace, path).end
    if end is None:
        raise ConfigError(f"{path} is a link that leaves the workspace.")
    content = read_inside(workspace, end, LARGEST)
    states[end] = digest(content)
    return content


def _inside(name: str, value: Value) -> str:
    """A path that the file gives from its own folder, as seen from the workspace."""
    path = posixpath.normpath(posixpath.join(posixpath.dirname(name), value.text() if value else "."))
    if path.startswith("/") or path.partition("/")[0] == "..":
        raise value.error(f"{value.label} leaves the workspace")
    return "" if path == "." else path
