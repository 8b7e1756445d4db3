"""Makes the command do something at an exact moment."""

import sys
from contextlib import contextmanager

KILL = "os.kill(os.getpid(), 9)"


@contextmanager
def before(project, function, act, when="True"):
    """The command does `act` when it first calls the function with `arguments` for which `when` holds."""
    module, _, name = function.partition(":")
    program = f"""
import os, resource, signal, {module}
signal.signal(signal.SIGINT, signal.default_int_handler)  # Even where the tests' own shell ignores it.
real, due = {module}.{name}, [1]
def first(*arguments, **options):
    if due and ({when}):
        due.clear()
        {act}
    return real(*arguments, **options)
{module}.{name} = first
from lcode_box.__main__ import main
main()
"""
    usual, project.command = project.command, [sys.executable, "-c", program]
    yield
    project.command = usual
