"""Every measure and method, through HTTP and Redis, against the dense reference."""

from types import SimpleNamespace

import numpy as np
import pytest

from service_tests.support import reference
from service_tests.support.memory import tie_keys

K, N, SAMPLE = 50, 20, 40


@pytest.fixture(scope="module")
def site(module_deployment, test_data):
    file = test_data / "ml-100k" / "u.data"
    module_deployment.run("import", file)
    module_deployment.run("build", *(f"--measure={name}" for name in reference.MEASURES))
    lines = (line.split() for line in file.read_text().splitlines())
    users, items, matrix = reference.dense({(u, i): float(r) for u, i, r, _ in lines})
    server = module_deployment.serve("--no-refresher")
    return SimpleNamespace(server=server, users=users, items=items, matrix=matrix)


def weights_for(site, measure, method, weight_measure=None, k=K):
    ids, rows = (site.users, site.matrix) if method == "user" else (site.items, site.matrix.T)
    scores = reference.similarities(rows, measure, 1 if method == "user" else 2)
    weights = reference.similarities(rows, weight_measure) if weight_measure else scores
    return weights * reference.neighbourhoods(scores, k, tie_keys(ids))


def sample(ids):
    return np.random.default_rng(0).choice(len(ids), SAMPLE, replace=False)


def assert_best(entries, field, ids, expected, n=N):
    entries = [entry for entry in entries if entry.get("source") != "popular"]
    scores = [entry["score"] for entry in entries]
    assert scores == pytest.approx(np.sort(expected[expected > 0])[::-1][:n], rel=1e-5)
    assert scores == pytest.approx([expected[ids.index(e[field])] for e in entries], rel=1e-5)


def assert_recommendations(site, weights, **query):
    expected = reference.weighted_sums(site.matrix, weights, query["method"]) * (site.matrix == 0)
    for user in sample(site.users):
        answer = site.server.get(f"/recommend/{site.users[user]}", n=N, **query)
        assert not answer["stale"]
        assert_best(answer["items"], "item", site.items, expected[user])


def assert_neighbourhoods(site, weights, method, n, **query):
    route, ids = ("neighbours", site.users) if method == "user" else ("similar", site.items)
    for row in sample(ids):
        answer = site.server.get(f"/{route}/{ids[row]}", n=n, **query)
        assert_best(answer[f"{method}s"], method, ids, weights[row], n)


@pytest.mark.parametrize("method", ["user", "item"])
@pytest.mark.parametrize("measure", reference.MEASURES)
def test_answers_agree_with_the_reference(site, measure, method):
    weights = weights_for(site, measure, method)
    assert_recommendations(site, weights, measure=measure, method=method)
    assert_neighbourhoods(site, weights, method, K, measure=measure)


@pytest.mark.parametrize("method", ["user", "item"])
@pytest.mark.parametrize("weight_measure", ["cosine", "pearson", "smi_nb"])
def test_another_measure_can_give_the_weights(site, method, weight_measure):
    weights = weights_for(site, "jaccard_nb", method, weight_measure)
    assert_recommendations(site, weights, method=method, weight_measure=weight_measure)


@pytest.mark.parametrize("method", ["user", "item"])
def test_lists_longer_than_k_are_computed_live(site, method):
    weights = weights_for(site, "chi2_nb", method, k=200)
    assert_neighbourhoods(site, weights, method, 200, measure="chi2_nb")


def test_a_measure_without_tables_is_computed_live_where_one_row_is_enough(site, module_deployment):
    module_deployment.run("drop", "--measure", "mi_bin")
    weights = weights_for(site, "mi_bin", "user")
    assert_recommendations(site, weights, measure="mi_bin", method="user")
    assert_neighbourhoods(site, weights_for(site, "mi_bin", "item"), "item", N, measure="mi_bin")

    refused = site.server.http.get("/recommend/1?measure=mi_bin&method=item")
    assert refused.status_code == 409
    command = refused.json()["detail"].split("`")[1].split()
    module_deployment.run(*command[1:])
    assert_recommendations(
        site, weights_for(site, "mi_bin", "item"), measure="mi_bin", method="item"
    )
