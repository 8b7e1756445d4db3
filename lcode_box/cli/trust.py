"""`trust`."""

import sys
from typing import Annotated

import typer

from lcode_box.cli.flags import HERE, Folder, recovered
from lcode_box.ui.text import say, spelled_out, tell, write


def trust(
    yes: Annotated[bool, typer.Option("-y", "--yes", help="Give it without a question.")] = False,
    show: Annotated[bool, typer.Option("--show", help="Only show what it covers, and if it holds.")] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="Take it back.")] = False,
    folder: Folder = HERE,
) -> None:
    """Approve this repository's hooks, allow rules, servers, commands and environment, as they are now."""
    if yes + show + revoke > 1:
        raise typer.BadParameter("give only one of --yes, --show and --revoke.")
    from lcode_box.config import trust as approvals
    from lcode_box.config.load import load

    workspace, _ = recovered(folder)
    if revoke:  # Before the settings are read, which may be faulty.
        return say("Trust revoked." if approvals.revoke(workspace) else "This repository was not trusted.")
    settings = load(workspace)
    for notice in settings.other_notices():
        tell(notice)
    if not settings.offer:
        return say("This repository has nothing that needs trust.")
    say(spelled_out(settings.offer.describe()) + "\n")
    if not settings.untrusted or show:
        return say("Not trusted: these are off." if settings.untrusted else "Trusted.")
    if not yes:
        write("Trust them? [y/N] ", sys.stderr)
        if sys.stdin.buffer.readline(80).strip().lower() not in (b"y", b"yes"):
            tell("Not trusted. Answer y, or pass --yes.")
            raise typer.Exit(1)
    settings.offer.grant()
    return say("Trusted.")
