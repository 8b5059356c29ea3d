import json

RATINGS = "user,item\nann,tea\nbob,tea\n"


def status(deployment, monkeypatch, **settings):
    """The document, and whether the ratings had to be loaded for it."""
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    done = deployment.run("status", "--json", **settings)
    monkeypatch.delenv("PYTHONPROFILEIMPORTTIME")
    return json.loads(done.stdout), "numpy" in done.stderr


def test_kept_counts_are_used_only_while_they_hold(deployment, monkeypatch):
    deployment.run("import", "-", stdin=RATINGS)
    found, loaded = status(deployment, monkeypatch)
    assert (found["ratings"], found["stale"], loaded) == (2, 3, False)

    found, loaded = status(deployment, monkeypatch, measure="cosine")
    assert ({table["measure"] for table in found["tables"]}, loaded) == ({"cosine"}, True)

    deployment.serve("--no-refresher").rate(("cat", "jam"))
    for must_load in (True, False):
        found, loaded = status(deployment, monkeypatch)
        assert (found["ratings"], found["stale"], loaded) == (3, 5, must_load)
