"""Makes a long conversation fit again. Each rewrite costs the model its cache, so it is rare and goes far.

These are pure functions: first old output is dropped, and only if that is not enough is the rest summarised.
"""

import json
from collections.abc import Sequence

from msgspec.structs import replace

from lcode_box.models.chat import Message

FULL = 0.8
"""The share of the window at which to compact. The rest is for the reply, or for the summary."""
ROOMY = 0.5
"""The share that compacting has to get under."""
SUMMARISE = (
    "The conversation is about to be shortened. Call no tool. Write a brief summary from which you can go on: "
    "what you found out, which files you changed and how, what failed, and what is left to do."
)
SHORTENED = "The conversation so far was shortened. The user's requests, oldest first:"
CHARACTERS_PER_TOKEN = 3  # Code has about this many. Prose has more, so the count errs on the safe side.
_DROPPED = "[Dropped to save room. Call again if you need it.]"
_SHORT = 200
_RECENT_REPLIES = 2


def tokens(messages: Sequence[Message]) -> int:
    def characters(message: Message) -> int:
        return 20 + len(message.content + message.thinking) + sum(len(json.dumps(c.arguments)) for c in message.calls)

    return sum(map(characters, messages)) // CHARACTERS_PER_TOKEN


def without_old_output(messages: Sequence[Message]) -> list[Message]:
    replies = [number for number, message in enumerate(messages) if message.role == "assistant"]
    recent = replies[-_RECENT_REPLIES:][0] if replies else 0
    return [*map(_slim, messages[:recent]), *messages[recent:]]


def summarised(
    messages: Sequence[Message], requests: Sequence[str], standing: Sequence[str], summary: str, window: int
) -> list[Message]:
    """The system prompt, the user's own words, what still stands, the summary, and what the model has yet to answer."""
    room = window * CHARACTERS_PER_TOKEN
    last = max((number for number, message in enumerate(messages) if message.role == "assistant"), default=0)
    unanswered = [_slim(messages[last]), *messages[last + 1 :]] if last else []
    answered = list(requests)
    for message in reversed(unanswered):  # They follow in full, and may yet be withdrawn.
        if message.role == "user" and answered and answered[-1] in message.content:
            answered.pop()
    parts = [SHORTENED, *_fitting(answered, room // 4), *filter(None, standing)]
    parts.append(f"Your summary of the work so far:\n{_clip(summary, room // 8)}")
    share = room // 8 // max(1, len(unanswered))
    clipped = [
        replace(each, content=_clip(each.content, share)) if each.role != "user" else each for each in unanswered
    ]
    return [messages[0], Message("user", "\n\n".join(parts)), *clipped]


def calls_so_far(messages: Sequence[Message]) -> str:
    """Stands in for a summary that the model did not give."""
    calls = [call for message in messages for call in message.calls]
    return "\n".join(f"You called {call.name} {json.dumps(call.arguments)[:100]}" for call in calls[-40:])


def _slim(message: Message) -> Message:
    if (
        message.role == "tool"
        and len(message.content) > _SHORT
        and not (message.answers and message.answers.name == "todo_write")
    ):
        return replace(message, content=_DROPPED)
    calls = tuple(
        replace(call, arguments={k: _clip(v, _SHORT) if isinstance(v, str) else v for k, v in call.arguments.items()})
        for call in message.calls
    )
    return replace(message, thinking="", calls=calls)


def _fitting(requests: Sequence[str], room: int) -> list[str]:
    """All of them. If they are too long, the longest are cut first."""
    width = room
    while sum(min(len(text), width) for text in requests) > room and width > _SHORT:
        width = width * 3 // 4
    kept = [f"- {_clip(text, width)}" for text in requests]
    most = max(2, room // width) if width <= _SHORT else len(kept)
    return kept if len(kept) <= most else [*kept[: most // 2], "[... more requests cut ...]", *kept[-(most // 2) :]]


def _clip(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}\n[... cut ...]\n{text[-(most // 2) :]}"
