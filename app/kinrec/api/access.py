"""Who may call: the holder of the API key or, without one, programs on this machine."""

import hmac
import ipaddress
import secrets
import tempfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from kinrec.errors import InvalidInput
from kinrec.settings import Settings

DOCS_ASSETS = "/docs/assets"
# A browser cannot send a key when it opens the docs, and they hold no data.
OPEN_PATHS = frozenset({"/", "/healthz", "/readyz", "/docs", "/openapi.json"})

_Headers = dict[bytes, bytes]


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def find_api_key(settings: Settings) -> str | None:
    """KINREC_API_KEY, or else the content of KINREC_API_KEY_FILE, which is made if missing."""
    if settings.api_key:
        return settings.api_key.get_secret_value()
    path = settings.api_key_file
    if path is None:
        return None
    try:
        if not path.exists():
            _write_new_key(path)
        key = path.read_text().strip()
    except (OSError, UnicodeDecodeError) as error:
        raise InvalidInput(f"cannot use KINREC_API_KEY_FILE: {error}") from None
    if not key:
        raise InvalidInput(f"KINREC_API_KEY_FILE {path} is empty; remove it to get a random key")
    return key


def _write_new_key(path: Path) -> None:
    """Linking a finished file lets servers that start together agree on one key."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        print(secrets.token_urlsafe(32), file=draft, flush=True)
        with suppress(FileExistsError):
            path.hardlink_to(draft.name)


class Gate:
    def __init__(self, app: ASGIApp, key: str | None) -> None:
        self._app = app
        self._key = key.encode() if key else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "http":
            headers = dict(scope["headers"])
            if self._key:
                refusal = _check_key(self._key, scope["path"], headers)
            else:
                refusal = _check_local(headers)
        await (refusal or self._app)(scope, receive, send)


def _check_key(key: bytes, path: str, headers: _Headers) -> JSONResponse | None:
    scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), key):
        return None
    if path in OPEN_PATHS or path.startswith(DOCS_ASSETS + "/"):
        return None
    detail = "the API key is wrong" if given else "send the API key as `Authorization: Bearer KEY`"
    return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})


def _check_local(headers: _Headers) -> JSONResponse | None:
    """A page can reach loopback through the visitor's browser, also by rebinding its own name."""
    host = headers.get(b"host", b"")
    # Images and scripts carry no Origin. Following a link to the service does no harm.
    embedded = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site") and (
        headers.get(b"sec-fetch-dest") != b"document"
    )
    if not _names_loopback(host):
        cause = "requests must be addressed to localhost or a loopback address"
    elif embedded or headers.get(b"origin", b"http://" + host) != b"http://" + host:
        cause = "pages from other origins cannot call this service"
    else:
        return None
    return JSONResponse({"detail": f"without KINREC_API_KEY, {cause}"}, 403)


@lru_cache(16)
def _names_loopback(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit("//" + host.decode("latin-1")).hostname or "")
    except ValueError:
        return False
