"""Requests a second on one core, which kinrec shares with Redis. wrk has the other."""

import os
import sys

from scripts.benchmarks import datasets
from scripts.benchmarks.serving import built_store, pin, wrk
from service_tests.support.processes import Server, free_port, wait_for


def _measure(server, path, ids):
    wrk(server.url, path, ids, 1, core=1)
    return wrk(server.url, path, ids, 5, core=1)


def _peer_figures(shape, users, folder):
    command = [sys.executable, "-m", "scripts.benchmarks.peer_server", shape]
    peer = Server(command, dict(os.environ), folder / "peer.log", free_port())
    try:
        wait_for(lambda: peer.answers("/empty/0"), "the peer", 600)
        pin(peer.process, 0)
        return [_measure(peer, path, users) for path in ("/recommend/%d?n=10", "/empty/%d")]
    finally:
        peer.kill()


def run(shapes):
    for shape in shapes:
        users, items = datasets.load(shape).shape
        with built_store(shape) as store:
            implicit, empty = _peer_figures(shape, users, store.deployment.folder)
            server = store.deployment.serve("--no-refresher")
            pin(server.process, 0)
            pin(store.redis.process, 0)
            for path, ids, peer in (
                ("/recommend/%d?n=10", users, implicit),
                ("/recommend/%d?n=10&method=item", users, implicit),
                ("/similar/%d?n=10", items, empty),
            ):
                ours = _measure(server, path, ids)
                peers = {f"peer_{name}": value for name, value in peer.items()}
                ratio = ours["rate"] / peer["rate"]
                yield {"data": shape, "path": path, **ours, **peers, "times_peer": ratio}
