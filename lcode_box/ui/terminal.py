"""The plain front end: the model's words on stdout, and what goes on around them on stderr."""

import codecs
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from lcode_box.agent.events import (
    CallEnded,
    CallStarted,
    Ending,
    Event,
    Notice,
    Notification,
    Progress,
    Retry,
    Text,
    Thinking,
)
from lcode_box.ui.keyboard import Keyboard
from lcode_box.ui.notify import Notifier
from lcode_box.ui.output import send_bytes
from lcode_box.ui.progress import ProgressLine
from lcode_box.ui.questions import Asker, Menu
from lcode_box.ui.text import one_line, say, some, tell, write

if TYPE_CHECKING:
    from lcode_box.tools.tool import Result

_WIDTH = 160
_SUBJECTS = ("command", "pattern", "path", "url", "query", "task", "name", "id")


class Terminal(Asker):
    detailed = False

    def __init__(self, may_ask: bool, streaming: bool = True) -> None:
        """Without `streaming`, stdout gets the final answer and nothing else."""
        self._may_ask = may_ask and sys.stdin.isatty() and sys.stderr.isatty()
        self._streaming = streaming
        self._in_line = False
        self._thinking = False
        self._notifier = Notifier()
        self._progress = ProgressLine()
        self.keyboard = Keyboard(self._may_ask)
        self._decoders = [codecs.getincrementaldecoder("utf-8")("replace") for _ in range(2)]

    @property
    def can_ask(self) -> bool:
        """Not while the user writes a message, whose keys must never answer a question."""
        return self._may_ask and not self.keyboard.writing

    def show(self, event: Event) -> None:
        was_thinking, self._thinking = self._thinking, isinstance(event, Thinking)
        if not isinstance(event, Progress):
            self._progress.clear()
        match event:
            case Text():
                if self._streaming and event.text:
                    write(event.text)
                    self._in_line = not event.text.endswith("\n")
            case Thinking():
                if not was_thinking:
                    self.tell("(thinking)")
            case Retry():
                self.tell(f"{event.text} Trying again.")
            case CallStarted():
                self.tell(one_line(f"* {event.name} {subject_of(event)}", _WIDTH))
            case CallEnded():
                lines = event.text.split("\n")
                if event.name == "todo_write":
                    self.tell("\n".join(f"  {line}" for line in lines))
                elif event.ok:
                    self.tell(f"  {one_line(lines[0], _WIDTH) if len(lines) == 1 else f'{len(lines)} lines'}")
                else:
                    self.tell("\n".join(f"  {line[:1000]}" for line in lines[-8:]))
            case Progress() if not self.keyboard.choosing:
                self._progress.show(event)
            case Notification():
                self._notifier.notify(event.text)
            case Notice():
                self.tell(event.text)

    def tell(self, text: str) -> None:
        self._end_line()
        tell(text)

    def finish(self, ending: Ending) -> None:
        self._end_line()
        if not self._streaming and ending.text and ending.status != "error":
            say(ending.text)
        if ending.files_changed:
            tell(summary_of(ending))
        if ending.error:
            tell(ending.error)

    def pass_on(self, number: int, data: bytes) -> None:
        """A typed command's output: byte for byte into a pipe or a file, cleaned for a terminal."""
        self._progress.clear()
        stream = (sys.stdout, sys.stderr)[number]
        if stream.isatty():
            write(self._decoders[number].decode(data), stream)
        else:
            send_bytes([data], stream)

    async def choose(self, menu: Menu) -> tuple[str, str]:
        self._end_line()
        return await self.keyboard.choose(menu)

    def _end_line(self) -> None:
        self._progress.clear()
        if self._in_line:
            say()
        self._in_line = False


def subject_of(call: CallStarted) -> str:
    return str(next((call.arguments[key] for key in _SUBJECTS if key in call.arguments), ""))


def summary_of(ending: Ending) -> str:
    return f"Changed: {some(ending.files_changed, 10)}"


def remarks_of(result: "Result") -> Sequence[str]:
    """What there is to say about a typed command, beside its output."""
    return [result.text] if result.exit_code is None else result.remarks
