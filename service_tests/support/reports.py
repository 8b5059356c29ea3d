"""What the experiments leave in the store."""

from contextlib import closing

from kinrec.store.connection import Connection
from kinrec.store.reports import Reports


def saved_report(deployment, kind):
    settings = deployment.settings
    with closing(Connection(settings["redis_url"], settings["key_prefix"])) as connection:
        return Reports(connection).latest(kind)
