"""What a small model is told, once per request, when it answers in place of acting."""

import re
from collections.abc import Callable, Collection, Sequence

from lcode_box.agent.compaction import SHORTENED
from lcode_box.models.chat import Message

_WRITTEN_CALL = re.compile(r'"name"\s{0,9}:\s{0,9}"(\w{1,40})"\s{0,9},\s{0,40}"arguments"')
_FILE_NAME = re.compile(r"[\w/-]{1,200}(?:\.\w{1,20})+")
_HELPLESS = re.compile(
    r"\bI(( can(no|.)t|(.m| am) (unable|not able) to) (\w+ly )?(access|view|read|know|determine|see (your|the))"
    r"| do( not|n.t) (know|have (the )?(access|ability)))\b"
)
_LOOK = "You can see the project with your tools. If this is about it, call grep now with one key word."
_CALL_IT = "A call written inside your answer does not run. Make the next call now, alone; or answer without it."
_SHORT_REQUEST = 1000
"""A longer one may well hold all that the answer needs, as a diff does."""


def nudge_for(
    request: str, answer: str, messages: Sequence[Message], tools: Collection[str], is_readable: Callable[[str], bool]
) -> str | None:
    if any(name in tools for name in _WRITTEN_CALL.findall(answer)):
        return _CALL_IT
    has_acted = any(message.calls or message.content.startswith(SHORTENED) for message in messages)
    if has_acted or len(request) > _SHORT_REQUEST:
        return None
    if "read_file" in tools:
        for name in filter(is_readable, _FILE_NAME.findall(request)):
            return f"You have not seen {name}, and nothing has been done yet. Call read_file on it now."
    if "grep" in tools and _HELPLESS.search(answer, 0, 200):
        return _LOOK
    return None
