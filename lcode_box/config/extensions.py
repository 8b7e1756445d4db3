"""Commands, skills and subagents: Markdown files with front matter, the user's own and the repository's."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

from msgspec import Struct
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from lcode_box.config.document import LARGEST
from lcode_box.config.repository import Reader, TooMuch, digest, read_own
from lcode_box.errors import ConfigError
from lcode_box.hooks.formats.family import Family

_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_NAME = re.compile(r"\w[\w.:-]{0,63}")
_OURS = {theirs: ours for ours, names in Family.tools.items() for theirs in names} | {"MultiEdit": "edit_file"}
_MOST_FILES = 200
LARGEST_BUNDLED = 4 << 20
LARGEST_FRONT_MATTER = 16 << 10
MOST_BRACKETS = 100
"""YAML's cost grows by the square of their nesting."""


def _tool_names(given: object) -> object:
    """From a list or a line, in our names or Claude Code's. `Bash(git add:*)` is the tool, whatever the pattern."""
    words = re.findall(r"[\w*-]+(?:\([^)]*\))?", given) if isinstance(given, str) else given
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise ValueError("should be a list of tools' names")
    names = (_OURS.get(name := word.partition("(")[0], name) for word in words)
    return [f"{name}__*" if re.fullmatch(r"mcp__((?!__)[^*])+", name) else name for name in names]


class FrontMatter(BaseModel):
    """Other programs read these files too, so keys that only they know are passed over."""

    model_config = ConfigDict(frozen=True, populate_by_name=True, coerce_numbers_to_str=True)
    description: str = ""
    tools: Annotated[list[str], BeforeValidator(_tool_names)] | None = Field(None, alias="allowed_tools")
    read_only: bool = False
    disable_model_invocation: bool = False
    max_steps: int | None = Field(None, gt=0)
    model: str | None = None


class Extension(Struct, frozen=True):
    kind: str
    """command, skill or agent."""
    name: str
    source: str
    about: FrontMatter
    body: str
    folder: str = ""
    """A skill's, on the host."""
    own: bool = False

    def describe(self) -> str:
        return f"{self.kind} {self.name} ({self.source}): {self.about.description[:200]!r}"


class Found(Struct):
    extensions: list[Extension] = []
    states: dict[str, str] = {}
    """For trust: a digest of each of the repository's files."""
    notices: list[str] = []


def read_own_extensions(folders: list[tuple[str, Path]]) -> Found:
    found = Found()
    for kind, folder in folders:
        _gather(found, kind, str(folder), folder, lambda path: read_own(Path(path), LARGEST), lambda _: None, own=True)
    return found


def read_repository_extensions(workspace: Path, folders: list[tuple[str, str]]) -> Found:
    try:
        return _of_repository(workspace, folders)
    except TooMuch as error:
        return Found(notices=[f"No command, skill or agent of this repository is used. {error}"])


def _of_repository(workspace: Path, folders: list[tuple[str, str]]) -> Found:
    found, reader = Found(), Reader(workspace, "They")

    def read(path: str, limit: int = LARGEST) -> bytes | None:
        if (end := reader.trace(path).end) is None:
            raise ConfigError(f"{path} is a link that leaves the workspace.")
        content = reader.read(end, limit)
        found.states[end] = digest(content)
        return content

    for kind, folder in folders:
        if (end := reader.trace(folder).end) is not None:
            _gather(found, kind, folder, workspace / end, read, reader.spend, own=False)
    for skill in [each for each in found.extensions if each.kind == "skill"]:
        try:
            end = reader.trace(os.path.dirname(skill.source)).end or ""
            for name in bundled_files(str(workspace / end)):
                read(f"{end}/{name}", LARGEST_BUNDLED)
        except TooMuch:
            raise
        except ConfigError as error:
            found.extensions.remove(skill)
            found.notices.append(f"The skill {skill.name} is not used. {error}")
    return found


