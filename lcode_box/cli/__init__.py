"""The command line. Commands are thin, and import what is heavy only when they run."""

import re
import sys
from importlib import import_module
from typing import Any

import typer

from lcode_box.errors import LcodeBoxError
from lcode_box.ui.output import loss, prepare_streams, send
from lcode_box.ui.text import say, tell

# In the order of the help. Each is a function, or a group of commands, in a module of this package.
_COMMANDS = {
    "run": "run.run",
    "exec": "run.execute",
    "shell": "run.shell",
    "trust": "trust.trust",
    "audit": "audit.audit",
    "sessions": "sessions.sessions",
    "diff": "changes.diff",
    "undo": "changes.undo",
    "apply": "changes.apply",
    "prune": "sessions.prune",
    "up": "models.up",
    "down": "models.down",
    "models": "models.models",
    "bench": "bench.bench",
    "doctor": "doctor.doctor",
    "mcp": "run.mcp",
    "rules": "rules.app",
    "hooks": "hooks.app",
    "config": "config.app",
    "kept": "kept.app",
}
_SETTINGS: dict[str, dict[Any, Any]] = {"exec": {"allow_interspersed_args": False}}


def _app(wanted: str) -> typer.Typer:
    """With only the wanted command, if there is one of that name: typer builds all that it is given."""
    app = typer.Typer(
        help="A coding agent for repositories you do not trust, on models you run yourself.",
        callback=_options,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [wanted] if wanted in _COMMANDS else _COMMANDS:
        module, _, attribute = _COMMANDS[name].partition(".")
        command = getattr(import_module(f"{__name__}.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, context_settings=_SETTINGS.get(name))(command)
    return app


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"lcode-box {version('lcode-box')}")
        raise typer.Exit


def _options(
    version: bool = typer.Option(False, "--version", callback=_version, is_eager=True, help="Show the version."),
) -> None:
    pass


def _report_loss(code: int | str) -> None:
    if lost := loss():
        tell(lost)
        sys.exit(code)


def main() -> None:
    prepare_streams()
    try:
        _app("".join(sys.argv[1:2]))()
    except LcodeBoxError as error:
        tell(str(error))
        sys.exit(1)
    except OSError:
        send("")  # Finds out whether it was typer's help that could not be written.
        _report_loss(1)
        raise
    except SystemExit as leaving:
        usage = leaving.__context__
        wants_json = re.search(r"\0--output[\0=](stream-)?json\b", "\0".join(sys.argv))
        interrupted = isinstance(usage and usage.__cause__, KeyboardInterrupt)
        if wants_json and (interrupted or isinstance(usage, typer.TyperException)):
            from lcode_box.agent.events import Ending
            from lcode_box.ui.json_lines import emit_result

            message = usage.format_message() if isinstance(usage, typer.TyperException) else "Interrupted."
            emit_result(Ending("interrupted" if interrupted else "error", error=message))
        _report_loss(leaving.code or 1)
        raise
