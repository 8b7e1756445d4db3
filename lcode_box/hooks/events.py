"""The occasions on which hooks run, and what a chain of hooks makes of one. All in lcode's names."""

from typing import Any, Literal

from msgspec import Struct

from lcode_box.policy.rules import Action

Decision = Literal["allow", "ask", "deny"]


def strictest(*decisions: Decision | None) -> Decision | None:
    order: tuple[Decision, ...] = ("deny", "ask", "allow")
    return next((decision for decision in order if decision in decisions), None)


class Call(Struct, frozen=True):
    id: str
    tool: str
    arguments: dict[str, Any]
    path: str
    """The file or folder that the call is about, absolute and free of links, or empty."""
    action: Action | None
    cwd: str
    """The shell's folder."""


class BeforeTool(Struct, frozen=True):
    call: Call


class PermissionRequest(Struct, frozen=True):
    """The user is about to be asked."""

    call: Call


class AfterTool(Struct, frozen=True):
    call: Call
    text: str
    ok: bool


class PromptSubmit(Struct, frozen=True):
    prompt: str


class SessionStart(Struct, frozen=True):
    source: str
    """startup, resume, clear or compact."""


class Stop(Struct, frozen=True):
    """The model has answered, and the request would end here."""

    request: str
    response: str
    active: bool
    """Whether a stop hook has already sent the agent back during this request."""


class SubagentStart(Struct, frozen=True):
    agent_type: str


class SubagentStop(Struct, frozen=True):
    agent_type: str
    response: str
    active: bool


class AfterRequest(Struct, frozen=True):
    request: str


class Notification(Struct, frozen=True):
    message: str
    kind: Literal["permission_prompt", "idle_prompt"]


class SessionEnd(Struct, frozen=True):
    reason: str


class PreCompact(Struct, frozen=True):
    trigger: str
    """auto or manual."""
    instructions: str


class PostCompact(Struct, frozen=True):
    trigger: str
    summary: str


ToolOccasion = BeforeTool | PermissionRequest | AfterTool
TOOL_OCCASIONS = (BeforeTool, PermissionRequest, AfterTool)
Occasion = (
    ToolOccasion
    | PromptSubmit
    | SessionStart
    | Stop
    | AfterRequest
    | Notification
    | SessionEnd
    | SubagentStart
    | SubagentStop
    | PreCompact
    | PostCompact
)


class Outcome(Struct):
    """What one hook, or a whole chain, asks for."""

    decision: Decision | None = None
    """`deny` blocks; on `Stop` it means keep working. A guard that gave no verdict gives `ask`.

    After a tool nothing is left to block, so there an objection arrives as `context`.
    """
    reason: str = ""
    arguments: dict[str, Any] | None = None
    """The call's whole input, if a hook rewrote it."""
    prompt: str | None = None
    """The prompt, if a hook rewrote it."""
    context: list[str] = []
    """For the model."""
    messages: list[str] = []
    """For the user."""
    instructions: list[str] = []
    """For the summary of a compaction."""
    halt: str | None = None
    """Why the whole request is to end now."""

    def add(self, later: "Outcome") -> None:
        """Take in the next hook's answer. The strictest decision stands, with the reasons given for it."""
        decision = strictest(self.decision, later.decision)
        reasons = [each.reason for each in (self, later) if each.reason and each.decision == decision]
        self.decision, self.reason = decision, "\n".join(reasons)
        self.arguments = self.arguments if later.arguments is None else later.arguments
        self.prompt = self.prompt if later.prompt is None else later.prompt
        self.instructions += later.instructions
        self.context += later.context
        self.messages += later.messages
        self.halt = later.halt
