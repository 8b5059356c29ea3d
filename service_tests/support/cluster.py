"""A Dask cluster of real processes. Every address is given, as Dask's defaults are not loopback."""

import os
import sys
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

from distributed import Client

from service_tests.support.containers import arguments
from service_tests.support.processes import Process, free_port

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextmanager
def cluster(folder, workers=2):
    """By the commands in docker-compose.yml, with one thread to a worker."""
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:

        def start(service, *options):
            words = " ".join(arguments(service, "dask")).replace(":8786", f":{port}")
            words = words.replace("dask-scheduler", "127.0.0.1").split()
            command = [sys.executable, "-m", "dask", *words, *options, *LOOPBACK]
            environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder)}
            process = Process(command, environment, folder / f"dask-{free_port()}.log")
            stack.callback(process.kill)
            return process

        def add_worker():
            return start("dask-worker", "--nthreads", "1", "--no-nanny")

        started = SimpleNamespace(address=address, add_worker=add_worker)
        started.scheduler = start("dask-scheduler", "--port", str(port))
        started.workers = [add_worker() for _ in range(workers)]
        started.client = stack.enter_context(Client(address, timeout=60))
        started.client.wait_for_workers(workers, timeout=60)
        yield started
