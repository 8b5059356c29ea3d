import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kinrec.data.sparse import Edits, SparseRows
from service_tests.support.memory import cells

batches = st.lists(
    st.dictionaries(st.tuples(st.integers(0, 5), st.integers(0, 19)), st.integers(0, 3)),
    max_size=12,
)


def as_edits(batch):
    table = np.array([(*cell, value) for cell, value in sorted(batch.items())]).reshape(-1, 3)
    rows, columns, values = table.T
    return Edits(rows.astype("u4"), columns.astype("u4"), values.astype("f4"), values > 0)


@given(batches)
def test_edits_agree_with_a_dictionary(batches):
    rows, expected = SparseRows.empty(np.float32), {}
    for batch in batches:
        rows.grow(max((row + 1 for row, _ in batch), default=0))
        rows.edit(as_edits(batch))
        expected = {cell: value for cell, value in (expected | batch).items() if value}
        assert list(cells(rows).items()) == sorted(expected.items())
    assert cells(rows.transposed(20)) == {(c, r): value for (r, c), value in expected.items()}


def test_the_arena_stays_small_under_churn():
    rows = SparseRows.empty(np.float32)
    rows.grow(50)
    for turn in range(2000):
        row = turn % 50
        rows.edit(as_edits({(row, column): 1 for column in range(100)}))
        rows.edit(as_edits({(row, column): 0 for column in range(1, 100)}))
    assert len(rows.arrays.columns) < 1000
