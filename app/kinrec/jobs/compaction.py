"""Folding the log into the snapshots, so that it can be trimmed."""

from kinrec.data.merge import RECORD
from kinrec.replica.follower import Replica
from kinrec.store.formats import StoredRatings, encode_ratings, encode_table
from kinrec.store.parts import RATINGS

_SMALLEST_LOG = 1 << 20
# A checkpoint rewrites everything, so waiting for a share of it bounds the cost per write.
_LOG_SHARE = 0.25


def checkpoint_is_due(replica: Replica) -> bool:
    if replica.log_size < _SMALLEST_LOG:
        return False
    state = replica.state
    size = int(state.matrix.raters.sum()) * (4 + RECORD.itemsize)
    size += sum(int(table.lists.lengths().sum()) * 8 for table in state.tables.values())
    return replica.log_size >= size * _LOG_SHARE


def checkpoint(replica: Replica) -> None:
    """Each snapshot stands by itself, so stopping halfway does no harm."""
    state = replica.state
    for name, table in state.tables.items():
        if replica.manifest[name].includes != replica.position:
            with replica.draft() as draft:
                draft.checkpoint(name, encode_table(table), table.generation)
    # Last, because the size of the log is counted from this one.
    with replica.draft() as draft:
        ratings = StoredRatings(state.matrix, state.imported_range, state.recipes)
        draft.checkpoint(RATINGS, encode_ratings(ratings))
