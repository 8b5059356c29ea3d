from itertools import combinations

import numpy as np
import pytest

from kinrec.data.catalogue import Catalogue
from kinrec.data.ids import IdIndex
from kinrec.data.item import Item
from kinrec.data.sparse import SparseRows
from kinrec.errors import InvalidInput
from kinrec.evaluation.validation.categories import Categories
from kinrec.evaluation.validation.clusters import clusters_of, judge_clusters
from kinrec.evaluation.validation.pairs import Pairs, judge_pairs
from service_tests.support import validation_reference as reference


def categories_of(labels):
    items = {row: Item(categories=tuple(names)) for row, names in enumerate(labels)}
    return Categories(Catalogue(items), IdIndex([str(row) for row in items]).tie_keys)


def random_labels(random, size, fewest=0):
    counts = random.integers(fewest, 3, size)
    return [set(random.choice(list("abcde"), count).tolist()) for count in counts]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("density", "wanted"), [(0.02, 0.95), (0.3, 0.95), (0.3, 0.5), (0.1, 1)])
def test_pairs_agree_with_plain_loops(seed, density, wanted):
    """With ties, negative scores, one-sided pairs, and items in several categories or none."""
    random = np.random.default_rng(seed)
    labels, categories = (labels := random_labels(random, 60)), categories_of(labels)
    scores = random.integers(-3, 20, (60, 60)) * (random.random((60, 60)) < density)
    np.fill_diagonal(scores, 0)
    columns, values = scores.nonzero()[1].astype(np.uint32), scores[scores != 0].astype(np.float32)
    lists = SparseRows.from_packed(np.count_nonzero(scores, axis=1), columns, values)

    assert judge_pairs(Pairs.of(lists, categories), categories, wanted) == pytest.approx(
        reference.best_neighbour(scores, labels, categories.tie_keys)
        + reference.local_accuracy(scores, labels, wanted)
    )


def test_chance_is_the_agreement_of_all_pairs():
    labels = random_labels(np.random.default_rng(0), 30)
    pairs = combinations(filter(None, labels), 2)
    exact = np.mean([bool(one & other) for one, other in pairs])
    assert categories_of(labels).chance() == pytest.approx(exact, abs=0.003)


@pytest.mark.parametrize("seed", range(8))
def test_concentration_agrees_with_plain_loops(seed):
    random = np.random.default_rng(seed)
    labels, clusters = random_labels(random, 90, fewest=1), random.permutation(np.arange(90) // 7)

    found = judge_clusters(clusters, categories_of(labels).members)

    figures = (found.herfindahl, found.best_f1, found.precision_at_80)
    assert figures == pytest.approx(reference.concentration(clusters, labels))
    assert (found.clusters, found.largest_cluster, found.cluster_sizes) == (13, 7, [7] * 12 + [6])


def test_the_z_score_agrees_with_scikit_learns_mutual_information():
    random = np.random.default_rng(0)
    labels, noise = random_labels(random, 200, fewest=1), random.integers(5, size=200)
    clusters = np.where(random.random(200) < 0.6, [ord(min(s)) - ord("a") for s in labels], noise)
    members = categories_of(labels).members

    expected = reference.z_score(clusters, labels, shuffles=600)

    assert judge_clusters(clusters, members).cluster_z == pytest.approx(expected, rel=0.15)
    assert abs(judge_clusters(noise, members).cluster_z) < 3 < expected
    assert judge_clusters(np.zeros(200, int), members).cluster_z is None


def test_clusters_are_never_single_points_by_force():
    places = np.array([[0, 0], [0, 0.1], [1, 1], [1, 0.9], [1, 0.9]], np.float32)
    assert clusters_of(places, 50).tolist() in ([0, 0, 1, 1, 1], [1, 1, 0, 0, 0])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([], "there is no catalogue: run `kinrec import FILE --kind items`"),
        (["", ""], "none of the 2 items has one"),
        (["a", "a", ""], "has only 'a'"),
        (["a", "b"], "items that share a category"),
    ],
)
def test_too_few_categories_say_what_is_missing(labels, message):
    with pytest.raises(InvalidInput, match=message):
        categories_of(labels)
