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
        paths = {  # with how many ids there are, and the peer's route
            "/recommend/%d?n=10": (users, "implicit"),
            "/recommend/%d?n=10&method=item": (users, "implicit"),
            "/similar/%d?n=10": (items, "empty"),
        }
        with (
            built_store(shape) as store,
            peer_server(store.folder, "--data", shape) as peer,
            on_one_core(store) as server,
        ):
            figures = measure(
                {path: (server, gets(path, ids)) for path, (ids, _) in paths.items()}
                | {"implicit": (peer, gets("/recommend/%d?n=10", users))}
                | {"empty": (peer, gets("/empty/%d", users))}
            )
        for path, (_, theirs) in paths.items():
            yield {"data": shape, "path": path, **beside(figures[path], figures[theirs])}


def writes(shapes):
    """Both Redis servers sync every write, and kinrec's already holds the data."""
    for shape in shapes:
        ratings = random_ratings(shape)
        workloads = {
            1: [f"POST /ratings {json.dumps(one)}" for one in islice(ratings, 100_000)],
            1000: [f"POST /ratings {json.dumps([*islice(ratings, 1000)])}" for _ in range(500)],
        }
        with (
            empty_store() as other,
            peer_server(other.folder, "--redis", other.redis.url) as peer,
            built_store(shape) as store,
            on_one_core(store) as server,
        ):
            pin(other.redis.process, 0)
            for size, requests in workloads.items():
                figures = measure({"ours": (server, requests), "theirs": (peer, requests)})
                yield {"data": shape, "batch": size, **beside(*figures.values())}
