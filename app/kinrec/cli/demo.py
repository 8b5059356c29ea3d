"""The demo: a sample shop, served from a private Redis of its own."""

import json

import click

from kinrec.api.keys import find_api_key
from kinrec.cli.server import check_address, run_server
from kinrec.cli.session import compile_kernels, loaded_replica
from kinrec.jobs.demo_shop import EXAMPLE_ITEM, EXAMPLE_NEW_ITEM, EXAMPLE_USER, demo_ratings
from kinrec.jobs.importing import import_changes
from kinrec.jobs.refresher import Refresher
from kinrec.settings import Settings


def run_demo(settings: Settings) -> None:
    settings = settings.model_copy(
        update={"redis_url": None, "data_dir": settings.data_dir / "demo"}
    )
    check_address(settings)
    curl = "curl -H 'Authorization: Bearer YOUR_KEY'" if find_api_key(settings) else "curl"
    with loaded_replica(settings) as replica:
        compile_kernels()
        import_changes(replica, demo_ratings(), "the demo shop")
        Refresher(replica.store, settings).step()
        run_server(settings, lambda url: click.echo(_invitation(url, curl)))


def _invitation(url: str, curl: str) -> str:
    rating = json.dumps({"user": EXAMPLE_USER, "item": EXAMPLE_NEW_ITEM, "rating": 5})
    return f"""
The demo shop is open, with campers, baristas, bakers, gardeners, cyclists and painters. Try:

  {curl} {url}/recommend/{EXAMPLE_USER}
  {curl} {url}/similar/{EXAMPLE_ITEM}
  {curl} {url}/neighbours/{EXAMPLE_USER}
  {curl} {url}/ratings -H 'Content-Type: application/json' -d '{rating}'

Every route is at {url}/docs
For your own data: `kinrec import FILE`, then `kinrec serve`. Ctrl-C stops the demo.
"""
