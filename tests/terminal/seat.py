"""A user at a terminal, who sees the screen as an emulator draws it."""

import time
from contextlib import suppress

import pexpect
import pyte

ENTER, UP, TAB, SHIFT_TAB, ESCAPE, CTRL_C, CTRL_D, CTRL_O = "\r", "\x1b[A", "\t", "\x1b[Z", "\x1b", "\3", "\4", "\17"
CTRL_P, CTRL_U = "\20", "\25"
_ROWS = 40


class Seat:
    def __init__(self, project, *arguments, columns=100):
        self.child = project.terminal(*arguments)
        self.child.setwinsize(_ROWS, columns)
        self.raw = ""
        """Every character that the terminal was sent."""
        self.screen = pyte.Screen(columns, 1000)  # So tall that nothing scrolls away.
        self._stream = pyte.Stream(self.screen)

    @property
    def rows(self):
        rows = (self.screen.buffer[y] for y in range(self.screen.cursor.y + 12))
        return ["".join(row[x].data for x in range(self.screen.columns)).rstrip() for row in rows]

    @property
    def text(self):
        return "\n".join(self.rows)

    @property
    def prompt(self):
        """The row with the cursor."""
        return self.rows[self.screen.cursor.y]

    def style(self, text):
        y, row = next((y, row) for y, row in enumerate(self.rows) if text in row)
        return self.screen.buffer[y][row.index(text)]

    def press(self, *keys):
        self.child.send("".join(keys))

    def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, self.text
            with suppress(pexpect.TIMEOUT):
                self._take(self.child.read_nonblocking(1 << 16, 0.05))
                while self._in_frame():
                    self._take(self.child.read_nonblocking(1 << 16, 1))

    def see(self, text, times=1):
        self.until(lambda: self.text.count(text) >= times)

    def at(self, prompt):
        self.until(lambda: self.prompt == prompt)

    def send(self, line, then, times=1):
        """Waits until the work has ended."""
        self.press(line, ENTER)
        self.see_end(then, times)

    def see_end(self, text, times=1):
        """The last words of some work. What is typed before the prompt is idle would count as queued."""
        self.see(text, times)
        self.until(lambda: self.prompt == ">" and not any("⠀" < char <= "⣿" for char in self.text))

    def leave(self):
        self.press(CTRL_D)
        self._take(self.child.read())
        return self.child.wait()

    def _in_frame(self):
        """A frame may take several reads. It switches wrapping off to draw the prompt, and on again at its end."""
        return max(self.raw.rfind("\x1b[?2004l"), self.raw.rfind("\x1b[?7l")) > self.raw.rfind("\x1b[?7h")

    def _take(self, output):
        self.raw += output
        self._stream.feed(output)
