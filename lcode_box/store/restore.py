"""Replays moves on a folder that may have changed since: the one mechanism of undo, redo and apply.

A path is written only if the history holds what is there now, so whatever this does can be reversed.
"""

from stat import S_IFMT, S_ISDIR, S_ISREG

from msgspec import Struct

from lcode_box.errors import StoreError
from lcode_box.guest.index import Entry, look_at
from lcode_box.store.exchange import Changed
from lcode_box.store.history import CHUNK, History, Move, State, digests_of
from lcode_box.store.merge import merge
from lcode_box.store.snapshot import Reader
from lcode_box.store.writer import Writer

_MOST_CHUNKS_TO_MERGE = 8
CHANGED = "it was changed afterwards"
CONFLICT = "both you and the session changed it"
IN_USE = "the folder holds other files"


class Replay(Struct):
    writes: list[Move] = []
    left: dict[str, str] = {}
    """Paths that stay as they are, each with the reason."""
    seen: dict[str, Entry | None] = {}


def plan(history: History, location: str, moves: list[Move], merging: bool = False) -> Replay:
    replay, reader = Replay(), Reader(location, digests_of)
    for path, old, new in moves:
        replay.seen[path] = look_at(f"{location}/{path}")
        try:
            now = reader.state(path, force=bool(old and not old.mode & 0o400))
        except PermissionError:
            replay.left[path] = "it cannot be read"
            continue
        if now == new or (now and new and now != old and S_ISDIR(now.mode) and S_ISDIR(new.mode)):
            continue
        if now == old or (now is None and _kind(old) != _kind(new)):  # The latter: a replay that was cut short.
            replay.writes.append(Move(path, now, new))
        elif merging and old and now and new and (merged := _merged(history, location, Move(path, old, new), now)):
            replay.writes += [merged] * (merged.old != merged.new)
        else:
            replay.left[path] = CONFLICT if merging else CHANGED
    reader.close()
    return replay


def carry_out(history: History, writer: Writer, replay: Replay) -> None:
    """Paths that changed since the plan, or cannot be written, move from `writes` to `left`."""
    for path, _, _ in replay.writes:
        if look_at(f"{writer.root}/{path}") != replay.seen[path]:
            replay.left[path] = CHANGED
    removals = [Move(path, old, None) for path, old, new in reversed(replay.writes) if old and _kind(old) != _kind(new)]
    for path, old, new in [*removals, *(move for move in replay.writes if move.new)]:
        try:
            if path in replay.left:
                continue
            if new and not S_ISDIR(new.mode):
                seen = replay.seen[path] if _kind(old) == _kind(new) else None
                writer.replace(path, seen, new.mode, history.chunks(new))
            elif new:
                writer.put(path, new.mode, history.chunks(new))
            elif old and S_ISDIR(old.mode):
                writer.remove(path)
            else:
                writer.unlink(path, replay.seen[path])
        except Changed as more:
            replay.left[path] = f"{CHANGED}{more}"
        except StoreError as error:
            in_use = old and S_ISDIR(old.mode) and not new
            replay.left[path] = IN_USE if in_use else str(error)
    replay.writes = [move for move in replay.writes if move.path not in replay.left]


def _kind(state: State | None) -> int:
    return S_IFMT(state.mode) if state else 0


def _merged(history: History, location: str, move: Move, now: State) -> Move | None:
    path, old, new = move
    assert old
    assert new
    sides = old, now, new
    if not all(S_ISREG(side.mode) and side.chunk_count <= _MOST_CHUNKS_TO_MERGE for side in sides):
        return None
    reader = Reader(location, history.keep)
    with history.transaction():
        unchanged = reader.state(path) == now
        reader.close()
    if not unchanged:
        return None
    if old.digests in (now.digests, new.digests) or now.digests == new.digests:
        digests = now.digests if old.digests == new.digests else new.digests
    elif (text := merge(*(b"".join(history.chunks(side)) for side in sides))) is not None:
        with history.transaction():  # Only now, since every other session waits for it.
            digests = history.keep(text[at : at + CHUNK] for at in range(0, len(text), CHUNK))
    else:
        return None
    return Move(path, now, State(now.mode if new.mode == old.mode else new.mode, digests))
