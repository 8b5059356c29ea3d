"""The wheel, installed by the Dockerfile's steps and used from another folder."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from service_tests.support.containers import ROOT, SERVICES, install_as_the_image_does


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    extra = SERVICES["dask-worker"]["build"]["args"]["EXTRA"]
    return install_as_the_image_does(tmp_path_factory.mktemp("image"), extra)


def files_in(package):
    files = (path for path in package.rglob("*") if path.suffix not in ("", ".pyc"))
    return {path.relative_to(package) for path in files}


def run(installed, folder, environment, *command):
    environment = environment | {"PYTHONPATH": str(installed)}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_the_wheel_holds_the_whole_package(installed):
    assert Path("store/lua/append.lua") in files_in(installed / "kinrec")
    assert files_in(installed / "kinrec") == files_in(ROOT / "app/kinrec")


def test_the_installed_command_stores_ratings(installed, deployment, tmp_path):
    # Building would compile every kernel again for this new path.
    (tmp_path / "ratings.csv").write_text("user,item,rating\nann,tea,5\nbob,tea,3\n")
    place = installed, tmp_path, deployment.environment() | {"NUMBA_CACHE_DIR": str(tmp_path)}

    origin = run(*place, sys.executable, "-c", "import kinrec; print(kinrec.__file__)")
    imported = run(*place, installed / "bin/kinrec", "import", "ratings.csv", "--json")

    assert Path(origin.stdout.strip()).is_relative_to(installed)
    assert imported.returncode == 0, imported.stderr
    assert json.loads(imported.stdout)["accepted"] == 2
    assert deployment.json("status")["ratings"] == 2


def test_without_redis_the_message_gives_the_install_command(installed, tmp_path):
    environment = {"PATH": str(tmp_path), "KINREC_DATA_DIR": str(tmp_path / "data")}
    done = run(installed, tmp_path, environment, installed / "bin/kinrec", "status")
    assert done.returncode == 1
    assert "apt-get install redis-server" in done.stderr
    assert "Traceback" not in done.stderr
