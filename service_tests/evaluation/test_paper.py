import pytest

from kinrec.evaluation.ratings import merged
from kinrec.evaluation.splits import folds_of
from kinrec.files.options import ReadOptions
from kinrec.files.ratings import read_ratings
from scripts.paper_tables import SPLITS, paper_tables


def test_movielens_100k_gives_the_printed_tables(test_data):
    ratings = merged(read_ratings(str(test_data / "ml-100k" / "u.data"), ReadOptions()).changes)

    rows = paper_tables("ml-100k", list(folds_of(ratings, SPLITS["ml-100k"])))

    assert len(rows) == 28
    for row in rows:
        assert row["ndcg"] == pytest.approx(row["printed_ndcg"], abs=0.002), row
        # Its nDCG is near 0 at every k, so chance picks the k that Gini and MSI depend on.
        if (row["method"], row["measure"]) != ("item", "pmi_nb"):
            assert row["gini"] == pytest.approx(row["printed_gini"], abs=0.001), row
            assert row["msi"] == pytest.approx(row["printed_msi"], abs=0.02), row
