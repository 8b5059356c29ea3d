"""How soon a rating is in every list, and what steady writing does to reads and to memory."""

import json
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import numpy as np
import psutil

from scripts.benchmarks import datasets
from scripts.benchmarks.serving import built_store, gets, wrk
from service_tests.support.processes import wait_for

WRITES_PER_SECOND = 200


def random_ratings(shape, overwriting=False):
    """Endless. Users and items are drawn as often as they occur in the data."""
    cells, random = datasets.load(shape).tocoo(), np.random.default_rng(1)
    while True:
        one, other = random.integers(cells.nnz, size=2)
        user, item = cells.row[one], cells.col[one if overwriting else other]
        yield {"user": int(user), "item": int(item), "rating": int(random.integers(1, 6))}


def _ready_server(store):
    server = store.deployment.serve()
    wait_for(lambda: server.get("/status")["refresher"], "the refresher")
    server.rate(("first", "0"))
    server.settle()
    return server


def settling(shapes):
    """From sending one rating until /status says that nothing is stale."""
    for shape in shapes:
        with built_store(shape) as store:
            started = time.perf_counter()
            compute = sum(table["compute_seconds"] for table in store.deployment.json("build"))
            command = time.perf_counter() - started
            server, ratings, times = _ready_server(store), random_ratings(shape), []
            for _ in range(100):
                time.sleep(0.1)
                started = time.perf_counter()
                server.http.post("/ratings", json=next(ratings)).raise_for_status()
                while server.get("/status")["stale"]:
                    time.sleep(0.001)
                times.append(time.perf_counter() - started)
            median = statistics.median(times)
            yield {
                "data": shape,
                "median_ms": median * 1000,
                "p95_ms": float(np.percentile(times, 95)) * 1000,
                "build_compute_s": compute,
                "build_command_s": command,
                "share_of_compute": median / compute,
                "share_of_command": median / command,
            }


def _write_steadily(port, ratings, seconds):
    """Single ratings on a fixed schedule, whether or not the last has been answered.

    Through http.client, because httpx would take a fifth of a core from the service.
    """
    thread = threading.local()

    def connect():
        thread.link = HTTPConnection("127.0.0.1", port)

    def send(rating):
        thread.link.request("POST", "/ratings", json.dumps(rating).encode())
        response = thread.link.getresponse()
        response.read()
        assert response.status == 200

    started, sent = time.monotonic(), []
    with ThreadPoolExecutor(8, initializer=connect) as senders:
        for number in range(seconds * WRITES_PER_SECOND):
            time.sleep(max(started + number / WRITES_PER_SECOND - time.monotonic(), 0))
            sent.append(senders.submit(send, next(ratings)))
    return len([write.result() for write in sent]) / (time.monotonic() - started)


def _sample_while(future, sample, every):
    samples = []
    while not future.done():
        samples.append(sample())
        time.sleep(every)
    return samples


def load(shapes, seconds=30):
    """Reads at full speed on 32 connections, without and with the writes."""
    for shape in shapes:
        with built_store(shape) as store, ThreadPoolExecutor(2) as pool:
            server = _ready_server(store)
            reading = (server.url, gets("/recommend/%d", datasets.load(shape).shape[0]))
            idle = wrk(*reading, seconds)
            writes = pool.submit(_write_steadily, server.port, random_ratings(shape), seconds)
            reads = pool.submit(wrk, *reading, seconds)
            statuses = _sample_while(writes, lambda server=server: server.get("/status"), 0.25)
            halves = np.array_split([status["stale"] for status in statuses], 2)
            yield {
                "data": shape,
                "writes_per_s": writes.result(),
                "idle_rate": idle["rate"],
                "busy_rate": reads.result()["rate"],
                "idle_p99_ms": idle["p99_ms"],
                "busy_p99_ms": reads.result()["p99_ms"],
                "p99_ratio": reads.result()["p99_ms"] / idle["p99_ms"],
                "most_stale_rows_by_half": [int(half.max()) for half in halves],
                "oldest_s": max(status["stale_seconds"] for status in statuses),
            }


def memory(shapes, minutes=10):
    """Megabytes while existing ratings are overwritten: the median and peak of each fifth."""
    for shape in shapes:
        with built_store(shape) as store, ThreadPoolExecutor(1) as pool:
            server = _ready_server(store)
            processes = [psutil.Process(server.process.pid), *server.children()]

            def sample(redis=store.redis.client, processes=processes):
                used = redis.info("memory")["used_memory"]
                return [used, *(process.memory_info().rss for process in processes)]

            ratings = random_ratings(shape, overwriting=True)
            writes = pool.submit(_write_steadily, server.port, ratings, minutes * 60)
            fifths = np.array_split(np.array(_sample_while(writes, sample, 1)) / 2**20, 5)
            for column, name in enumerate(("redis", "api", "refresher")):
                yield {
                    "data": shape,
                    "writes_per_s": writes.result(),
                    "process": name,
                    "median_mb": [round(np.median(part[:, column])) for part in fifths],
                    "peak_mb": [round(part[:, column].max()) for part in fifths],
                }
