"""`audit`."""

from enum import StrEnum
from typing import Annotated

import typer

from lcode_box.cli.flags import HERE, Folder, Json, Session


class Kind(StrEnum):
    SESSION = "session"
    DECISION = "decision"
    TOOL = "tool"
    HOOK = "hook"
    NETWORK = "network"
    CHANGE = "change"


def audit(
    session: Session = None,
    as_json: Json = False,
    everything: Annotated[bool, typer.Option("--all", help="Every session of this project.")] = False,
    kinds: Annotated[list[Kind] | None, typer.Option("--kind", help="Only records of this kind.")] = None,
    event: Annotated[str | None, typer.Option(metavar="NAME", help="Only hooks of this event.")] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only what was refused, failed or never ended.")] = False,
    folder: Folder = HERE,
) -> None:
    """Show what ran, where it ran, and each decision."""
    from lcode_box.store.folders import project_folder
    from lcode_box.store.workspace import enter_workspace
    from lcode_box.ui.reports.audit import show_audit

    show_audit(project_folder(enter_workspace(folder)), session, as_json, everything, kinds or (), event, failed)
