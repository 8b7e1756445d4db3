"""The messages so far, saved one by one, so that a resumed session sends the same prefix as before."""

from pathlib import Path
from typing import Any

from msgspec import ValidationError, convert, to_builtins

from lcode_box.errors import StoreError
from lcode_box.models.chat import Message, ToolSchema
from lcode_box.store.lines import Appender, read_lines

VERSION = 1
_UNANSWERED = "Interrupted. It may have run in part, or not at all. Check before you repeat it."


class Conversation:
    def __init__(self, file: Path) -> None:
        """Reads what the file already holds."""
        self.messages: list[Message] = []
        self.requests: list[str] = []
        """What the user said, in their own words."""
        self.tools: list[ToolSchema] = []
        self.setting: dict[str, Any] = {}
        """The `model`, `context`, `cwd`, `tasks` and whether it is `planning`, as they last were."""
        self.shown: dict[str, str] = {}
        """The version of each file that the model last saw."""
        self._file = Appender(file)
        try:
            for record in read_lines(file, VERSION):
                if "rewritten" in record:
                    self.messages = convert(record["rewritten"], list[Message])
                self.requests += [record["request"]] if "request" in record else []
                if "withdrawn" in record:
                    del self.messages[-1], self.requests[-1]
                if "message" in record:
                    self.messages.append(convert(record["message"], Message))
                self.tools = convert(record["tools"], list[ToolSchema]) if "tools" in record else self.tools
                self.setting |= record.get("setting", {})
                self.shown |= record.get("shown", {})
        except (TypeError, LookupError, ValidationError) as error:
            raise StoreError(f"{file} is damaged ({error}). Start a new session.") from error

    def add(self, message: Message, request: str | None = None) -> None:
        """`request` is the part of the message that the user wrote."""
        said = {} if request is None else {"request": request}
        self.messages.append(message)
        self.requests += said.values()
        self._file.write({"version": VERSION, "message": to_builtins(message), **said})

    def remember(self, words: str) -> None:
        """Words of the user's that no request holds, and that have to outlast a compaction like one."""
        self.requests.append(words)
        self._file.write({"version": VERSION, "request": words})

    def rewrite(self, messages: list[Message]) -> None:
        """The file keeps the earlier ones."""
        self._file.write({"version": VERSION, "rewritten": to_builtins(messages)})
        self.messages = messages

    def withdraw(self) -> None:
        """Take back the last message, if it is a request."""
        last = self.messages[-1]
        if last.role == "user" and self.requests and self.requests[-1] in last.content:
            self._file.write({"version": VERSION, "withdrawn": True})
            del self.messages[-1], self.requests[-1]

    def offer(self, tools: list[ToolSchema]) -> None:
        """The saved wording of the same tools is kept, since another release's would cost the model its cache."""
        if [(tool.name, *tool.parameters["properties"]) for tool in tools] != [
            (tool.name, *tool.parameters["properties"]) for tool in self.tools
        ]:
            self.tools = tools
            self._file.write({"version": VERSION, "tools": to_builtins(tools)})

    def note(self, **setting: Any) -> None:
        if not setting.items() <= self.setting.items():
            self.setting |= setting
            self._file.write({"version": VERSION, "setting": setting})

    def note_shown(self, versions: dict[str, str]) -> None:
        if new := dict(versions.items() - self.shown.items()):
            self.shown |= new
            self._file.write({"version": VERSION, "shown": new})

    def close_open_calls(self) -> None:
        """Give a result to each call that an interrupt or a crash left without one."""
        answered = next(count for count, message in enumerate(reversed(self.messages)) if message.role != "tool")
        for call in self.messages[-1 - answered].calls[answered:]:
            self.add(Message("tool", _UNANSWERED, answers=call))

    def close(self) -> None:
        self._file.close()
