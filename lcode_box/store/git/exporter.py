"""Makes the private folder say what the real one says."""

import os
import re
from contextlib import suppress

from msgspec.structs import replace

from lcode_box.store.git.config import private_config, settings
from lcode_box.store.git.folder import Folder, Unsound
from lcode_box.store.git.giving import give_index, has_index
from lcode_box.store.git.history import History
from lcode_box.store.git.mending import Mender
from lcode_box.store.git.pair import Ledger, Pair
from lcode_box.store.git.refs import KEPT, MERGING, OID, PACKED_HEADER, PER_WORKTREE, STASH, Snapshot, stash_log
from lcode_box.store.repository import user_excludes


def is_behind(pair: Pair, hidden: list[str]) -> bool:
    """Whether the host has refs or staged changes that the box was not given."""
    ledger = pair.load()
    with suppress(Unsound):
        return _shown(pair) != ledger.base or not has_index(pair, ledger, hidden)
    return True


def export(pair: Pair, hidden: list[str], nested: list[str], history: History, mender: Mender, busy: bool) -> list[str]:
    """`nested` are repositories that the box sees as plain folders. While it is `busy`, only a wreck is mended."""
    host, private = _shown(pair), pair.private
    if not host.head:
        return [f"Git in the box is out of date, because {pair.own.path}/HEAD cannot be read."]
    intact = pair.exists() and pair.is_intact()
    ledger = pair.load() if intact else Ledger(stale=pair.load().stale)
    if not (busy and intact):
        mender.mend(pair, history, intact)
    _give_refs(pair, host, history)
    if host.merging or any(map(private.stat, MERGING)):
        for name in (*MERGING, "MERGE_MSG"):
            private.ensure(name, os.fsencode(host.merging[name]) if name in host.merging else None)
    ledger.base = host

    described = settings(f"{pair.common.path}/config") + settings(f"{pair.own.path}/config.worktree")
    private.ensure("config", private_config(described, settings(f"{private.path}/config"), ledger.config))
    ledger.config = described
    private.ensure("shallow", pair.common.read("shallow", 64 << 20))
    private.ensure("info/attributes", pair.common.read("info/attributes"))
    private.ensure("info/sparse-checkout", pair.own.read("info/sparse-checkout"))
    excluded = [*hidden, *(path.removeprefix(pair.prefix) for path in nested if path.startswith(pair.prefix))]
    lines = [
        os.fsdecode(user_excludes(pair.host_tree.path)),
        pair.common.text("info/exclude"),
        *map(_pattern, excluded),
        "",
    ]
    private.ensure("info/exclude", os.fsencode("\n".join(lines)))
    private.ensure("objects/info/alternates", pair.alternates)
    notices = []
    try:
        give_index(pair, ledger, hidden)
    except Unsound as error:
        notices.append(f"What is staged on the host does not reach the box, because {error}.")
    pair.save(ledger)
    return notices


def _shown(pair: Pair) -> Snapshot:
    host = pair.host_refs.snapshot()
    shown = {name: value for name, value in host.refs.items() if value and not name.startswith((KEPT, *PER_WORKTREE))}
    return replace(host, refs=shown)


def _give_refs(pair: Pair, host: Snapshot, history: History) -> None:
    """All are packed, so that no deletion of loose files can pass for a deletion of branches."""
    private = pair.private
    own = {
        name: oid
        for space in PER_WORKTREE
        for name, _ in private.walk(space.rstrip("/"))
        if OID.fullmatch(oid := private.text(name).strip()) and (history.host.kind(oid) or history.box.kind(oid))
    }
    loose = own | {name: value for name, value in host.refs.items() if value.startswith("ref: ")}
    refs = host.refs | ({STASH: [*host.stashes][-1]} if host.stashes else {})
    packed = "".join(f"{oid} {name}\n" for name, oid in refs.items() if name not in loose)
    private.ensure("packed-refs", os.fsencode(f"{PACKED_HEADER} \n{packed}"))
    _keep_only(private, "refs", set(loose))
    _keep_only(private, "logs", {f"logs/{name}" for name in ("HEAD", *refs)})
    for folder in ("refs/heads", "refs/tags", "objects/pack"):
        private.make(folder)
    for name, value in (loose | {"HEAD": host.head}).items():
        private.ensure(name, os.fsencode(value + "\n"))
    private.ensure(f"logs/{STASH}", stash_log(host.stashes) or None)


def _keep_only(folder: Folder, top: str, paths: set[str]) -> None:
    for path, _ in folder.walk(top):
        if path not in paths:
            folder.remove(path)


def _pattern(path: str) -> str:
    return "/" + re.sub(r"[\r\n]", "?", re.sub(r"[\\*?\[ ]", r"\\\g<0>", path))
