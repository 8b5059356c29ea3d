"""While Redis is away, reads go on and writes are refused. Recovery needs no restart."""

import shutil
import signal
import socket

import pytest

from service_tests.support.processes import Deployment, wait_for


@pytest.fixture
def redis(own_redis):
    return own_redis()


@pytest.fixture
def deployment(tmp_path, redis):
    deployment = Deployment(tmp_path, redis_url=redis.url)
    yield deployment
    deployment.close()


def items_of(server, user):
    return sorted(rating["item"] for rating in server.get(f"/ratings/{user}")["ratings"])


def assert_write_is_refused(server, cause):
    response = server.http.post("/ratings", json={"user": "ann", "item": "refused"})
    assert (response.status_code, response.headers["Retry-After"]) == (503, "1")
    assert cause in response.json()["detail"]


def assert_reads_go_on(server):
    answer = server.get("/recommend/ann")
    assert (answer["stale"], answer["items"][0]["item"]) == (True, "jam")
    statuses = [server.http.get(path).status_code for path in ("/healthz", "/readyz", "/status")]
    assert statuses == [200, 503, 503]


def test_redis_killed_frozen_and_full(deployment, redis):
    server = deployment.serve()
    server.rate(("ann", "tea"), ("bob", "tea"), ("bob", "jam"))
    server.settle()

    redis.kill()
    assert_write_is_refused(server, "unavailable")
    assert_reads_go_on(server)
    redis.start()
    server.rate(("ann", "gin"))

    redis.process.send_signal(signal.SIGSTOP)
    assert_reads_go_on(server)
    assert_write_is_refused(server, "does not answer")
    redis.process.send_signal(signal.SIGCONT)
    wait_for(server.answers, "recovery")

    redis.client.config_set("maxmemory", 1)
    assert_write_is_refused(server, "maxmemory")
    assert server.http.delete("/ratings?user=ann&item=gin").status_code == 204
    assert items_of(server, "ann") == ["tea"]
    redis.client.config_set("maxmemory", 0)

    server.rate(("ann", "rum"))
    server.settle()
    assert items_of(server, "ann") == ["rum", "tea"]
    assert len(server.children()) == 1


def test_a_restored_or_flushed_redis_is_reloaded(deployment, redis, tmp_path):
    server = deployment.serve()
    server.rate(("ann", "tea"))
    redis.kill()
    shutil.copytree(redis.folder, tmp_path / "backup")
    redis.start()
    server.rate(("ann", "lost"))

    # The server sleeps while the restored log grows past where it was.
    server.process.send_signal(signal.SIGSTOP)
    redis.kill()
    shutil.copytree(tmp_path / "backup", redis.folder, dirs_exist_ok=True)
    redis.start()
    deployment.run("import", "-", stdin="ann,jam\nbob,jam\n")
    server.process.send_signal(signal.SIGCONT)
    wait_for(server.answers, "recovery")
    assert items_of(server, "ann") == ["jam", "tea"]

    redis.client.flushall()
    assert items_of(server, "ann") == []
    server.rate(("cy", "rum"), ("dee", "rum"))
    server.settle()
    assert server.get("/neighbours/cy")["users"] == [{"user": "dee", "score": 1}]


def test_a_server_that_starts_before_redis_waits_for_it(deployment, redis):
    redis.kill()
    assert "Redis is unavailable" in deployment.refusal("status")
    server = deployment.serve(until="/healthz")
    assert server.http.get("/recommend/ann").status_code == 503
    redis.start()
    assert server.get("/recommend/ann")["items"] == []


def test_sigterm_lets_a_request_finish(deployment):
    server, body = deployment.serve(), b'{"user": "ann", "item": "tea"}'
    refresher = wait_for(server.children, "the refresher")[0]
    head = f"POST /ratings HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
    with socket.create_connection(("127.0.0.1", server.port)) as link:
        link.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
        assert link.recv(1000).startswith(b"HTTP/1.1 100")
        server.process.terminate()
        wait_for(lambda: not server.answers("/healthz"), "the listener to close")
        link.sendall(body)
        assert link.recv(1000).startswith(b"HTTP/1.1 200")
    assert server.process.wait(30) == 0
    assert not refresher.is_running()
    assert deployment.json("status")["ratings"] == 1
