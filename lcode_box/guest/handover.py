"""The worker's last act when the controller dies in mid-call: take back what the journal no longer can."""

from __future__ import annotations

import os
import shutil

from lcode_box.guest.frames import HANDOVER, ORIGIN, SWEPT
from lcode_box.guest.watchlist import Watchlist

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def hand_over(token: str, watchlist: dict[str, Any], known: list[str], links: dict[str, str]) -> None:
    """Move planted paths to where the next start finds them and offers them back.

    Commands can write in that folder too, so each name holds the token, which only the worker knows.
    """
    guarded = Watchlist(**watchlist)
    os.chmod(HANDOVER, 0o700)
    complete = True
    for path in guarded.sweep(set(known), links):
        location, moved = os.path.join(guarded.root, path), f"{HANDOVER}/{token}-{os.urandom(8).hex()}"
        try:
            with open(moved + ORIGIN, "xb") as origin:
                origin.write(os.fsencode(path))
            for each, needed in ((os.path.dirname(location), 0o700), (location, 0o400)):
                if not os.path.islink(each) and os.stat(each).st_mode & needed != needed:
                    os.chmod(each, os.stat(each).st_mode | needed)
            shutil.move(location, moved)
        except OSError:
            complete = False
    for path, target in links.items():
        if not os.path.lexists(os.path.join(guarded.root, path)):
            os.symlink(target, os.path.join(guarded.root, path))
    if complete:
        os.mkdir(f"{HANDOVER}/{SWEPT}-{token}")
