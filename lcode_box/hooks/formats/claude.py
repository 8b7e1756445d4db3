"""Claude Code's hooks: its argument names, its results, its transcript and its environment file."""

from collections.abc import Mapping
from typing import ClassVar

from msgspec.structs import replace

from lcode_box.box.commands import HOME, Finished
from lcode_box.hooks import events
from lcode_box.hooks.events import Call, Occasion, Outcome, ToolOccasion
from lcode_box.hooks.formats.family import TEXT, Family, Renames, rewrite, said, table, to_input
from lcode_box.hooks.hook import Hook, Json, Launch, NoVerdict, Scene, clip

_FILE = {"path": "file_path"}
ARGUMENTS: Renames = {
    "bash": {"background": "run_in_background"},
    "read_file": _FILE,
    "write_file": _FILE,
    "edit_file": _FILE,
    "grep": {"ignore_case": "-i", "context": "-C"},
    "agent": {"type": "subagent_type", "task": "prompt"},
}
# Arguments that a rewrite may carry along, and that no tool here has.
_FOREIGN = {
    "description",
    "dangerouslyDisableSandbox",
    "output_mode",
    "head_limit",
    "multiline",
    "-n",
    "-A",
    "-B",
}
_TOP_LEVEL = ("decision", "reason", "systemMessage", "additionalContext")


class Claude(Family):
    name = "Claude Code"
    events: ClassVar[Mapping[str, type[Occasion]]] = {
        "PreToolUse": events.BeforeTool,
        "PermissionRequest": events.PermissionRequest,
        "PostToolUse": events.AfterTool,
        "PostToolUseFailure": events.AfterTool,
        "UserPromptSubmit": events.PromptSubmit,
        "SessionStart": events.SessionStart,
        "SessionEnd": events.SessionEnd,
        "Stop": events.Stop,
        "Notification": events.Notification,
        "SubagentStart": events.SubagentStart,
        "SubagentStop": events.SubagentStop,
        "PreCompact": events.PreCompact,
        "PostCompact": events.PostCompact,
    }

    def fires(self, hook: Hook, occasion: Occasion) -> bool:
        if isinstance(occasion, events.AfterTool) and occasion.ok != (hook.event == "PostToolUse"):
            return False
        return super().fires(hook, occasion)

    def launch(self, hook: Hook, occasion: Occasion, scene: Scene) -> Launch:
        launch = super().launch(hook, occasion, scene)
        return replace(launch, transcript=_transcript(scene), env_file=launch.env.get("CLAUDE_ENV_FILE", ""))

    def variables(self, hook: Hook, scene: Scene) -> dict[str, str]:
        variables = {"CLAUDE_PROJECT_DIR": scene.root}
        if hook.occasion is events.SessionStart:
            variables["CLAUDE_ENV_FILE"] = f"{HOME}/.claude/session-env/{scene.session}.sh"
        return variables

    def told(self, hook: Hook, occasion: Occasion, scene: Scene) -> Json:
        told = super().told(hook, occasion, scene) | {"transcript_path": _transcript(scene)}
        if isinstance(occasion, ToolOccasion):
            told["tool_use_id"] = occasion.call.id
        match occasion:
            case events.AfterTool(call, text, True):
                told["tool_response"] = _response(call, text)
            case events.AfterTool(_, text, False):
                told |= {"error": text, "is_interrupt": False}
            case events.SessionStart(source):
                told["source"] = source
            case events.PostCompact(trigger, summary):
                told |= {"trigger": trigger, "compact_summary": summary}
            case events.SessionEnd(reason):
                told["reason"] = reason
            case events.Notification(message, kind):
                told |= {"message": message, "notification_type": kind}
        return told

    def tool_input(self, call: Call, scene: Scene) -> Json:
        given = dict(call.arguments)
        if call.path and "path" in given:
            given["path"] = call.path
        if call.tool == "bash" and isinstance(given.get("timeout"), int | float):
            given["timeout"] = round(given["timeout"] * 1000)
        return to_input(ARGUMENTS, call.tool, given)

    def fields(self, answer: Json) -> Json:
        return {key: answer[key] for key in _TOP_LEVEL if key in answer} | table(answer, "hookSpecificOutput")

    def more(self, hook: Hook, occasion: Occasion, finished: Finished, answer: Json | None, outcome: Outcome) -> None:
        if answer is None:
            if isinstance(occasion, events.SessionStart | events.PromptSubmit) and not finished.exit_code:
                outcome.context += filter(None, [clip(finished.stdout, TEXT)])
            return
        if hook.guard and not outcome.decision and answer.get("permissionDecision") in ("deny", "ask"):
            raise NoVerdict("its permissionDecision belongs under hookSpecificOutput")
        fields = self.fields(answer)
        if isinstance(occasion, events.Stop | events.SubagentStop) and not hook.background:
            _send_back(answer, outcome)
        if {"updatedToolOutput", "updatedMCPToolOutput"} & fields.keys():
            outcome.messages.append(f"The {hook.name} rewrites a result, which is not supported. It stays as it was.")
        request = table(fields, "decision")  # PermissionRequest answers one level further down.
        outcome.reason = outcome.reason or "".join(said(request, "message"))
        if answer.get("continue") is False or (request.get("interrupt") and outcome.decision == "deny"):
            outcome.halt = "".join(said(answer, "stopReason")) or outcome.reason or f"The {hook.name} said so."
        if rewritten := rewrite(occasion, fields | request):
            outcome.arguments = _arguments(*rewritten)


def _send_back(answer: Json, outcome: Outcome) -> None:
    """Context at a stop is for the model to act on, so it keeps the agent working as a block does."""
    if outcome.decision != "deny" and (feedback := said(table(answer, "hookSpecificOutput"), "additionalContext")):
        outcome.decision, outcome.reason, outcome.context = "deny", feedback[0], []


def _transcript(scene: Scene) -> str:
    return f"{HOME}/.claude/projects/{scene.session}.jsonl"


def _response(call: Call, text: str) -> Json:
    if call.tool == "bash":
        return {"stdout": text, "stderr": "", "interrupted": False}
    if call.tool == "read_file":
        return {"filePath": call.path, "type": "text", "file": {"filePath": call.path, "content": text}}
    return ({"filePath": call.path} if call.path else {}) | {"success": True, "result": text}


def _arguments(call: Call, given: Json) -> Json:
    ours = {theirs: name for name, theirs in ARGUMENTS.get(call.tool, {}).items()}
    kept = {key: value for key, value in given.items() if key in call.arguments or key not in _FOREIGN}
    arguments = {ours.get(key, key): value for key, value in kept.items()}
    if call.tool == "bash" and isinstance(timeout := arguments.get("timeout"), int | float):
        arguments["timeout"] = -(-timeout // 1000)
    return arguments


FORMAT = Claude()
