"""Neighbourhood tables from a matrix in memory, beside the peers' cosine: k = 100, two threads."""

import time

import similaripy
from implicit.nearest_neighbours import all_pairs_knn, normalize
from sparse_dot_topn import sp_matmul_topn

from kinrec.neighbours.table import Table, TableSpec
from kinrec.replica.warm_up import warm_up
from scripts.benchmarks import datasets

K, THREADS = 100, 2


def _implicit(rows):
    return all_pairs_knn(normalize(rows).T.tocsr(), K, show_progress=False, num_threads=THREADS)


def _sparse_dot_topn(rows):
    unit = normalize(rows).tocsr().astype("float32")
    return sp_matmul_topn(unit, unit.T.tocsr(), K, n_threads=THREADS)


PEERS = {
    "similaripy": lambda rows: similaripy.cosine(rows, k=K, num_threads=THREADS, verbose=False),
    "implicit": _implicit,
    "sparse_dot_topn": _sparse_dot_topn,
}


def best_time(work, *arguments):
    """The best of up to five runs, stopping after three seconds."""
    times = []
    while len(times) < 5 and sum(times) < 3:
        started = time.perf_counter()
        work(*arguments)
        times.append(time.perf_counter() - started)
    return min(times)


def run(shapes):
    warm_up()
    for shape in shapes:
        by_user, matrix = datasets.load(shape), datasets.in_memory(shape)
        for method, rows in (("user", by_user), ("item", by_user.T.tocsr())):
            peers = {name: best_time(peer, rows) for name, peer in PEERS.items()}
            ours = {
                measure: best_time(Table.build, matrix, TableSpec(measure, method, K, 1), THREADS)
                for measure in ("jaccard_nb", "cosine")
            }
            ratio = min(peers.values()) / max(ours.values())
            yield {"data": shape, "rows": method, **ours, **peers, "times_best_peer": ratio}
