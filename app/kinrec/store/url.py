"""Checking KINREC_REDIS_URL without ever quoting it."""

from urllib.parse import parse_qsl, urlsplit

import redis

from kinrec.errors import InvalidInput

# The library takes others, such as `protocol`, that would change the shape of its replies.
_OPTIONS = ("db", "username", "password", "client_name", "health_check_interval", "socket_", "ssl_")


def check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        # After a raw / ? or #, a password's start would pass for the address, which errors show.
        if parts.scheme != "unix" and "@" in parts.path + parts.query + parts.fragment:
            raise ValueError
        if not all(name.startswith(_OPTIONS) for name, _ in parse_qsl(parts.query)):
            raise TypeError
        redis.ConnectionPool.from_url(url).make_connection()
    except ValueError:
        raise InvalidInput(
            "KINREC_REDIS_URL must look like redis://[[user]:password@]host:port/db, rediss://… or "
            "unix:///path, with the password percent-encoded"
        ) from None
    except (TypeError, redis.RedisError):
        raise InvalidInput(
            "KINREC_REDIS_URL has an option that cannot be used: there are db, client_name, "
            "socket_…, and with rediss:// ssl_ca_certs, ssl_certfile, ssl_keyfile and other ssl_…"
        ) from None
