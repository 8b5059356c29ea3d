"""What can be shown without a Docker engine: the files' commands, run as plain processes."""

import json
import re
import subprocess
import sys
from pathlib import Path

from service_tests.support.processes import Deployment, wait_for

ROOT = Path(__file__).parents[2]
COMPOSE = re.sub(r"(?m)^ *#.*\n", "", (ROOT / "docker-compose.yml").read_text())
DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")


def block(text, key):
    """The lines that are indented under the first such key."""
    return re.search(rf"(?m)^( *){key}:.*\n((?:\1 .*\n|\n)*)", text)[2]


def service(name):
    return block(block(COMPOSE, "services"), name)


def arguments(name, program):
    first, *rest = json.loads(re.search(r"command: (.*)", service(name))[1])
    assert first == program
    return rest


def passes_health_check(server):
    _, *check = json.loads(re.search(r"HEALTHCHECK .* CMD (.*)", DOCKERFILE)[1])
    environment = {"KINREC_PORT": str(server.port)}
    return subprocess.run([sys.executable, *check], env=environment).returncode == 0


def test_the_three_commands_make_a_durable_service_with_a_random_key(own_redis, tmp_path):
    # The fixture's own options are durable: undo them, so that only the file's count.
    unsafe = ["--appendonly", "no", "--appendfsync", "no", "--maxmemory-policy", "allkeys-lru"]
    redis = own_redis(*unsafe, *arguments("redis", "redis-server"))
    assert redis.client.config_get("appendonly", "appendfsync", "maxmemory-policy") == {
        "appendonly": "yes",
        "appendfsync": "always",
        "maxmemory-policy": "noeviction",
    }

    key_file = tmp_path / "api-key"
    deployment = Deployment(tmp_path, redis_url=redis.url, api_key_file=key_file)
    try:
        worker = deployment.start(*arguments("worker", "kinrec"))
        command, *options = arguments("api", "kinrec")
        api = deployment.serve(*options, command=command)
        assert passes_health_check(api)
        assert api.http.get("/status").status_code == 401
        assert not api.children(), "the worker alone refreshes"

        api.http.headers["Authorization"] = f"Bearer {key_file.read_text().strip()}"
        api.rate(("ann", "tea"), ("bob", "tea"), ("bob", "jam"))
        api.settle()
        assert api.get("/recommend/ann")["items"][0]["item"] == "jam"
        assert worker.process.poll() is None

        redis.kill()
        wait_for(lambda: not passes_health_check(api), "the health check to fail")
    finally:
        deployment.close()


def test_only_the_api_is_published_and_on_loopback():
    assert COMPOSE.count("ports:") == 1
    assert block(service("api"), "ports").strip() == '- "${KINREC_PUBLISH:-127.0.0.1:8000}:8000"'


def test_no_key_or_default_is_shipped():
    given = re.findall(r"(\w+): +\S", block(COMPOSE, "environment"))
    assert given == ["KINREC_REDIS_URL", "KINREC_API_KEY_FILE"]
    assert "KINREC_API_KEY" not in DOCKERFILE


def test_ratings_and_key_are_on_volumes():
    key_folder = Path(re.search(r"KINREC_API_KEY_FILE: (.*)", COMPOSE)[1]).parent
    assert block(service("api"), "volumes").strip() == f"- api-key:{key_folder}"
    assert block(service("redis"), "volumes").strip() == "- redis-data:/data"


def test_the_image_runs_as_a_user_who_can_write_the_key_and_the_kernels():
    uid, name = re.search(r"useradd --uid (\d+) --create-home (\w+)", DOCKERFILE).groups()
    assert re.findall(r"(?m)^USER (.*)", DOCKERFILE) == [uid] != ["0"]

    owned = re.search(rf"install -d -o {name} -g {name} (.*)", DOCKERFILE)[1].split()
    assert re.search(r"NUMBA_CACHE_DIR=(\S+)", DOCKERFILE)[1] in owned
    assert re.search(r"KINREC_API_KEY_FILE: (.*)/", COMPOSE)[1] in owned
