"""`kinrec import` and `kinrec export`."""

from typing import Any

import click

from kinrec.cli.console import json_option, note, print_json, progress_bar, waiting
from kinrec.cli.file_options import file_options, shown_name
from kinrec.errors import InvalidInput
from kinrec.files.options import EXPORT_FORMATS, ReadOptions


@click.command("import")
@click.argument("file")
@click.option("--kind", type=click.Choice(["ratings"]), default="ratings", help="What FILE holds.")
@file_options
@json_option
def import_(file: str, kind: str, read_options: ReadOptions, as_json: bool) -> None:
    """Import ratings from CSV, JSON, JSON Lines, Parquet or xlsx; "-" is standard input.

    The whole file is checked before anything is written. Options are needed only where the file
    leaves a doubt.
    """
    from kinrec.cli.session import load_settings, loaded_replica
    from kinrec.files.ratings import read_ratings
    from kinrec.jobs.importing import import_changes

    settings = load_settings()
    with waiting("Reading"):
        read = read_ratings(file, read_options)
    with loaded_replica(settings) as replica, progress_bar("Writing", read.accepted) as progress:
        written = import_changes(replica, read.changes, shown_name(file), progress)

    counted = ("rows", "accepted", "pairs", "repeated", "not_above_zero", "skipped", "rejected")
    report = {field: getattr(read, field) for field in (*counted, "columns", "encoding")}
    report |= written._asdict() | {"problems": [problem._asdict() for problem in read.problems]}
    if as_json:
        print_json(report)
    else:
        click.echo(_summary(report, read.unit))


def _summary(report: dict[str, Any], unit: str) -> str:
    columns = ", ".join(f"{role} = {column}" for role, column in report["columns"].items())
    lines = [
        f"Columns: {columns}" + (f" ({report['encoding']})" if report["encoding"] else ""),
        f"{report['accepted']:>12,} accepted, making {report['pairs']:,} user and item pairs",
        f"{report['repeated']:>12,} of them repeated a pair",
        f"{report['not_above_zero']:>12,} of them not above zero",
        f"{report['skipped']:>12,} skipped for having no user",
        f"{report['rejected']:>12,} rejected",
        *(f"{'':13}{unit} {p['line']}: {p['reason']}" for p in report["problems"]),
    ]
    if report["superseded"]:
        lines.insert(4, f"{report['superseded']:>12,} of them superseded by another rating")
    if report["already_imported"]:
        lines.append("These counts were imported before, so nothing was added.")
    return "\n".join(lines)


@click.command()
@click.argument("file", default="-")
@click.option(
    "--format",
    "file_format",
    type=click.Choice(EXPORT_FORMATS),
    help="By default, as FILE's name says, else CSV.",
)
@json_option
def export(file: str, file_format: str | None, as_json: bool) -> None:
    """Write every rating to FILE, or to standard output, as `import` reads it back."""
    from kinrec.cli.session import load_settings, loaded_replica
    from kinrec.files.export import write_ratings

    if as_json and file == "-":
        raise InvalidInput("--json takes standard output for the report, so name a FILE")
    with loaded_replica(load_settings()) as replica:
        ratings = replica.state.matrix.contents()
    with waiting("Writing"):
        write_ratings(ratings, file, file_format)
    if as_json:
        print_json({"ratings": len(ratings)})
    elif file != "-":
        note(f"Wrote {len(ratings):,} ratings to {click.format_filename(file)}")


COMMANDS = (import_, export)
