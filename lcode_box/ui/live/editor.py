"""The prompt: a message with its history and completions, or the answer to a question."""

import asyncio
import sys
import termios
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from msgspec import Struct
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_focus
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.layout import BufferControl, Dimension, Window
from prompt_toolkit.search import stop_search
from prompt_toolkit.widgets import SearchToolbar

from lcode_box.ui.live.screen import Screen, fragments
from lcode_box.ui.text import one_line, paint, put

Value = TypeVar("Value")
_MENU_ROWS = 8


class Suggestion(NamedTuple):
    text: str
    """Takes the place of the word before the cursor."""
    label: str
    sends: bool = False
    """Whether Enter also sends the line."""


class Listener(Protocol):
    @property
    def starting(self) -> bool:
        """Whether an interrupt would end the program, since there is no session yet."""

    def submit(self, text: str) -> None: ...

    def suggest(self, before_cursor: str, word: str) -> Sequence[Suggestion]: ...

    def interrupt(self) -> bool:
        """Whether there was work to stop."""

    def leave(self) -> None: ...

    def turn_mode(self) -> None: ...

    def unfold(self) -> None: ...


class Prompt(Struct, Generic[Value]):
    """A question. `read` gives `None` for what is no answer, and Ctrl-C gives `refusal`."""

    subject: Sequence[str]
    options: Sequence[str]
    label: str
    read: Callable[[str], Value | None]
    refusal: Value
    text: str = ""
    stops: bool = True
    """Whether Ctrl-C also stops the work."""


