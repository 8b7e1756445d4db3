"""The front end for programs: JSON on stdout, which always ends with a result."""

import json
from typing import Any

from msgspec.structs import asdict

from lcode_box.agent.events import Answer, CallEnded, Ending, Event, Notice, Notification, Progress, Question
from lcode_box.ui.notify import Notifier
from lcode_box.ui.progress import ProgressLine
from lcode_box.ui.text import say, tell

SCHEMA = 1


def emit(content: dict[str, Any]) -> None:
    say(json.dumps(content))


def emit_result(ending: Ending, session: str | None = None, model: str | None = None, seconds: float = 0) -> None:
    about = {"session_id": session, "model": model, "seconds": round(seconds, 3)}
    emit({"type": "result", "schema": SCHEMA, **asdict(ending), **about})


class JsonLines:
    can_ask = False
    detailed = False

    def __init__(self, streaming: bool) -> None:
        self._streaming = streaming
        self._notifier = Notifier()
        self._progress = ProgressLine()

    def show(self, event: Event) -> None:
        if self._streaming:
            fields = asdict(event)
            fields.pop("diff", None)  # Only a `detailed` front end gets one.
            emit({"type": event.type, **fields})
        if isinstance(event, Notification):
            self._notifier.notify(event.text)
        elif isinstance(event, Progress):
            self._progress.show(event)
        elif isinstance(event, Notice) or (isinstance(event, CallEnded) and event.refused):
            self._progress.clear()
            tell(event.text)

    async def ask(self, question: Question) -> Answer:
        return Answer("no")

    async def confirm(self, question: str) -> bool:
        return False
