"""A Dask cluster of real processes. Every address is given, as Dask's defaults are not loopback."""

import os
import sys
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

from distributed import Client

from service_tests.support.processes import Process, free_port

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextmanager
def cluster(folder, scheduler=("scheduler",), worker=("worker", "--nthreads", "1"), workers=2):
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
            environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder)}
            process = Process(command, environment, folder / f"dask-{free_port()}.log")
            stack.callback(process.kill)
            return process

        def add_worker():
            return start(*worker, address, "--no-nanny")

        started = SimpleNamespace(address=address, add_worker=add_worker)
        started.scheduler = start(*scheduler, "--port", str(port))
        started.workers = [add_worker() for _ in range(workers)]
        started.client = stack.enter_context(Client(address, timeout=60))
        started.client.wait_for_workers(workers, timeout=60)
        yield started
