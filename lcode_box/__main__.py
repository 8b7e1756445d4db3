"""The program's entry, which tunes the interpreter and sets the engine going before the commands are imported."""

import atexit
import gc
import os
import sys
from contextlib import suppress
from itertools import pairwise, takewhile

_NO_HEAD_START = ("-h", "--help", "-c", "--continue", "--resume", "--isolated", "--image", "--plan")


def _start_ahead(command: str, *arguments: str) -> None:
    """Importing typer and pydantic takes as long as the engine needs for a container, so the flags are only skimmed."""
    from lcode_box.box import launcher

    launcher.start_ahead()
    flags = list(takewhile("--".__ne__, arguments))
    folders = [value for flag, value in pairwise(flags) if flag in ("-r", "--repo")]
    is_clear = len(folders) == sum(flag.startswith(("-r", "--repo")) for flag in flags)
    may_be_the_programs = folders and command == "exec" and "--" not in arguments
    # In a conversation the prompt comes first, and the box starts while the user types.
    is_conversation = command == "run" and not any(flag.startswith(("-p", "--prompt")) for flag in flags)
    if is_clear and not (
        may_be_the_programs or is_conversation or any(flag.startswith(_NO_HEAD_START) for flag in flags)
    ):
        from lcode_box.box import head_start

        head_start.begin(folders[-1] if folders else ".")


def _leave_at_once(status: list[object]) -> None:
    """The last of the exit handlers. It spares the interpreter taking each module apart."""
    if status and isinstance(code := status[0] or 0, int):
        with suppress(OSError, ValueError):  # The interpreter reports a lost output.
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(code)


def main() -> None:
    # Start-up makes many objects and no garbage, and hands the interpreter to and fro with other threads.
    gc.set_threshold(250_000)
    sys.setswitchinterval(0.0005)
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"  # Or it reads the metadata of every installed package.
    # A relative folder, such as node_modules/.bin, would let whichever folder we start in supply programs.
    os.environ["PATH"] = os.pathsep.join(filter(os.path.isabs, os.get_exec_path())) or os.defpath
    atexit.register(_leave_at_once, status := list[object]())
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # Closed, so the next file to be opened would stand in for it.
            setattr(sys, name, open(os.open(os.devnull, os.O_RDWR), mode, closefd=False))  # noqa: SIM115
    try:
        if sys.argv[1:2] in (["run"], ["exec"], ["shell"], ["mcp"]):
            _start_ahead(*sys.argv[1:])
        from lcode_box import cli

        cli.main()
    except SystemExit as leaving:
        status.append(leaving.code)
        raise
    except KeyboardInterrupt:  # While the commands are being imported, typer is not there to catch it.
        raise SystemExit(130) from None


if __name__ == "__main__":
    main()
