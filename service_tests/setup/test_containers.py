"""What can be shown without a Docker engine: the files' commands, run as plain processes."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kinrec.settings import PREFIX, Settings
from service_tests.support.containers import DOCKERFILE, ROOT, SERVICES, arguments
from service_tests.support.processes import Deployment, wait_for

ENVIRONMENT = SERVICES["api"]["environment"]
KEY_FOLDER = str(Path(ENVIRONMENT["KINREC_API_KEY_FILE"]).parent)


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
    assert redis.client.config_get("slowlog-log-slower-than") == {"slowlog-log-slower-than": "-1"}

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
    published = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert published == {"api": ["${KINREC_PUBLISH:-127.0.0.1:8000}:8000"]}


def test_no_key_or_default_is_shipped():
    given = [name for name, value in ENVIRONMENT.items() if value is not None]
    assert given == ["KINREC_REDIS_URL", "KINREC_API_KEY_FILE"]
    assert "KINREC_API_KEY" not in DOCKERFILE


def test_every_setting_is_passed_on_but_those_that_the_containers_fix():
    passed = Settings.model_fields.keys() - {"host", "port", "data_dir", "refresher"}
    for name in ("api", "worker", "dask-scheduler"):
        assert set(SERVICES[name]["environment"]) == {PREFIX + field.upper() for field in passed}


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="docker-compose is not on PATH")
def test_compose_reads_the_file_as_the_docs_say():
    def services(*options, **variables):
        command = ["docker-compose", "--env-file", os.devnull, *options, "config", "--format=json"]
        output = subprocess.check_output(command, cwd=ROOT, env=path | variables)
        return json.loads(output)["services"]

    path = {"PATH": os.environ["PATH"]}
    assert set(services()) == {"redis", "api", "worker"}
    given = services("--profile", "dask", KINREC_K="7", KINREC_PUBLISH="127.0.0.1:8000-8003")
    assert given["api"]["ports"][0]["published"] == "8000-8003"
    assert given["dask-scheduler"]["environment"]["KINREC_K"] == "7"
    assert given["dask-scheduler"]["build"]["args"] == {"EXTRA": "dask"}


def test_ratings_and_key_are_on_volumes():
    assert SERVICES["api"]["volumes"] == [f"api-key:{KEY_FOLDER}"]
    assert SERVICES["redis"]["volumes"] == ["redis-data:/data"]


def test_the_image_runs_as_a_user_who_can_write_the_key_and_the_kernels():
    uid, name = re.search(r"useradd --uid (\d+) --create-home (\w+)", DOCKERFILE).groups()
    assert re.findall(r"(?m)^USER (.*)", DOCKERFILE) == [uid] != ["0"]

    owned = re.search(rf"install -d -o {name} -g {name} (.*)", DOCKERFILE)[1].split()
    assert re.search(r"NUMBA_CACHE_DIR=(\S+)", DOCKERFILE)[1] in owned
    assert KEY_FOLDER in owned
