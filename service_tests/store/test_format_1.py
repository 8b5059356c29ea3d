"""Every release must open a store, and restore a backup, of format 1.

scripts/make_format_fixture.py made the files. Once the format is released they never change: if a
test here fails, raise FORMAT and teach the readers the older one.
"""

import json
from base64 import b64decode
from pathlib import Path

import pytest

from kinrec.jobs.backup import restore_backup
from kinrec.jobs.backup_file import read_backup
from kinrec.jobs.importing import import_changes
from kinrec.jobs.refresher import Refresher
from kinrec.replica.follower import Replica
from kinrec.settings import Settings
from service_tests.support.full_store import EVENT, PLAYS, opened, send

FOLDER = Path(__file__).with_name("format_1")


@pytest.fixture(scope="module")
def server(module_deployment):
    module_deployment.settings["key_prefix"] = "format-fixture"
    return module_deployment.serve("--no-refresher")


def load_keys(store):
    def decoded(fields):
        return {name: b64decode(value) for name, value in fields.items()}

    keys, client = json.loads((FOLDER / "keys.json").read_text()), store.connection.client
    with client.pipeline() as at_once:
        for key in client.keys("format-fixture:*"):
            at_once.delete(key)
        for key, fields in keys["hashes"].items():
            at_once.hset(key, mapping=decoded(fields))
        for key, entries in keys["streams"].items():
            for position, fields in entries.items():
                at_once.xadd(key, decoded(fields), position)
        at_once.execute()


def load_backup(store):
    restore_backup(store, read_backup(str(FOLDER / "store.backup"))[1], overwrite=True)


def assert_holds(found, recorded):
    """A later release may add fields."""
    if isinstance(recorded, dict):
        for name, value in recorded.items():
            assert_holds(found[name], value)
    elif isinstance(recorded, list):
        for pair in zip(found, recorded, strict=True):
            assert_holds(*pair)
    elif isinstance(recorded, float):
        assert abs(found - recorded) < 1e-4
    else:
        assert found == recorded


@pytest.mark.parametrize("load", [load_keys, load_backup])
def test_it_opens_whole_and_can_be_carried_on(server, module_deployment, load):
    with opened(module_deployment) as store:
        load(store)
        for path, recorded in json.loads((FOLDER / "answers.json").read_text()).items():
            assert_holds(send(server, "GET", path).json(), recorded)
        assert store.reports.latest("evaluate")["ndcg"] == 0.25
        assert import_changes(Replica(store), PLAYS, "again.csv").already_imported
        assert send(server, "POST", "/events", EVENT).json()["duplicates"] == 1

        server.rate(("zoe", "tent", 5))
        refresher = Refresher(store, Settings())
        while refresher.step():
            pass
    status = server.get("/status")
    assert (status["stale"], len(status["tables"])) == (0, 6)
    assert "cosine" in status["tuned"]
    assert server.get("/neighbours/zoe")["users"]
