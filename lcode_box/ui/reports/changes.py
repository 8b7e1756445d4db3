"""What a session changed, and its undo."""

import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from lcode_box.errors import StoreError
from lcode_box.store.git.repositories import Repositories
from lcode_box.store.history import History, Move
from lcode_box.store.patch import of_files, patch, verb
from lcode_box.store.restore import Replay
from lcode_box.store.sessions import Stored
from lcode_box.store.undo import Undoing
from lcode_box.ui.diffs import patch_line
from lcode_box.ui.output import send_bytes
from lcode_box.ui.text import in_colour, one_line, put, say, spelled_out, tell

_MOST_LISTED = 40


def show_diff(session: Stored, workspace: Path, last: bool = False, names: bool = False) -> None:
    with closing(History(session.project)) as history:
        steps = [step for step in history.steps(session.id) if not step.undone and history.moves([step])]
        steps = [step for step in steps if names or not step.background][-1 if last else 0 :]
        if names:
            for step in steps:
                say(f"{step.time}  {one_line(step.label, 70)}")
                list_moves(history.moves([step]), most=None)
            return
        moves = history.unapplied(session.id) if session.isolated and not last else history.moves(steps)
        if sys.stdout.isatty() or in_colour():
            show_patch(history, moves)
        else:  # A pipe gets the exact bytes.
            with suppress(OSError):
                send_bytes(patch(history, moves), sys.stdout)
        jobs = history.moves(step for step in history.steps(session.id) if step.background and not step.undone)
    notes = Repositories.of(session, workspace).describe() if session.isolated and not session.running() else []
    if of_files(jobs) and not session.isolated:
        notes.append("Other files changed while only a job ran. `lcode-box diff --names` lists them.")
    for note in notes or ([] if moves else [f"Session {session.id} has no changes to show."]):
        tell(note)


def show_patch(history: History, moves: list[Move]) -> None:
    text = b"".join(patch(history, moves)).decode(errors="replace")
    put(map(patch_line, text.split("\n")[:-1]))


@contextmanager
def offer_undo(
    workspace: Path, project: Path, session: str | None, redo: bool, background: bool = False, again: str = ""
) -> Iterator[Callable[[], list[str]]]:
    """Show what would be put back. The function that is yielded does it, and returns the paths."""

    def carry_out() -> list[str]:
        notes = undoing.carry_out()
        name_what_is_left(undoing.replay)
        put(notes)
        if undoing.futile:
            raise StoreError("No file was put back.")
        say("Done." if redo else f"Done. {again or '`lcode-box undo --redo`'} reverses it.")
        return [move.path for move in of_files(undoing.replay.writes)]

    with closing(History(project)) as history:
        undoing = Undoing(history, workspace, project, session, redo, background)
        say(f'{"Redo" if redo else "Undo"} "{one_line(undoing.step.label, 70)}" of session {undoing.step.session}:')
        list_moves(undoing.replay.writes)
        put(undoing.notes)
        yield carry_out


def list_moves(moves: list[Move], most: int | None = _MOST_LISTED) -> None:
    files = of_files(moves)
    put(f"  {verb(move):9}{spelled_out(move.path)}" for move in files[:most])
    if most and len(files) > most:
        say(f"  and {len(files) - most:,} more")


def name_what_is_left(replay: Replay) -> None:
    for path, reason in sorted(replay.left.items()):
        say(spelled_out(f"Kept {path} as it is: {reason}."))
