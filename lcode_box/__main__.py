"""The program's entry, which tunes the interpreter before anything is imported."""

import atexit
import gc
import os
import sys


def main() -> None:
    # Start-up makes many objects and no garbage, and hands the interpreter to and fro with other threads.
    gc.set_threshold(250_000)
    sys.setswitchinterval(0.0005)
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"  # Or it reads the metadata of every installed package.
    atexit.register(gc.freeze)  # Spares the exit a collection.
    try:
        if sys.argv[1:2] in (["run"], ["exec"], ["shell"], ["mcp"]):
            from lcode_box.box import launcher

            launcher.start_ahead()
        from lcode_box import cli

        cli.main()
    except KeyboardInterrupt:  # While the commands are being imported, typer is not there to catch it.
        raise SystemExit(130) from None


if __name__ == "__main__":
    main()
