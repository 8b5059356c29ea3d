"""The API key, and the settings that are unsafe without it."""

import ipaddress
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from kinrec.errors import InvalidInput
from kinrec.settings import Settings


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def check_exposure(settings: Settings) -> None:
    key = find_api_key(settings)
    if key is None and not is_loopback(settings.host):
        raise InvalidInput(
            f"{settings.host} can be reached from other machines: set KINREC_API_KEY, "
            "or use 127.0.0.1"
        )
    if key is None and (settings.cors_origins or settings.publishable_key or settings.token_secret):
        raise InvalidInput(
            "KINREC_CORS_ORIGINS, KINREC_PUBLISHABLE_KEY and KINREC_TOKEN_SECRET are for pages on "
            "other origins, which could do anything while there is no key: set KINREC_API_KEY"
        )
    secret = settings.token_secret and settings.token_secret.get_secret_value()
    if settings.publishable_key and settings.publishable_key in (key, secret):
        raise InvalidInput("KINREC_PUBLISHABLE_KEY is public, so it must differ from the secrets")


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
