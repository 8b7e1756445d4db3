"""Judges the calls that a model left in its text: run them, ask again, or take the text as an answer."""

import re
from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct

from lcode_box.models.chat import ToolSchema
from lcode_box.models.failures import UNREADABLE
from lcode_box.models.spellings import Named, spellings

_EXAMPLE = re.compile(r"\b((for|an) example|example:|for instance|e\.g\.|like (this|so)\b)", re.IGNORECASE)

UNCLEAR = (
    "Your reply mixes prose with what looks like a tool call, so nothing ran. "
    "To run it, send the call alone. Otherwise give your answer without it."
)


class Recovered(Struct, frozen=True):
    text: str
    """What is left of the text without the calls."""
    calls: list[Named] = []
    fault: str | None = None


def recover(text: str, tools: Sequence[ToolSchema]) -> Recovered:
    by_name = {tool.name: tool for tool in tools}
    found = list(spellings(text, by_name)) if tools else []
    tagged = [each for each in found if each.marked and not each.fenced]
    if not (found := tagged or found):
        return Recovered(text)

    lead, tail = text[: found[0].start], text[found[-1].end :]
    between = [text[one.end : other.start] for one, other in pairwise(found)]
    before = bool(lead.strip())
    after = bool(tail.strip()) or (not tagged and any(gap.strip(" ,\t\r\n") for gap in between))
    in_sentence = bool(lead.rpartition("\n")[2].strip())
    announced = _EXAMPLE.search(lead.rstrip().rpartition("\n")[2])

    if (announced and (after or not tagged)) or (before and after and (in_sentence or not tagged)):
        return Recovered(text)
    if not all(each.calls for each in found):
        return Recovered(text, fault=UNREADABLE)
    calls = [call for each in found for call in each.calls]
    if unknown := next((name for name, _ in calls if name not in by_name), None):
        return Recovered(text, fault=f"There is no tool {unknown[:100]}. The tools are: {', '.join(by_name)}.")
    if tagged:
        unclear = bool(announced) or (before and after)
    else:
        unclear = after or (before and (in_sentence or any(each.fenced for each in found)))
    if unclear:
        return Recovered(text, fault=UNCLEAR)
    return Recovered("\n".join(filter(None, map(str.strip, [lead, *between, tail]))), calls)
