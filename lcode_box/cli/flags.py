"""Flags and first steps that several commands share."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from lcode_box.policy.modes import Mode
from lcode_box.ui.text import tell


def _tokens(text: str) -> int:
    from lcode_box.config.schema import token_count

    if not isinstance(size := token_count(text), int):
        raise typer.BadParameter("give a number of tokens, such as 32768 or 32k.")
    return size


HERE = Path()
Model = Annotated[str | None, typer.Option("-m", "--model", metavar="NAME", help="The model.")]
Context = Annotated[int | None, typer.Option(parser=_tokens, metavar="TOKENS", help="The context window.")]
BaseUrl = Annotated[str | None, typer.Option(metavar="URL", help="Use this OpenAI-style server.")]
Pull = Annotated[bool, typer.Option("--pull", help="Download a missing model without asking.")]
MaxSteps = Annotated[int | None, typer.Option(min=1, metavar="N", help="Model replies per request.")]
Folder = Annotated[Path, typer.Option("-r", "--repo", metavar="DIR", help="The folder to start in.")]
Plan = Annotated[bool, typer.Option("--plan", help="Only read: the workspace is mounted read-only.")]
AutoEdit = Annotated[bool, typer.Option("--auto-edit", help="Edit files without asking.")]
Yolo = Annotated[bool, typer.Option("--yolo", help="Ask only for ask rules, protected paths and the network.")]
Allow = Annotated[list[str] | None, typer.Option("--allow", metavar="RULE", help="Allow, as in 'bash:pytest *'.")]
Ask = Annotated[list[str] | None, typer.Option("--ask", metavar="RULE", help="Ask first, in every mode.")]
Deny = Annotated[list[str] | None, typer.Option("--deny", metavar="RULE", help="Refuse, in every mode.")]
Trust = Annotated[bool, typer.Option("--trust", help="Use the repository's hooks and allow rules for this run.")]
Image = Annotated[str | None, typer.Option("--image", metavar="NAME", help="The box's image.")]
Isolated = Annotated[bool, typer.Option("--isolated", help="Work on a private copy; `apply` merges it.")]
Build = Annotated[bool, typer.Option("--build", help="Build a trusted devcontainer.json's Dockerfile, without asking.")]
Publish = Annotated[
    list[str] | None, typer.Option(metavar="[HOST:]PORT", help="Show a port of the box on this machine's loopback.")
]
Session = Annotated[str | None, typer.Argument(help="An id, or its start or end. The default is the latest.")]
Yes = Annotated[bool, typer.Option("-y", "--yes", help="Do not ask first.")]
Json = Annotated[bool, typer.Option("--json", help="One JSON object per line.")]


def mode_of(plan: bool, auto_edit: bool, yolo: bool) -> Mode | None:
    chosen = [mode for mode, given in ((Mode.PLAN, plan), (Mode.AUTO_EDIT, auto_edit), (Mode.YOLO, yolo)) if given]
    if len(chosen) > 1:
        raise typer.BadParameter(f"--{chosen[0]} and --{chosen[1]} are different modes. Give one.")
    return chosen[0] if chosen else None


def ports_of(published: list[str] | None) -> list[tuple[int, int]]:
    for text in published or ():
        if not re.fullmatch(r"([0-9]{1,5}:)?[0-9]{1,5}", text) or not all(0 < int(n) < 65536 for n in text.split(":")):
            raise typer.BadParameter(f"--publish takes a port, as in 3000 or 8080:3000, and not {text!r}.")
    return [(int(text.split(":")[0]), int(text.split(":")[-1])) for text in published or ()]


def confirmed(question: str, yes: bool) -> bool:
    if not yes and not sys.stdin.isatty():
        tell("Nothing was changed, as nobody can be asked. Pass --yes to go ahead.")
    return yes or (sys.stdin.isatty() and typer.confirm(question))


def recovered(folder: Path) -> tuple[Path, Path]:
    """The workspace and its state folder, with any killed session cleaned up."""
    from lcode_box.box.recovery import recover
    from lcode_box.store.folders import project_folder
    from lcode_box.store.workspace import enter_workspace

    workspace = enter_workspace(folder)
    project = project_folder(workspace)
    for notice in recover(workspace, project):
        tell(notice)
    return workspace, project
