"""Gives the box the host's git index."""

import hashlib
import os

from lcode_box.store.git.index import SKIPPED, Index, has_extension, read_index, stat_data
from lcode_box.store.git.pair import Ledger, Pair


def has_index(pair: Pair, ledger: Ledger, hidden: list[str]) -> bool:
    """Whether the box's index stands for the host's."""
    return index_digest(read_index(pair.own)[0], hidden) == ledger.index


def give_index(pair: Pair, ledger: Ledger, hidden: list[str]) -> None:
    """The box sees hidden files as empty, so its git is told not to look at them."""
    data, modified = read_index(pair.own)
    digest = index_digest(data, hidden)
    if digest == ledger.index or ledger.index_waits:
        return
    spelled_out = data[4:8] != b"\0\0\0\4"
    may_hide = any(not spelled_out or os.fsencode(path) in data for path in hidden)
    in_a_copy = pair.tree.path != pair.host_tree.path
    may_filter = in_a_copy and (not spelled_out or b".gitattributes" in data or pair.common.stat("info/attributes"))
    if data and (may_hide or may_filter or has_extension(data, b"UNTR", b"FSMN", b"link", b"sdir")):
        index = Index(data)
        if may_filter:
            _vouch_for_copies(pair, index)
        for path in index.within(hidden):
            stages = index.get(path)
            index.set(path, {stage: each._replace(flags=each.flags | SKIPPED) for stage, each in stages.items()})
        data = index.render()
    pair.private.remove("index")
    if data:
        # Git trusts the stat data of files that are older than the index, so the copy must not be newer.
        pair.private.write("index", data, modified)
    pair.books.write("index", data)
    ledger.index = digest


def _vouch_for_copies(pair: Pair, index: Index) -> None:
    """What the host's git knows as unchanged is so in the copy too. To compare it, the box would need its filter."""
    for path in index.paths():
        staged = index.get(path).get(0)
        if staged and (own := pair.host_tree.stat(path)) and staged.describes(own):
            copy = pair.tree.stat(path)
            if copy and (copy.st_mtime_ns, copy.st_size) == (own.st_mtime_ns, own.st_size):
                index.set(path, {0: staged._replace(stat=stat_data(copy))})


def index_digest(index: bytes, hidden: list[str]) -> str:
    digest = hashlib.sha1(index)
    digest.update(repr(hidden).encode())
    return digest.hexdigest()
