"""The commands' wall time, beside a plain import into Redis hashes and Python's start."""

import csv
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from http.client import HTTPConnection
from itertools import islice

from scripts.benchmarks import datasets
from scripts.benchmarks.serving import empty_store
from service_tests.support.processes import wait_for


def _timed(work, *arguments):
    started = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - started, result


def _median_of(runs, work, *arguments):
    return statistics.median(_timed(work, *arguments)[0] for _ in range(runs))


def _hset_import(file, client):
    with open(file, newline="") as lines, client.pipeline(transaction=False) as pipeline:
        rows = islice(csv.reader(lines), 1, None)
        while batch := [*islice(rows, 10_000)]:
            for user, item, rating in batch:
                pipeline.hset(f"user:{user}", item, rating)
            pipeline.execute()


def _is_ready(port):
    """Through http.client, since polling with httpx would slow the start that it times."""
    with suppress(OSError):
        link = HTTPConnection("127.0.0.1", port)
        link.request("GET", "/readyz")
        return link.getresponse().status == 200


def _start_to_ready(deployment):
    server = deployment.serve(until=None)
    seconds, _ = _timed(wait_for, lambda: _is_ready(server.port), "the server")
    server.kill()
    return seconds


def _build_overhead(deployment):
    seconds, tables = _timed(deployment.json, "build")
    return seconds - sum(table["compute_seconds"] for table in tables)


def run(shapes):
    for shape in shapes:
        with empty_store() as store, empty_store() as other:
            kinrec, file = store.deployment, datasets.write_csv(shape, store.folder / "ratings.csv")
            kinrec.run("build")  # so that the kernels are cached
            store.redis.client.flushall()
            hset, _ = _timed(_hset_import, file, other.redis.client)
            other.redis.kill()
            fastapi = _median_of(9, subprocess.check_call, [sys.executable, "-c", "import fastapi"])
            for command, seconds, peer in (
                ("import", _timed(kinrec.run, "import", file)[0], hset),
                ("build, besides computing", _build_overhead(kinrec), hset),
                ("start to ready", statistics.median(map(_start_to_ready, [kinrec] * 3)), hset),
                ("--help", _median_of(9, kinrec.run, "--help"), fastapi),
                ("status", _median_of(9, kinrec.run, "status"), fastapi),
            ):
                figures = {"seconds": seconds, "peer_seconds": peer, "times_peer": peer / seconds}
                yield {"data": shape, "command": command, **figures}
