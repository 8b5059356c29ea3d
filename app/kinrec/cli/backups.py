"""`kinrec backup` and `kinrec restore`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kinrec.cli.console import json_option, note, print_json, waiting
from kinrec.errors import InvalidInput

if TYPE_CHECKING:
    from kinrec.jobs.backup_file import Summary


@click.command()
@click.argument("file")
@json_option
def backup(file: str, as_json: bool) -> None:
    """Write everything in the store, as of one moment, to FILE; "-" is standard output.

    The service can go on reading and writing meanwhile.
    """
    from kinrec.cli.session import load_settings, loaded_replica
    from kinrec.files.output import output_stream
    from kinrec.jobs.backup import take_backup
    from kinrec.jobs.backup_file import write_backup

    if file == "-" and as_json:
        raise InvalidInput("--json takes standard output for the report, so name a FILE")
    if file == "-" and sys.stdout.isatty():
        raise InvalidInput("a backup is binary: redirect the output, and give docker compose -T")
    with loaded_replica(load_settings()) as replica, waiting("Writing"):
        if not replica.state.written_at and Path(file).is_file() and Path(file).stat().st_size:
            raise InvalidInput(f"the store is empty, so {file} is left as it is")
        with output_stream(file, mode=0o600) as stream:
            summary, image = take_backup(replica)
            write_backup(stream, summary, image)
    _report("Backed up", summary, as_json)


@click.command()
@click.argument("file")
@click.option("--force", is_flag=True, help="Replace whatever the store holds.")
@json_option
def restore(file: str, force: bool, as_json: bool) -> None:
    """Fill an empty store from a backup; "-" is standard input.

    The whole file is checked before anything changes. Running servers switch over by themselves.
    """
    from kinrec.cli.session import load_settings
    from kinrec.jobs.backup import restore_backup
    from kinrec.jobs.backup_file import read_backup
    from kinrec.store.access import open_store

    settings = load_settings()
    with waiting("Restoring"):
        summary, image = read_backup(file)
        with open_store(settings) as store:
            restore_backup(store, image, force)
    _report("Restored", summary, as_json)


def _report(verb: str, summary: "Summary", as_json: bool) -> None:
    from msgspec.structs import asdict

    if as_json:
        print_json(asdict(summary))
    else:
        note(
            f"{verb} {summary.ratings:,} ratings by {summary.users:,} users and "
            f"{len(summary.tables)} tables, as of {summary.taken_at}"
        )


COMMANDS = (backup, restore)
