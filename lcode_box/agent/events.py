"""What a session tells its front end, and asks of it."""

from typing import Any, ClassVar, Literal, Protocol

from msgspec import Struct, field

Status = Literal["success", "error", "blocked", "max_steps", "loop", "interrupted"]


class Text(Struct, frozen=True):
    type: ClassVar[str] = "text"
    text: str


class Thinking(Struct, frozen=True):
    type: ClassVar[str] = "thinking"
    text: str


class Retry(Struct, frozen=True):
    """The text and thinking of the reply under way are void."""

    type: ClassVar[str] = "retry"
    text: str


class CallStarted(Struct, frozen=True):
    type: ClassVar[str] = "tool_call"
    id: str
    name: str
    arguments: dict[str, Any]


class CallEnded(Struct, frozen=True):
    type: ClassVar[str] = "tool_result"
    id: str
    name: str
    ok: bool
    text: str
    refused: bool
    """Whether a rule, a hook or the user said no, so that it did not run."""
    diff: str = ""
    """Of a file tool's change, for a front end that is `detailed`."""


class Tail(Struct, frozen=True):
    """The last of a running command's output, for a front end that is `detailed`. Each replaces the one before."""

    type: ClassVar[str] = "tail"
    text: str


class HookRan(Struct, frozen=True):
    type: ClassVar[str] = "hook"
    name: str
    command: str
    exit_code: int | None
    decision: str | None
    fault: str | None


class Asking(Struct, frozen=True):
    """A request is on its way to the model, which is silent while it loads and reads."""

    type: ClassVar[str] = "asking"
    tokens: int
    new_tokens: int
    """Those that the model does not have in its cache."""
    window: int


class Replied(Struct, frozen=True):
    type: ClassVar[str] = "replied"
    prompt_tokens: int
    output_tokens: int


class Notice(Struct, frozen=True):
    """Something that the user should know."""

    type: ClassVar[str] = "notice"
    text: str


class Progress(Struct, frozen=True):
    """A line from a long wait, such as an image's build."""

    type: ClassVar[str] = "progress"
    text: str
    done: int = 0
    total: int = 0
    """In bytes, for a download."""


class Notification(Struct, frozen=True):
    """From `notify-send` in the box."""

    type: ClassVar[str] = "notification"
    text: str


Event = (
    Text
    | Thinking
    | Retry
    | CallStarted
    | CallEnded
    | Notice
    | Progress
    | Notification
    | Tail
    | HookRan
    | Asking
    | Replied
)


class Ending(Struct):
    """How one request ended."""

    status: Status = "success"
    text: str = ""
    error: str | None = None
    tool_calls: int = 0
    files_changed: list[str] = []
    usage: dict[str, int] = field(default_factory=lambda: {"prompt_tokens": 0, "output_tokens": 0})


class Question(Struct, frozen=True):
    action: str
    reason: str
    detail: str = ""
    """A diff, or whatever else a yes would agree to."""
    rules: tuple[str, ...] = ()
    """What an answer for the session or the project would allow. If empty, those are not offered."""


class Answer(Struct, frozen=True):
    choice: Literal["once", "session", "project", "no"]
    reason: str = ""


class FrontEnd(Protocol):
    @property
    def detailed(self) -> bool:
        """Whether it also wants `Tail`, `HookRan`, `Asking`, `Replied` and diffs."""

    @property
    def can_ask(self) -> bool: ...

    def show(self, event: Event) -> None: ...

    async def ask(self, question: Question) -> Answer: ...

    async def confirm(self, question: str) -> bool: ...
