from math import log1p

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinrec.data.changes import NOW, UNDATED, Changes, Kind
from kinrec.data.matrix import RatingMatrix
from service_tests.support.memory import cells

RATING, COUNT, TOTAL, DELETE = Kind


def after(*changes):
    """One pair's rating and timestamp, and each change's superseded count. Arrival is at 1000."""
    matrix = RatingMatrix.empty()
    batches = [Changes.from_rows([("u", "i", value, at)], kind) for kind, value, at in changes]
    superseded = matrix.apply(batches, range(1000, 1000 + len(batches)))
    stored = matrix.contents()
    return (*stored.ratings().tolist(), *stored.timestamps.tolist()), superseded


@pytest.mark.parametrize(
    ("changes", "stored", "superseded"),
    [
        ([(RATING, 1, 5), (RATING, 2, 6)], (2, 6), [0, 0]),
        ([(RATING, 1, 6), (RATING, 2, 5)], (1, 6), [0, 1]),
        ([(RATING, 1, 5), (RATING, 2, 5)], (2, 5), [0, 0]),
        ([(RATING, 1, -5), (RATING, 2, UNDATED)], (1, -5), [0, 1]),
        ([(RATING, 1, 10**15), (RATING, 2, NOW)], (2, 1001), [0, 0]),
        ([(RATING, 1, 6), (DELETE, 0, NOW)], (), [0, 0]),
        ([(RATING, 1, 6), (DELETE, 0, NOW), (RATING, 2, 5)], (2, 5), [0, 0, 0]),
        ([(COUNT, 5, 7), (COUNT, -2, 6)], (log1p(3), 7), [0, 0]),
        ([(COUNT, -2, 6)], (0, 6), [0]),
        ([(COUNT, -2, 6), (COUNT, 5, 7)], (log1p(3), 7), [0, 0]),
        ([(COUNT, 5, 7), (TOTAL, 5, 7)], (log1p(5), 7), [0, 0]),
        ([(RATING, 4, 5), (COUNT, 9, 6)], (4, 5), [0, 1]),
        ([(COUNT, 9, 6), (RATING, 4, 5)], (4, 5), [0, 0]),
    ],
)
def test_which_change_stands(changes, stored, superseded):
    assert after(*changes) == (pytest.approx(stored), superseded)


def test_only_a_different_liked_rating_changes_a_row():
    matrix = RatingMatrix.empty()
    for position, (item, rating) in enumerate([("a", 3), ("a", 3), ("b", 0), ("b", -1)], 1):
        matrix.apply([Changes.from_rows([("u", item, rating, NOW)], RATING)], [position])
    assert (matrix.changed_at, matrix.items.changed_at.tolist()) == (1, [1, 0])


rows = st.tuples(
    st.sampled_from("abc"), st.sampled_from("xyz"), st.integers(-1, 2), st.integers(0, 9)
)
entries = st.builds(Changes.from_rows, st.lists(rows, max_size=5), st.sampled_from(Kind))


@given(st.lists(entries, min_size=1, max_size=8))
def test_replicas_agree_however_they_group_the_log(entries):
    together, apart = RatingMatrix.empty(), RatingMatrix.empty()
    counts = together.apply(entries, range(1, len(entries) + 1))
    assert counts == [apart.apply([entry], [at])[0] for at, entry in enumerate(entries, 1)]
    assert cells(together.stored) == cells(apart.stored)
    assert together.raters.tolist() == apart.raters.tolist()
    for one, other in zip(together.sides("user"), apart.sides("user"), strict=True):
        assert one.index.ids == other.index.ids
        assert cells(one.liked) == cells(other.liked)
        assert one.changed_at.tolist() == other.changed_at.tolist()
