"""After an erasure, the id is in no answer, no key and no file."""

import time
from contextlib import closing

import redis

from kinrec.store.private.folder import Folder
from service_tests.support.processes import Deployment, wait_for

USER, ITEM = "erased-person@example.org", "erased-product"
PATHS = [
    "/neighbours/ann?explain=true",
    "/recommend/ann?explain=true",
    "/recommend/bob?explain=true&method=item",
    "/similar/tent?explain=true",
    "/ratings/bob",
    "/popular?window=7d",
    "/trending",
]


def in_redis(folder):
    """Every key and value, read by type, since DUMP compresses."""
    with redis.Redis(unix_socket_path=str(Folder(folder).socket), protocol=2) as client:
        readers = {b"hash": client.hgetall, b"stream": client.xrange, b"string": client.get}
        keys = {key: client.type(key) for key in client.scan_iter()}
        return repr({key: readers[kind](key) for key, kind in keys.items() if kind != b"none"})


def in_files(folder):
    contents = []
    for file in folder.rglob("*"):
        try:
            contents.append(file.read_bytes())
        except OSError:  # a folder, the socket, or a file that Redis has just replaced
            continue
    return b"".join(contents).decode("latin-1")


def test_no_trimmed_entry_keeps_an_erased_id_while_writes_go_on(own_redis, tmp_path):
    # Redis copies a stream's nodes into its files as they are, with what was trimmed from them.
    store = own_redis("--aof-use-rdb-preamble", "yes", "--rdbcompression", "no")
    with closing(Deployment(tmp_path, redis_url=store.url)) as deployment:
        server = deployment.serve()
        server.settle()
        server.rate((USER, "tent"))
        assert USER in in_files(store.folder)
        server.http.delete(f"/users/{USER}")

        def is_erased():
            server.rate(("bob", "tent", 0))
            time.sleep(0.3)  # few enough writes that the node of the erasure does not fill up
            return not server.get("/status")["erasing"]

        wait_for(is_erased, "the erasure")
        wait_for(lambda: USER not in in_files(store.folder), "the old files' removal", seconds=5)


def test_an_erased_user_and_item_leave_no_trace(deployment, tmp_path):
    del deployment.settings["redis_url"]
    folder, file = deployment.settings["data_dir"], tmp_path / "ratings.csv"
    rows = (f"{u},{i},5" for u in (USER, "bob", "cat") for i in ("tent", "stove", ITEM))
    file.write_text("\n".join(["user,item,rating", *rows, "ann,tent,4"]))
    deployment.run("import", file)
    server = deployment.serve()
    server.http.put(f"/items/{ITEM}", json={"title": f"The {ITEM}"})
    for user, item in ((USER, "map"), ("dan", ITEM)):
        server.http.post("/events", json={"user": user, "item": item, "type": "view", "id": USER})
    server.settle()

    for id_, path in ((USER, f"/users/{USER}"), (ITEM, f"/items/{ITEM}")):
        places = (
            lambda: "".join(server.http.get(path).text for path in PATHS),
            lambda: in_redis(folder),
            lambda: in_files(folder),
        )
        assert [id_ in place() for place in places] == [True] * 3
        assert server.http.delete(path).status_code == 204
        assert id_ not in places[0]()
        assert server.get("/status")["erasing"]
        wait_for(lambda: not server.get("/status")["erasing"], "the erasure")
        assert [id_ in place() for place in places] == [False] * 3
        assert id_ not in server.output

    assert server.http.get(f"/similar/{ITEM}").status_code == 404
    server.rate((USER, "stove"))
    server.kill()
    restarted = deployment.serve("--no-refresher")
    assert [entry["item"] for entry in restarted.get(f"/ratings/{USER}")["ratings"]] == ["stove"]
    assert {entry["item"] for entry in restarted.get("/ratings/bob")["ratings"]} == {
        "tent",
        "stove",
    }
