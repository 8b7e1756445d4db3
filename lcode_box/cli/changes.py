"""`diff`, `undo` and `apply`."""

import os
import sys
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from lcode_box.cli.flags import HERE, Ask, Deny, Folder, Session, Yes, confirmed, recovered
from lcode_box.errors import StoreError
from lcode_box.ui.text import put, say, spelled_out

if TYPE_CHECKING:
    from lcode_box.policy.verdict import Verdict
    from lcode_box.store.history import Move


def diff(
    session: Session = None,
    last: Annotated[bool, typer.Option("--last", help="Only the latest request that changed something.")] = False,
    names: Annotated[bool, typer.Option("--names", help="Only the paths, request by request.")] = False,
    folder: Folder = HERE,
) -> None:
    """Show what a session changed, as a patch. For an isolated one: what is yet to be applied."""
    from lcode_box.store.sessions import pick, stored_sessions
    from lcode_box.ui.reports.changes import show_diff

    workspace, project = recovered(folder)
    show_diff(pick(stored_sessions(project), session), workspace, last, names)


def undo(
    session: Annotated[str | None, typer.Argument(help="Only this session's requests.")] = None,
    redo: Annotated[bool, typer.Option("--redo", help="Undo the latest undo.")] = False,
    background: Annotated[
        bool, typer.Option("--background", help="What changed while only a job ran. That may be your own work.")
    ] = False,
    yes: Yes = False,
    folder: Folder = HERE,
) -> None:
    """Put the files back as they were before the latest request. Again, and it goes one further back."""
    from lcode_box.ui.reports.changes import offer_undo

    with offer_undo(*recovered(folder), session, redo, background) as carry_out:
        if not confirmed("Go ahead?", yes):
            raise typer.Exit(1)
        carry_out()


def apply(
    paths: Annotated[list[str] | None, typer.Argument(help="Only these files or folders.")] = None,
    session: Annotated[
        str | None, typer.Option("-s", "--session", metavar="ID", help="The default is the latest.")
    ] = None,
    yes: Yes = False,
    ask: Ask = None,
    deny: Deny = None,
    folder: Folder = HERE,
) -> None:
    """Merge an isolated session's work into the workspace, through the rules."""
    from lcode_box.config.project import Options, Project
    from lcode_box.store.history import History
    from lcode_box.store.isolation import Merge
    from lcode_box.store.sessions import pick, stored_sessions
    from lcode_box.ui.reports.changes import list_moves, name_what_is_left, show_patch

    project = Project(Options(folder, ask=ask or (), deny=deny or ()))
    isolated, paths = [each for each in stored_sessions(project.folder) if each.isolated], paths or []
    if paths and any(each.id == paths[0] for each in isolated):
        session, *paths = paths
    chosen = pick(isolated, session, "isolated session")
    if chosen.running():
        raise StoreError(f"Session {chosen.id} is still running. Leave it first; --resume goes on with it afterwards.")
    wanted = [os.path.relpath(project.start / path, project.workspace) for path in paths]
    with closing(History(project.folder)) as history:

        def approve(move: "Move", verdict: "Verdict") -> bool:
            if not sys.stdin.isatty():
                return False
            show_patch(history, [move])
            say(spelled_out(verdict.reason))
            return confirmed(f"Apply the change to {spelled_out(move.path)}?", yes=False)

        merge = Merge(project.policy, history, chosen, ["" if path == "." else path for path in wanted], approve)
        say(f"From session {chosen.id}:{'' if merge.replay.writes else ' no file to write.'}")
        list_moves(merge.replay.writes)
        put(merge.notes)
        if not confirmed("Apply?", yes):
            name_what_is_left(merge.replay)
            raise typer.Exit(1)
        put(merge.carry_out())
    say("Applied. `lcode-box undo` reverses it." if merge.replay.writes or merge.shifts else "No file was changed.")
    if merge.replay.left or merge.refused:
        name_what_is_left(merge.replay)
        say(f"The session's versions are in {chosen.tree(project.workspace).location}.")
        raise typer.Exit(1)
