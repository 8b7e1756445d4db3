"""`sessions` and `prune`."""

from typing import Annotated

import typer

from lcode_box.cli.flags import HERE, Folder, Json, Yes, confirmed, recovered
from lcode_box.ui.text import say, table


def sessions(as_json: Json = False, folder: Folder = HERE) -> None:
    """List this project's sessions, with their state and changes."""
    from lcode_box.ui.json_lines import emit
    from lcode_box.ui.reports.sessions import overviews, show_sessions

    listed = overviews(*recovered(folder))
    if not as_json:
        return show_sessions(listed)
    for each in listed:
        emit(each.fields())


def prune(
    older_than: Annotated[float, typer.Option(min=0, metavar="DAYS", help="Only sessions unused for this long.")] = 0,
    unapplied: Annotated[bool, typer.Option("--unapplied", help="Also isolated work that was never applied.")] = False,
    everything: Annotated[
        bool, typer.Option("--everything", help="Also their audits, kept files, and what the box installed.")
    ] = False,
    yes: Yes = False,
    folder: Folder = HERE,
) -> None:
    """Free disk space: remove ended sessions, with their transcripts and their undo."""
    from lcode_box.bench.ground import clear_abandoned_grounds
    from lcode_box.store.overview import Pruning
    from lcode_box.ui.reports.sessions import overviews

    clear_abandoned_grounds()
    workspace, project = recovered(folder)
    pruning = Pruning(project, overviews(workspace, project), older_than, unapplied, everything)
    for each in pruning.spared:
        say(f"Keeping {each.session.id}: {each.changes()}. `lcode-box apply` takes it; --unapplied drops it.")
    if not pruning.paths:
        return say("Nothing to remove.")
    table([[f"{size / 1e6:.1f} MB", what] for what, size in pruning.describe()])
    if not confirmed("Remove these?", yes):
        raise typer.Exit(1)
    say(f"Freed {pruning.carry_out() / 1e6:.1f} MB.")
