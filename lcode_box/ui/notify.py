"""Passes a notification from the box on to the user."""

import os
import subprocess
import time
from contextlib import suppress

from lcode_box.ui.text import one_line, ring, tell

# By its full path: a folder of the repository may be on the user's PATH.
_NOTIFY_SEND = "/usr/bin/notify-send"
_QUIET_SECONDS = 2


class Notifier:
    def __init__(self) -> None:
        self._last = float("-inf")

    def notify(self, text: str) -> None:
        text = one_line(text, 300)
        if time.monotonic() - self._last < _QUIET_SECONDS:
            return tell(f"Notification: {text}")
        self._last = time.monotonic()
        ring(f"Notification: {text}")
        if os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
            import html

            body = html.escape(text).replace("\\", "\\\\")  # It reads both markup and backslash escapes.
            with suppress(OSError, subprocess.SubprocessError):
                subprocess.run([_NOTIFY_SEND, "--", "lcode-box", body], capture_output=True, timeout=1, cwd="/")
