"""What sets a subagent apart from the agent: its role, and a front end that names it."""

from msgspec import Struct
from msgspec.structs import replace

from lcode_box.agent.events import (
    Answer,
    CallEnded,
    CallStarted,
    Event,
    FrontEnd,
    Notice,
    Progress,
    Question,
    Retry,
    Text,
    Thinking,
)

_READING = ["read_file", "list_dir", "glob", "grep", "bash", "web_fetch", "web_search", "skill"]


class Role(Struct, frozen=True):
    name: str
    description: str
    instructions: str
    read_only: bool
    tools: list[str] | None = None
    """Names, which may hold `*`. `None` is all that suit it."""
    max_steps: int | None = None
    model: str | None = None

    def prompt(self) -> str:
        limit = " You can only read." if self.read_only else ""
        return f"You are a subagent, and only your last answer is passed on.{limit} {self.instructions}"

    def allowed_tools(self) -> list[str]:
        return self.tools if self.tools is not None else _READING if self.read_only else ["*"]


BUILT_IN = (
    Role("explore", "finds things", "Find what is asked for, and report it with paths and line numbers.", True),
    Role("plan", "writes a plan", "Look at the code, and report a plan in steps, naming the files.", True),
    Role("worker", "changes files", "Do the task, check it, and report what you changed.", False),
)


class Named(Struct, frozen=True):
    """The user sees what a subagent does and is asked in its name, but is spared its words."""

    front: FrontEnd
    name: str
    detailed: bool = False

    @property
    def can_ask(self) -> bool:
        return self.front.can_ask

    def show(self, event: Event) -> None:
        match event:
            case CallStarted():
                subject = next(iter(event.arguments.values()), "")
                self.front.show(Progress(f"{self.name}: {event.name} {subject}"))
            case CallEnded(refused=True) | Notice():
                self.front.show(Notice(f"{self.name}: {event.text}"))
            case Text() | Thinking() | Retry() | CallEnded():
                pass
            case _:
                self.front.show(event)

    async def ask(self, question: Question) -> Answer:
        return await self.front.ask(replace(question, reason=f"the {self.name} wants it, and {question.reason}"))

    async def confirm(self, question: str) -> bool:
        return await self.front.confirm(f"{self.name}: {question}")
