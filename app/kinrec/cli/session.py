"""What most commands begin with."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kinrec.cli.console import waiting
from kinrec.errors import InvalidInput
from kinrec.neighbours.specs import known_measure
from kinrec.replica.follower import Replica
from kinrec.replica.warm_up import warm_up
from kinrec.settings import Settings
from kinrec.store.access import open_store


def load_settings(**flags: Any) -> Settings:
    settings = Settings.load(**flags)
    try:
        known_measure(settings.measure)
    except InvalidInput as error:
        raise InvalidInput(f"KINREC_MEASURE: {error}") from None
    return settings


@contextmanager
def loaded_replica(settings: Settings) -> Iterator[Replica]:
    with open_store(settings) as store:
        replica = Replica(store)
        with waiting("Loading the store"):
            replica.catch_up()
        yield replica


def compile_kernels() -> None:
    with waiting("Compiling, on the first run only"):
        warm_up()
