"""One attempt at a reply: collects the chunks, and judges the whole once it is done."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from lcode_box.errors import ModelError
from lcode_box.models.chat import Delta, Message, Reply, ToolCall, ToolSchema
from lcode_box.models.decoding import call_arguments
from lcode_box.models.failures import UNREADABLE, Repeating, Unusable, not_ollama
from lcode_box.models.repetition import Watch, without_repetition
from lcode_box.models.thinking import ThinkSplitter, split_unopened

MAX_CHARACTERS = 2_000_000
_FRAMING_TOKENS = 8
"""How many tokens a reply may spend on tags and its end, which never show."""

_CUT = "Your reply was cut off at the length limit, so nothing in it ran. Be briefer, and take smaller steps."
_STUCK = (
    "Your reply kept repeating itself and was stopped, so nothing in it ran. Take the next step, or give your answer. "
    "Make long repetitive data with a command."
)
_EMPTY = "Your reply was empty. Call a tool, or give your answer."


class Draft:
    def __init__(self, url: str, on_delta: Callable[[Delta], None]) -> None:
        self._url = url
        self._on_delta = on_delta
        self._splitter = ThinkSplitter()
        self._pieces: dict[str, list[str]] = {"text": [], "thinking": []}
        self._watches = {"text": Watch(), "thinking": Watch()}
        self._calls: list[ToolCall | None] = []
        self._size = 0

    def add(self, chunk: dict[str, Any]) -> None:
        message = chunk.get("message", {} if "done" in chunk else None)
        if not isinstance(message, dict):
            raise not_ollama(self._url, "a chunk without a message")
        text, thinking = message.get("content") or "", message.get("thinking") or ""
        calls = message.get("tool_calls") or []
        if not (isinstance(text, str) and isinstance(thinking, str) and isinstance(calls, list)):
            raise not_ollama(self._url, "a message of the wrong shape")
        self._size += len(text) + len(thinking) + len(str(calls))
        if self._size > MAX_CHARACTERS:
            raise ModelError(
                f"The model's reply went past {MAX_CHARACTERS:,} characters and was stopped. "
                "Ask for less at once, or pick another model with -m."
            )
        if thinking:
            self._watches["thinking"].add(thinking)
            self._emit([Delta("thinking", thinking)])
        if text:
            self._watches["text"].add(text)
            self._emit(self._splitter.feed(text))
        self._calls += map(_call, calls)

    def reply(self, last: dict[str, Any], tools: Sequence[ToolSchema]) -> Reply:
        self._emit(self._splitter.finish())
        text, thinking = "".join(self._pieces["text"]), "".join(self._pieces["thinking"])
        if not thinking:
            thinking, text = split_unopened(text)
        text, thinking = text.strip(), thinking.strip()
        calls = tuple(filter(None, self._calls))
        output_tokens = count(last, "eval_count")

        fault = None
        if last.get("done_reason") == "length":
            fault = _CUT
        elif len(calls) < len(self._calls):
            fault = UNREADABLE
        elif not calls:
            from lcode_box.models.recovery import recover

            recovered = recover(text, tools)
            text, fault = recovered.text, recovered.fault
            calls = tuple(ToolCall(_new_id(), *named) for named in recovered.calls)
            if not (calls or fault):
                fault = _missing_answer(text, thinking, output_tokens, tools)
        # A failed reply's thinking may be what filled the window, so the next try does without it.
        message = Message("assistant", text) if fault else Message("assistant", text, thinking, calls)
        return Reply(message, count(last, "prompt_eval_count"), output_tokens, fault)

    def rejected(self, error: Unusable) -> Reply:
        """The reply when it was ended before its time."""
        message = Message("assistant", without_repetition("".join(self._pieces["text"])).strip())
        fault = _STUCK if isinstance(error, Repeating) else f"{UNREADABLE} The parser said: {error}"
        return Reply(message, 0, 0, fault)

    def _emit(self, deltas: Iterable[Delta]) -> None:
        for delta in deltas:
            self._pieces[delta.kind].append(delta.text)
            self._on_delta(delta)


def count(last: dict[str, Any], key: str) -> int:
    value = last.get(key)
    return value if isinstance(value, int) and value > 0 else 0


def _new_id() -> str:
    return f"call_{os.urandom(4).hex()}"


def _call(given: Any) -> ToolCall | None:
    match given:
        case {"function": {"name": str(name)} as function}:
            if (arguments := call_arguments(function.get("arguments"))) is not None:
                return ToolCall(str(given.get("id") or _new_id()), name, arguments)
    return None


def _missing_answer(text: str, thinking: str, tokens: int, tools: Sequence[ToolSchema]) -> str | None:
    """Ollama's template parser drops a call that it cannot read, and only the token count tells."""
    unseen = tokens - len((text + thinking).encode(errors="replace"))
    unfinished = text.endswith(":") or not any(map(str.isalnum, text))
    if tools and unfinished and unseen > _FRAMING_TOKENS:
        return f"{UNREADABLE} The tools are: {', '.join(tool.name for tool in tools)}."
    return None if text else _EMPTY
