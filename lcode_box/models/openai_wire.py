"""Messages and streamed replies in the shapes of /v1/chat/completions."""

import json
from typing import Any

from msgspec import Struct, field
from pydantic import BaseModel

from lcode_box.models.chat import Message
from lcode_box.models.draft import MAX_CHARACTERS, Draft
from lcode_box.models.repetition import Watch

_UNFINISHED = (None, "abort", "error", "content_filter")


def wire(message: Message) -> dict[str, Any]:
    sent: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.thinking:
        sent["reasoning_content"] = message.thinking
    for call in message.calls:
        # The model reads this text itself, so it gets its letters and not their escapes.
        function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
        sent.setdefault("tool_calls", []).append({"id": call.id, "type": "function", "function": function})
    if message.answers:
        sent["tool_call_id"] = message.answers.id
    return sent


class _Function(BaseModel):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _Fragment(BaseModel):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Delta(BaseModel):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_Fragment] | None = None


class _Choice(BaseModel):
    delta: _Delta | None = None
    finish_reason: str | None = None


class _Chunk(BaseModel):
    choices: list[_Choice] | None = None
    usage: dict[str, Any] | None = None


class _Call(Struct):
    id: str | None
    name: str | None = None
    pieces: list[str] = []
    watch: Watch = field(default_factory=Watch)


class Assembly:
    """Hands a stream to a `Draft` as Ollama would send it: text as it comes, and each call whole."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._calls: list[_Call] = []
        self._open: dict[int | None, _Call] = {}
        self._size = 0
        self._reason: str | None = None
        self._usage: dict[str, Any] = {}

    def add(self, data: dict[str, Any]) -> None:
        chunk = _Chunk.model_validate(data)
        self._usage = chunk.usage or self._usage
        for choice in chunk.choices or ():
            self._reason = choice.finish_reason or self._reason
            if delta := choice.delta:
                thinking = delta.reasoning_content or delta.reasoning
                self._draft.add({"message": {"content": delta.content, "thinking": thinking}})
                for fragment in delta.tool_calls or ():
                    self._join(fragment)

    def last(self) -> dict[str, Any] | None:
        """The closing chunk for `Draft.reply`, or None if the server never finished the reply."""
        if self._reason in _UNFINISHED:
            return None
        self._hand_over()
        usage = self._usage
        counts = {"prompt_eval_count": usage.get("prompt_tokens"), "eval_count": usage.get("completion_tokens")}
        return {"done_reason": self._reason, **counts}

    def _join(self, fragment: _Fragment) -> None:
        call, function = self._open.get(fragment.index), fragment.function or _Function()
        # Some servers give every call the same index, or none.
        if call is None or (function.name and call.name and fragment.id and fragment.id != call.id):
            call = self._open[fragment.index] = _Call(fragment.id)
            self._calls.append(call)
        given = function.arguments or ""
        call.name = call.name or function.name
        call.pieces.append(given if isinstance(given, str) else json.dumps(given))
        self._size += len(call.pieces[-1]) + 1
        if self._size > MAX_CHARACTERS:
            self._hand_over()  # The draft stops a reply of that size.
        call.watch.add(call.pieces[-1])

    def _hand_over(self) -> None:
        calls = [{"id": c.id, "function": {"name": c.name, "arguments": "".join(c.pieces)}} for c in self._calls]
        self._draft.add({"message": {"tool_calls": calls}})
