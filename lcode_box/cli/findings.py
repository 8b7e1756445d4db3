"""What `doctor` has to say about one check."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from msgspec import Struct

from lcode_box.errors import LcodeBoxError

Status = Literal["ok", "warn", "fail", "skip"]


class Finding(Struct, frozen=True):
    check: str
    status: Status
    """With `warn`, a session still works. With `skip`, an earlier check is in the way."""
    message: str


class Findings:
    def __init__(self, show: Callable[[Finding], None]) -> None:
        self._show = show

    def add(self, check: str, status: Status, message: str) -> None:
        self._show(Finding(check, status, message))

    def judge(self, check: str, problems: Sequence[str | None], fine: str, status: Status = "warn") -> None:
        """One finding for all the problems, or else `fine`."""
        text = "\n".join(filter(None, problems))
        self.add(check, status if text else "ok", text or fine)

    def skip(self, why: str, *checks: str) -> None:
        for check in checks:
            self.add(check, "skip", why)

    @contextmanager
    def trying(self, check: str) -> Iterator[None]:
        """An error fails this check alone. Its message is the one that a session would give, with the mend."""
        try:
            yield
        except LcodeBoxError as error:
            self.add(check, "fail", str(error))
        except OSError as error:  # The Docker SDK's errors are among these.
            self.add(check, "fail", f"{error}. Mend that and try again.")
