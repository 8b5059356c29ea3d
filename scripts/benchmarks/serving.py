"""A loaded service on loopback, and wrk to drive it."""

import json
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import psutil

from scripts.benchmarks import datasets
from service_tests.support.processes import Deployment, RedisServer


@contextmanager
def built_store(shape):
    """The data imported and built, in a Redis that syncs every write."""
    with tempfile.TemporaryDirectory() as folder:
        redis = RedisServer(Path(folder, "redis")).start()
        deployment = Deployment(folder, redis_url=redis.url)
        try:
            deployment.run("import", datasets.write_csv(shape, Path(folder, "ratings.csv")))
            tables = deployment.json("build")
            yield SimpleNamespace(redis=redis, deployment=deployment, tables=tables)
        finally:
            deployment.close()
            redis.kill()


def pin(process, core):
    """Every thread of a running process."""
    for thread in psutil.Process(process.pid).threads():
        os.sched_setaffinity(thread.id, {core})


def wrk(url, path, ids, seconds, connections=32, core=None):
    """GETs `path`, with a random number below `ids` in place of %d."""
    script = Path(__file__).with_name("random_ids.lua")
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", script, url, path, str(ids)]
    pinned = [] if core is None else ["taskset", "-c", str(core)]
    output = subprocess.run([*pinned, *command], capture_output=True, text=True, check=True).stdout
    figures = json.loads(output.splitlines()[-1])
    assert not figures.pop("failures"), output
    return figures
