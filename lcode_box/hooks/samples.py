"""Made-up occasions, for trying hooks without a model."""

import re
from collections.abc import Sequence

from msgspec import Struct

from lcode_box.hooks import events
from lcode_box.hooks.events import Call, Occasion
from lcode_box.hooks.formats import claude, kodr, lcode, loopcode
from lcode_box.hooks.hook import TOOLS, Hook, Json
from lcode_box.policy.rules import Action

_FORMATS = (lcode.FORMAT, claude.FORMAT, loopcode.FORMAT, kodr.FORMAT)
_FILE_TOOLS = ("write_file", "edit_file", "read_file")


class Sample(Struct, frozen=True):
    event: str
    text: str
    tool: str | None = None
    command: str | None = None
    path: str | None = None

    def occasions(self, hooks: Sequence[Hook], root: str) -> list[Occasion]:
        """For a tool's event, enough calls to reach each hook, unless the user has described the call."""
        kinds = {name: kind for each in _FORMATS for name, kind in each.events.items()}
        if self.event not in kinds:
            raise ValueError(f"there is no event '{self.event}'. Use one of {', '.join(kinds)}.")
        kind, text = kinds[self.event], self.text
        of_kind = [hook for hook in hooks if hook.occasion is kind]
        calls = [self._call(*each, root) for each in dict.fromkeys(self._aim(hook, root) for hook in of_kind)]
        ok = self.event != "PostToolUseFailure"
        every: list[Occasion] = [
            *map(events.BeforeTool, calls),
            *map(events.PermissionRequest, calls),
            *(events.AfterTool(call, text, ok) for call in calls),
            events.PromptSubmit(text),
            events.SessionStart("startup"),
            events.Stop(text, text, active=False),
            events.AfterRequest(text),
            events.Notification(text, "permission_prompt"),
            events.SessionEnd("other"),
            events.SubagentStart("explore"),
            events.SubagentStop("explore", text, active=False),
            events.PreCompact("manual", text),
            events.PostCompact("manual", text),
        ]
        return [occasion for occasion in every if isinstance(occasion, kind)]

    def _aim(self, hook: Hook, root: str) -> tuple[str, str]:
        """A tool that the hook's filters take, and a command or a path for it."""
        rules = hook.condition.rules if hook.condition else ()
        patterns = hook.paths.patterns if hook.paths else [r.pattern for r in rules if r.kind != "bash"]
        fitting = [tool for tool in TOOLS if hook.matches(hook.format.tool_names(tool))]
        if self.path or patterns:
            fitting = [tool for tool in _FILE_TOOLS if tool in fitting]
        tool = _ours(self.tool) if self.tool else "bash" if self.command else next(iter(fitting), "bash")
        if tool == "bash":
            commands = [rule.pattern.replace("*", "sample") for rule in rules if rule.kind == "bash"]
            return tool, self.command or next(iter(commands), "echo sample")
        name = re.sub(r"[*?]+", "sample", next(iter(patterns), "sample.txt")).strip("/")
        return tool, self.path or f"{root}/{name}"

    def _call(self, tool: str, subject: str, root: str) -> Call:
        if tool == "bash":
            return Call("sample", tool, {"command": subject}, "", Action("bash", subject), root)
        arguments: dict[str, Json] = {
            "read_file": {},
            "list_dir": {},
            "write_file": {"content": self.text},
            "edit_file": {"old_string": "sample", "new_string": self.text},
            "glob": {"pattern": "*"},
            "grep": {"pattern": self.text},
        }
        if tool not in arguments:
            return Call("sample", tool, {}, "", None, root)
        action = Action("edit" if tool in ("write_file", "edit_file") else "read", subject)
        given = {"path": subject.removeprefix(f"{root}/")} | arguments[tool]
        return Call("sample", tool, given, subject, action, root)


def _ours(name: str) -> str:
    names = {theirs: tool for each in _FORMATS for tool in TOOLS for theirs in each.tool_names(tool)}
    if name not in names and not name.startswith("mcp__"):
        raise ValueError(f"there is no tool '{name}'. Use one of {', '.join(TOOLS)}.")
    return names.get(name, name)