def bundled_files(folder: str) -> Iterator[str]:
    """A skill's files, from its folder."""
    count = 0
    for parent, folders, names in os.walk(folder):
        if linked := next((name for name in folders if os.path.islink(f"{parent}/{name}")), None):
            raise ConfigError(f"Its folder {linked} is a link. Replace that with a copy.")
        folders[:] = sorted(set(folders) - {"__pycache__", ".git", "node_modules"})
        for name in sorted(names):
            if (count := count + 1) > _MOST_FILES:
                raise ConfigError(f"It has over {_MOST_FILES} files.")
            yield os.path.relpath(os.path.join(parent, name), folder)


def _gather(
    found: Found,
    kind: str,
    shown: str,
    folder: Path,
    read: Callable[[str], bytes | None],
    spend: Callable[[int], None],
    own: bool,
) -> None:
    entries = _names_in(folder)
    for entry in entries:
        name, path = (entry, f"{entry}/SKILL.md") if kind == "skill" else (entry[:-3].replace("/", ":"), entry)
        if kind == "command" and "/" not in entry and (folder / entry).is_dir() and not (folder / entry).is_symlink():
            entries += [f"{entry}/{inner}" for inner in _names_in(folder / entry)]
        try:
            if path.lower().endswith(".md") and (content := read(f"{shown}/{path}")) is not None:
                if not _NAME.fullmatch(name):
                    raise ConfigError(f"{shown}/{path}: a name has letters, digits, '.', '_' and '-'. Rename it.")
                about, body = _split(f"{shown}/{path}", content, spend)
                if kind != "command" and not about.description.strip():
                    raise ConfigError(f"{shown}/{path}: the model needs a `description` in the front matter. Add one.")
                found.extensions.append(Extension(kind, name, f"{shown}/{path}", about, body, f"{shown}/{entry}", own))
        except TooMuch:
            raise
        except ConfigError as error:
            found.notices.append(f"The {kind} {name} is not used. {error}")


def _names_in(folder: Path) -> list[str]:
    return sorted(os.listdir(folder))[:_MOST_FILES] if os.access(folder, os.R_OK) and folder.is_dir() else []


def _split(source: str, content: bytes, spend: Callable[[int], None]) -> tuple[FrontMatter, str]:
    text = content.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    block = _FRONT_MATTER.match(text)
    if not block and text.startswith("---"):
        raise ConfigError(f"{source}: the front matter has no end. Add a line of three dashes after it.")
    matter = block[1] if block else ""
    if len(matter) > LARGEST_FRONT_MATTER or matter.count("[") + matter.count("{") > MOST_BRACKETS:
        limits = f"{LARGEST_FRONT_MATTER >> 10} KB or {MOST_BRACKETS} brackets"
        raise ConfigError(f"{source}: the front matter has more than {limits}. Move text below it.")
    spend(len(matter))
    fields = _fields(source, matter)
    try:
        about = FrontMatter.model_validate(
            {key.lower().replace("-", "_"): value for key, value in fields.items() if value != ""}
        )
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        raise ConfigError(f"{source}: `{first['loc'][0]}`: {first['msg']}.") from None
    return about, text[block.end() if block else 0 :].strip()


def _fields(source: str, block: str) -> dict[str, Any]:
    """Key by key, since Claude Code takes lines such as `argument-hint: [a] [b]`, which YAML does not."""
    import yaml

    fields: dict[str, Any] = {}
    line = 2
    for entry in re.split(r"(?m)^(?=[\w-]+:)", block):
        try:
            fields |= yaml.load(entry, yaml.BaseLoader) or {}
        except (yaml.YAMLError, RecursionError, ValueError, TypeError) as error:
            if not (plain := re.fullmatch(r"([\w-]+): +([^\"'\s].*)\s*", entry)):
                problem = getattr(error, "problem", "it must be `key: value`")
                raise ConfigError(f"{source}, line {line}: {problem}. Mend the YAML.") from None
            fields[plain[1]] = plain[2].strip()
        line += entry.count("\n")
    return fields
