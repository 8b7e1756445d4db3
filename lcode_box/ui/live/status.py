"""The two lines that are always current: what is being waited for, and where the session stands."""

import time

from msgspec import Struct, field

from lcode_box.policy.modes import Mode
from lcode_box.ui.text import Style, one_line, paint

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MODE_STYLES: dict[Mode, Style] = {Mode.ASK: "dim", Mode.PLAN: "cyan", Mode.AUTO_EDIT: "green", Mode.YOLO: "red"}


class Status(Struct):
    mode: Mode | None = None
    model: str = ""
    placement: str | None = None
    """GPU, CPU or a share of each; empty while the model loads; `None` if the server does not tell."""
    tokens: int = 0
    window: int = 0
    speed: float = 0
    waiting_for: str = ""
    since: float = field(default_factory=time.monotonic)

    def wait_for(self, what: str) -> None:
        self.waiting_for, self.since = what, time.monotonic()

    def activity(self, width: int) -> str:
        now = time.monotonic()
        minutes, seconds = divmod(int(now - self.since), 60)
        clock = f" ({f'{minutes}m ' if minutes else ''}{seconds}s{', Ctrl-C stops' if width > 70 else ''})"
        spinner = _SPINNER[int(now * 10) % len(_SPINNER)]
        return f"{paint(spinner, 'cyan')} {one_line(self.waiting_for, width - len(clock) - 2)}{paint(clock, 'dim')}"

    def line(self, width: int) -> str:
        if not self.mode:
            return paint("  starting", "dim")
        mode = f"  {self.mode} mode"
        figures = [f"{100 * self.tokens // self.window}% of {thousands(self.window)}"] if self.window else []
        if self.speed:
            figures.append(f"{self.speed:.0f} tok/s")
        name = self.model.removesuffix(":latest")
        model = f"{name} on {self.placement}" if self.placement else name
        room = width - len(" · ".join([mode, "", *figures]))
        rest = "".join(f" · {part}" for part in filter(None, [one_line(model, max(room, 4)), *figures]))
        hint = " (Shift+Tab)" if len(mode + rest) + 12 <= width else ""
        return paint(mode, _MODE_STYLES[self.mode]) + paint(hint + rest, "dim")


def thousands(tokens: int) -> str:
    return f"{tokens // 1024}k" if tokens % 1024 == 0 else f"{tokens:,}"
