"""The program's entry, which tunes the interpreter and sets the engine going before the commands are imported."""

import atexit
import gc
import os
import sys
from itertools import pairwise, takewhile

_NO_HEAD_START = ("-h", "--help", "-c", "--continue", "--resume", "--isolated", "--image", "--plan")
"""With these the last container is of no use. Nothing but speed depends on this reading of the flags."""


def _start_ahead(arguments: list[str]) -> None:
    """Importing typer and pydantic takes as long as the engine needs for a container."""
    from lcode_box.box import launcher

    launcher.start_ahead()
    flags = list(takewhile("--".__ne__, arguments))
    if not any(flag.startswith(_NO_HEAD_START) for flag in flags):
        from lcode_box.box import head_start

        head_start.begin(next((value for flag, value in pairwise(flags) if flag in ("-r", "--repo")), "."))


def main() -> None:
    # Start-up makes many objects and no garbage, and hands the interpreter to and fro with other threads.
    gc.set_threshold(250_000)
    sys.setswitchinterval(0.0005)
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"  # Or it reads the metadata of every installed package.
    atexit.register(gc.freeze)  # Spares the exit a collection.
    try:
        if sys.argv[1:2] in (["run"], ["exec"], ["shell"], ["mcp"]):
            _start_ahead(sys.argv[2:])
        from lcode_box import cli

        cli.main()
    except KeyboardInterrupt:  # While the commands are being imported, typer is not there to catch it.
        raise SystemExit(130) from None


if __name__ == "__main__":
    main()
