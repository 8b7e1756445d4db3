"""What a tool is: its validated arguments, the action that they amount to, and how to carry it out."""

from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, Self

from msgspec import Struct, field
from pydantic import BaseModel, ConfigDict, ValidationError

from lcode_box.box.box import Box
from lcode_box.box.commands import Runner
from lcode_box.box.jobs import Jobs
from lcode_box.errors import ToolError
from lcode_box.policy.paths import PathSet
from lcode_box.policy.rules import Action, Kind
from lcode_box.tools.shown import Shown


class Bench(Struct):
    """What tools share within one conversation."""

    box: Box
    runner: Runner
    jobs: Jobs
    cwd: str
    room: int = 24_000
    """Characters that one result may take."""
    tasks: str = ""
    unsearched: PathSet = PathSet(())
    """What may be read only after a yes, which a search over a folder therefore leaves out."""
    on_tail: Callable[[str], None] | None = None
    shown: Shown = field(default_factory=Shown)


class Target(Struct, frozen=True):
    """What one call is about."""

    cause: str
    """Names the call in the audit's `change` records."""
    path: str = ""
    """Absolute, and free of links as the box sees them."""
    protected: bool = False
    asked: bool = False
    """Whether the rules leave it to the user, so that it runs only after their yes."""
    on_output: Callable[[int, bytes], None] | None = None
    """Set for a command that the user typed: it gets the output whole, as it comes."""


class Result(Struct, frozen=True):
    text: str
    """For the model."""
    ok: bool = True
    exit_code: int | None = None
    refused: bool = False
    remarks: tuple[str, ...] = ()
    """The part of `text` that is not a command's own output."""
    diff: str = ""


class Tool(BaseModel):
    """A subclass's docstring and fields are what the model is told, so every word of them costs time."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, frozen=True, defer_build=True)
    name: ClassVar[str]
    kind: ClassVar[Kind | None] = None
    offered: ClassVar[bool] = True
    """Whether the model is told of it up front."""
    shares_box: ClassVar[bool] = True
    """Whether it works on this session's files, and so is of no use in another session."""
    parallel: ClassVar[bool] = False
    """Whether several calls in one reply may run at once."""

    @classmethod
    @cache
    def parameters(cls) -> dict[str, Any]:
        schema = cls.model_json_schema()
        return {"type": "object", **_brief(schema, schema.get("$defs", {}), top=True)}

    @classmethod
    def parse(cls, arguments: dict[str, Any]) -> Self:
        # Models send null for what they mean to leave out, and Claude Code has taught them `description`.
        given = {key: value for key, value in arguments.items() if value is not None and key != "description"}
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            faults = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
            names = (name + "?" * (not spec.is_required()) for name, spec in cls.model_fields.items())
            raise ToolError(f"Wrong arguments ({faults}). Call {cls.name}({', '.join(names)}).") from None

    def subject(self) -> str:
        """The path or command, as the model gave it."""
        return str(getattr(self, "path", ""))

    def stands_for(self) -> tuple[str, dict[str, Any]] | None:
        """Another tool's name and arguments, if this call is only their envelope."""
        return None

    def action(self, path: str) -> Action | None:
        return Action(self.kind, path or self.subject()) if self.kind else None

    async def preview(self, bench: Bench, target: Target) -> str:
        """What the user is shown, beside the action, before saying yes."""
        return ""

    async def run(self, bench: Bench, target: Target) -> Result:
        raise NotImplementedError


def variant(tool: type[Tool], description: str, **attributes: Any) -> type[Tool]:
    """A tool with one session's description and class variables."""
    whole = description.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # YAML escapes come in halves.
    made: type[Tool] = type(tool.__name__, (tool,), {"__doc__": whole, "__module__": tool.__module__})
    for name, value in attributes.items():
        setattr(made, name, value)
    return made


def cut(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[:room]}\n[... {len(text) - room:,} more characters cut]"


def _brief(schema: dict[str, Any], definitions: dict[str, Any], top: bool = False) -> dict[str, Any]:
    """A JSON schema with only the keys that Ollama passes on to the model."""
    schema = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    brief = {key: schema[key] for key in ("type", "enum", "required", *["description"] * (not top)) if key in schema}
    if "items" in schema:
        brief["items"] = _brief(schema["items"], definitions)
    if "properties" in schema:
        brief["properties"] = {name: _brief(each, definitions) for name, each in schema["properties"].items()}
    return brief
