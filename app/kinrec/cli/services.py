"""`kinrec serve`, `kinrec worker` and `kinrec demo`."""

from collections.abc import Callable
from typing import Any

import click

from kinrec.cli.console import note


def _address_options(command: Callable[..., None]) -> Callable[..., None]:
    host = click.option("--host", help="Default: 127.0.0.1. Any other needs KINREC_API_KEY.")
    return host(click.option("--port", type=int, help="Default: 8000.")(command))


@click.command()
@_address_options
@click.option("--workers", type=int, help="Processes that answer requests. Default: 1.")
@click.option("--no-refresher", is_flag=True, help="Leave refreshing to `kinrec worker`.")
def serve(no_refresher: bool, **flags: Any) -> None:
    """Serve the API, with the refresher beside it."""
    from kinrec.cli.server import check_address, run_server
    from kinrec.cli.session import load_settings

    settings = load_settings(refresher=False if no_refresher else None, **flags)
    check_address(settings)
    run_server(settings, lambda url: note(f"Serving on {url}; the routes are at {url}/docs"))


@click.command()
def worker() -> None:
    """Run the refresher alone. If several run, one works and the others stand by."""
    from kinrec.cli.processes import run_refresher
    from kinrec.cli.session import load_settings

    run_refresher(load_settings())


@click.command()
@_address_options
def demo(**flags: Any) -> None:
    """Serve a small sample shop from a store of its own."""
    from kinrec.cli.demo import run_demo
    from kinrec.cli.session import load_settings

    run_demo(load_settings(**flags))


COMMANDS = (serve, worker, demo)