class Editor:
    def __init__(self, screen: Screen, listener: Listener) -> None:
        self.prompt: Prompt[Any] | None = None
        self.hint = ""
        self._screen = screen
        self._listener = listener
        self._answer: asyncio.Future[Any] | None = None
        """Exists only while the question is visible."""
        self._one_question = asyncio.Lock()
        self._held_back = False
        self._suggestions: Sequence[Suggestion] = ()
        self._selected = 0
        self._buffer = buffer = Buffer(on_text_changed=self._edited, on_cursor_position_changed=self._edited)
        self.search = SearchToolbar(backward_search_prompt="history: ")
        self.window = Window(
            BufferControl(buffer, search_buffer_control=self.search.control, preview_search=True),
            height=lambda: Dimension(min=1, max=max(3, screen.height // 2)),
            dont_extend_height=True,
            wrap_lines=True,
            get_line_prefix=lambda line, wraps: "  " if line or wraps else fragments(self._label()),
        )

    def recall(self, earlier: Sequence[str]) -> None:
        self._buffer.history = InMemoryHistory([*earlier, *self._buffer.history.get_strings()])
        self._buffer.reset(self._buffer.document)

    def hand_back(self, messages: Sequence[str]) -> None:
        self._buffer.reset(Document("\n".join(filter(None, [*messages, self._buffer.text]))))

    def menu(self) -> list[str]:
        first = max(0, self._selected - _MENU_ROWS + 1)
        return [
            paint(f"> {each.label}", "cyan") if number == self._selected else paint(f"  {each.label}", "dim")
            for number, each in enumerate(self._suggestions[first : first + _MENU_ROWS], first)
        ]

    async def ask(self, prompt: Prompt[Value]) -> Value:
        """Only keys that are typed once the question is visible can answer it. A half-written message is kept."""
        answer: asyncio.Future[Value] = asyncio.get_running_loop().create_future()

        def arm() -> None:
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
            self._answer = answer

        async with self._one_question:
            await self._end_of_typing()
            stop_search()
            draft, history, self.prompt = self._buffer.document, self._buffer.history, prompt
            self._buffer.history = InMemoryHistory()  # An earlier message is no answer.
            self._buffer.reset(Document(prompt.text))
            self._suggestions = ()
            self._screen.end_line()
            put(prompt.subject)
            self._screen.freeze(arm)
            try:
                return await answer
            finally:
                if answer.cancelled():
                    put([paint("  The question is withdrawn.", "dim")])
                self.prompt = self._answer = None
                self._buffer.history, self.hint = history, ""
                self._buffer.reset(draft)
                self._screen.thaw()

    def keys(self) -> KeyBindings:
        keys, buffer, listener = KeyBindings(), self._buffer, self._listener
        typing = has_focus(buffer)
        choosing = typing & Condition(lambda: bool(self._suggestions))
        asked = Condition(lambda: self.prompt is not None)

        keys.add("<any>", filter=asked & Condition(lambda: self._answer is None))(lambda _: None)
        keys.add("enter", filter=typing)(lambda _: self._enter())
        keys.add("escape", "enter", filter=typing)(lambda _: buffer.insert_text("\n"))
        keys.add("c-c", filter=typing)(lambda _: self._stop(or_clear=True))
        keys.add("escape", filter=typing)(lambda _: self._stop(or_clear=False))
        keys.add("c-d", filter=typing & Condition(lambda: not buffer.text))(lambda _: listener.leave())
        keys.add("s-tab", filter=~asked)(lambda _: listener.turn_mode())
        keys.add("c-o")(lambda _: listener.unfold())
        keys.add("c-z")(lambda event: event.app.suspend_to_background())
        keys.add("tab", filter=Condition(lambda: self._held_back))(lambda _: setattr(self, "_held_back", False))
        keys.add("tab", filter=choosing)(lambda _: self._complete())
        keys.add("up", filter=choosing)(lambda _: self._move(-1))
        keys.add("down", filter=choosing)(lambda _: self._move(1))
        keys.add("escape", filter=choosing)(lambda _: setattr(self, "_suggestions", ()))
        return keys

    async def _end_of_typing(self) -> None:
        """Or the last letter of "ready", and its Enter, could answer a question that opened just before it."""
        app, self._held_back = self._screen.app, True
        try:
            while True:
                while pressed := app.input.read_keys():
                    app.key_processor.feed_multiple(pressed)
                    app.key_processor.process_keys()
                if not (self._buffer.text and self._held_back):
                    return
                self.hint = "A question waits. Send your message, or press Tab."
                self._screen.changed()
                await asyncio.sleep(0.1)
        finally:
            self._held_back, self.hint = False, ""

    def _label(self) -> str:
        if self.prompt:
            return paint(self.prompt.label, "yellow")
        return paint("> ", "magenta" if self._buffer.text.startswith("!") else "cyan")

    def _word(self) -> str:
        return self._buffer.document.get_word_before_cursor(WORD=True)

    def _edited(self, buffer: Buffer) -> None:
        self._selected, word = 0, self._word()
        offered = () if self.prompt else self._listener.suggest(buffer.document.text_before_cursor, word)
        whole = any(each.text == f"{word.removeprefix('@')} " for each in offered)
        self._suggestions = () if whole else offered

    def _move(self, by: int) -> None:
        self._selected = (self._selected + by) % len(self._suggestions)

    def _complete(self) -> Suggestion:
        chosen = self._suggestions[self._selected]
        self._buffer.delete_before_cursor(len(self._word()))
        self._buffer.insert_text(chosen.text)
        return chosen

    def _enter(self) -> None:
        buffer = self._buffer
        if buffer.document.char_before_cursor == "\\" and buffer.cursor_position:
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
        elif self.prompt:
            self._reply(self.prompt.read(buffer.text), buffer.text)
        elif not self._suggestions or self._complete().sends:
            buffer.text = text = buffer.text.strip()
            buffer.reset(append_to_history=True)
            self._suggestions = ()
            if text:
                self._listener.submit(text)

    def _reply(self, value: object, typed: str) -> None:
        if self._answer and not self._answer.done():
            if value is None:
                self.hint = "That is none of the answers. Ctrl-U clears it." if typed.strip() else ""
                return
            self._answer.set_result(value)
            put([paint(f"  You: {one_line(typed, self._screen.width - 7)}", "dim")])
            self._buffer.reset()

    def _stop(self, or_clear: bool) -> None:
        if self.prompt:
            self._reply(self.prompt.refusal, "no")
            stops = self.prompt.stops
        else:
            stops = not self._listener.starting or (or_clear and not self._buffer.text)
        if not (stops and self._listener.interrupt()) and or_clear:
            self._buffer.text = ""
