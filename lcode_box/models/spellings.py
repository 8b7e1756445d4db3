"""Finds what is spelt like a tool call in a model's text. `recovery` judges whether it is meant as one."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from lcode_box.models.chat import ToolSchema
from lcode_box.models.decoding import DECODER, call_arguments, decode_with_slips, decoded

MAX_ATTEMPTS = 64
"""One attempt to parse may read the whole text, so this keeps the time linear."""
_MOST_MENDED = 50_000

_TAG = "(?:tool_calls?|tools?|function_call)"
_LANDMARK = re.compile(
    rf"""(?P<fence>^[ \t]*(?:```|~~~)[\w+-]*)
    | `[^`\n]+`
    | (?P<tag><{_TAG}>|\[TOOL_CALLS\])
    | <function=(?P<function>[^<>\n]{{1,100}})>
    | (?P<json>(?:\[\s*)?\{{\s*["'])""",
    re.MULTILINE | re.VERBOSE,
)
_CLOSER = re.compile(rf"</(?:{_TAG}|function)>")
_CLOSERS = re.compile(rf"(?:\s*{_CLOSER.pattern})*")
_FENCE = re.compile("```|~~~")
_FENCE_END = re.compile(rf"\s*(?:{_FENCE.pattern})")
_BODY = re.compile(rf"""\s*(?:<function=|<{_TAG}>|(?:```\w*\s*)?(?:\[\s*)?\{{\s*["'])""")
_MORE_JSON = re.compile(r"""\s*(?:[}\]]|,\s*")""")
_PARAMETER = re.compile(
    rf"\s*<parameter=([^<>\n]{{1,100}})>\n?(.*?)\n?</parameter>(?=\s*(?:<parameter=|{_CLOSER.pattern}|\Z))",
    re.DOTALL,
)
_CALL_OPENING = re.compile(r"""[\[{\s]*["']name["']\s*:\s*["']([\w.-]+)["']\s*,\s*["']arguments["']""")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")

Named = tuple[str, dict[str, Any]]
Parsed = tuple[list[Named], int] | None
"""The calls, if that is what it holds, and where it ends. None if it is broken."""


class Spelling(Struct, frozen=True):
    start: int
    end: int
    """The span includes the tags and the fence around it."""
    calls: list[Named]
    """Empty if it cannot be read."""
    marked: bool
    """A tag says that this is a call."""
    fenced: bool


def spellings(text: str, tools: Mapping[str, ToolSchema]) -> Iterator[Spelling]:
    position, attempts = 0, 0
    fenced = marked = False
    opened: int | None = None  # Where the tags and fence that lead up to `position` begin.
    while attempts < MAX_ATTEMPTS and (found := _LANDMARK.search(text, position)):
        if opened is None or text[position : found.start()].strip():
            opened, marked = found.start(), False
        start, position, kind = opened, found.end(), found.lastgroup
        if kind == "fence":
            fenced = not fenced
            opened = opened if fenced else None
            continue
        if kind == "tag" and _BODY.match(text, position):
            marked = True
            continue
        opened = None
        # Other tags, such as <tools>, are also common in plain XML.
        if kind is None or (kind == "tag" and found[0] != "<tool_call>"):
            continue

        attempts += 1
        parsed = _parse(found, tools)
        if not parsed:
            parsed, marked = _broken(found, tools, marked, fenced), True
        if not parsed:
            continue
        calls, end = parsed
        position = _past_closers(text, end)
        marked = marked or position > end or kind != "json"
        if marked or (calls and all(name in tools for name, _ in calls)):
            fence_end = _FENCE_END.match(text, position) if fenced else None
            position = _past_closers(text, fence_end.end()) if fence_end else position
            yield Spelling(start, position, calls, marked, fenced)
            fenced = fenced and not fence_end


def _past_closers(text: str, position: int) -> int:
    closers = _CLOSERS.match(text, position)
    return closers.end() if closers else position


def _parse(found: re.Match[str], tools: Mapping[str, ToolSchema]) -> Parsed:
    if found["function"]:
        return _xml_call(found.string, found.end(), found["function"].strip("\"' "), tools)
    if found["json"] and (read := _json_at(found.string, found.start())):
        items = read[0] if isinstance(read[0], list) else [read[0]]
        calls = [call for item in items if (call := _json_call(item, tools))]
        return calls if len(calls) == len(items) else [], read[1]
    return None


def _broken(found: re.Match[str], tools: Mapping[str, ToolSchema], marked: bool, fenced: bool) -> Parsed:
    """The extent of something that does not parse, or None if nothing says that it was to be a call."""
    text = found.string
    closer = _CLOSER.search(text, found.end()) or (_FENCE.search(text, found.end()) if fenced else None)
    if found["json"]:
        opening = _CALL_OPENING.match(text, found.start())
        meant = bool(opening and opening[1] in tools)
    else:
        # A tag in the middle of a line, with no end in sight, is only being talked about.
        meant = bool(closer) or text[found.start() - 1 : found.start()] in ("", "\n")
    return ([], closer.start() if closer else len(text)) if marked or meant else None


def _json_at(text: str, start: int) -> tuple[Any, int] | None:
    try:
        try:
            value, end = DECODER.raw_decode(text, start)
        except ValueError:
            value, size = decode_with_slips(text[start : start + _MOST_MENDED])
            end = start + size
    except (ValueError, RecursionError):
        return None
    # A brace too many closes the object early, and what came after it would be lost.
    return None if _MORE_JSON.match(text, end) else (value, end)


def _json_call(value: Any, tools: Mapping[str, ToolSchema]) -> Named | None:
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    if not isinstance(value, dict) or not isinstance(value.get("name"), str):
        return None
    name, key = value["name"], next((key for key in _ARGUMENT_KEYS if key in value), None)
    # Any further key, such as a description, makes it something other than a call.
    if key and value.keys() <= {"name", "id", "type", key} and (arguments := call_arguments(value[key])) is not None:
        return name, arguments
    flat = {key: each for key, each in value.items() if key != "name"}
    fits = flat and name in tools and flat.keys() <= tools[name].parameters.get("properties", {}).keys()
    return (name, flat) if fits else None


def _xml_call(text: str, position: int, name: str, tools: Mapping[str, ToolSchema]) -> Parsed:
    if (read := _json_at(text, position)) and isinstance(read[0], dict):
        return [(name, read[0])], read[1]
    properties = tools[name].parameters.get("properties", {}) if name in tools else {}
    arguments: dict[str, Any] = {}
    while parameter := _PARAMETER.match(text, position):
        key, value = parameter[1].strip("\"' "), parameter[2]
        if key in arguments or "\n<parameter=" in value:
            return None
        arguments[key], position = _typed(value, properties.get(key, {})), parameter.end()
    rest = text[position:].lstrip()
    return ([(name, arguments)], position) if _CLOSER.match(rest) or (arguments and not rest) else None


def _typed(value: str, schema: dict[str, Any]) -> Any:
    """This form has no quotes, so only the schema tells the number 1 from the text "1"."""
    declared = [option.get("type", "string") for option in schema.get("anyOf", [schema])]
    if any(each == "string" or (isinstance(each, list) and "string" in each) for each in declared):
        return value
    return {"True": True, "False": False, "None": None}.get(value.strip(), decoded(value))
