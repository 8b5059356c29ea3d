import secrets

import pytest

from kinrec.store.access import Store
from kinrec.store.connection import Connection


@pytest.fixture
def store(shared_redis):
    connection = Connection(shared_redis.url, secrets.token_hex(4))
    yield Store(connection)
    connection.close()
