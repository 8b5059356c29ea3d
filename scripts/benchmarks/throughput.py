"""Requests a second on one core, which the server shares with Redis. wrk has the other."""

import json
from itertools import islice

from scripts.benchmarks import datasets
from scripts.benchmarks.freshness import random_ratings
from scripts.benchmarks.serving import (
    beside,
    built_store,
    empty_store,
    gets,
    measure,
    on_one_core,
    peer_server,
    pin,
)


def reads(shapes):
    for shape in shapes:
        users, items = datasets.load(shape).shape
        with built_store(shape) as store:
            with peer_server(store.folder, "--data", shape) as peer:
                implicit = measure(peer, gets("/recommend/%d?n=10", users))
                empty = measure(peer, gets("/empty/%d", users))
            with on_one_core(store) as server:
                for path, ids, theirs in (
                    ("/recommend/%d?n=10", users, implicit),
                    ("/recommend/%d?n=10&method=item", users, implicit),
                    ("/similar/%d?n=10", items, empty),
                ):
                    ours = measure(server, gets(path, ids))
                    yield {"data": shape, "path": path, **beside(ours, theirs)}


def writes(shapes):
    """Both Redis servers sync every write, and kinrec's already holds the data."""
    for shape in shapes:
        ratings = random_ratings(shape)
        workloads = {
            1: [f"POST /ratings {json.dumps(one)}" for one in islice(ratings, 100_000)],
            1000: [f"POST /ratings {json.dumps([*islice(ratings, 1000)])}" for _ in range(500)],
        }
        with empty_store() as store, peer_server(store.folder, "--redis", store.redis.url) as peer:
            pin(store.redis.process, 0)
            theirs = {size: measure(peer, requests) for size, requests in workloads.items()}
        with built_store(shape) as store, on_one_core(store) as server:
            for size, requests in workloads.items():
                ours = measure(server, requests)
                yield {"data": shape, "batch": size, **beside(ours, theirs[size])}
