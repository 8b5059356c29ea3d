"""`kinrec evaluate`, `tune` and `validate`."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from kinrec.cli.console import json_option
from kinrec.cli.file_options import file_options
from kinrec.cli.tables import field_option
from kinrec.data.vocabulary import MAX_K, METHODS, TEXT_FIELDS
from kinrec.evaluation.options import BUDGET_SECONDS, LOCAL_COVERAGE, Protocol, Split, SplitKind

_Decorator = Callable[[Callable[..., None]], Callable[..., None]]


class _Number(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):  # which every range lets through
            self.fail("nan is not a number.", param, ctx)
        return number


def _option(name: str, type_: Any, default: object, help_: str) -> _Decorator:
    return click.option(name, type=type_, default=default, show_default=True, help=help_)


_SHARE = _Number(0, 1, min_open=True, max_open=True)
_min_support_option = click.option("--min-support", type=int, help="Default: KINREC_MIN_SUPPORT.")
_threads_option = click.option("--threads", type=int, help="By default, one per core.")
_html_option = click.option(
    "--html", type=click.Path(dir_okay=False, path_type=Path), help="Write a report with plots."
)
_SHARED = (
    click.argument("file", required=False),
    _option("--test-share", _SHARE, Split.test_share, "The share of ratings to hold out."),
    _option("--seed", click.IntRange(0, 2**32), Split.seed, "Of random splits."),
    _option("--n", click.IntRange(1, 100), Protocol.n, "The length of the lists."),
    _option("--threshold", _Number(0), Protocol.threshold, "The lowest relevant test rating."),
    _option("--budget", _Number(1), BUDGET_SECONDS, "Seconds for tuning."),
    _min_support_option,
    _threads_option,
    json_option,
)


def _shared_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_SHARED):
        command = option(command)
    return command


@click.command()
@click.option("--test", help="A file of held-out ratings, in place of a split.")
@click.option(
    "--measure",
    "measures",
    multiple=True,
    help="May repeat. Also auto, popular or tuned. Default: every rating measure.",
)
@click.option(
    "--method",
    "methods",
    type=click.Choice(METHODS),
    multiple=True,
    help="May repeat. Default: KINREC_METHOD.",
)
@click.option(
    "--k", "ks", type=click.IntRange(1, MAX_K), multiple=True, help="May repeat. Default: KINREC_K."
)
@field_option
@_option("--split", click.Choice(get_args(SplitKind)), Split.kind, "How to hold ratings out.")
@_option("--folds", click.IntRange(2, 100), Split.folds, "Of --split folds or blocks.")
@click.option("--all-items", is_flag=True, help="Rank every item, not only those in the test set.")
@click.option("--fill", is_flag=True, help="Complete short lists with popular items.")
@_option("--max-users", click.IntRange(2), Protocol.max_users, "Test a sample beyond this many.")
@_html_option
@_shared_options
@file_options
def evaluate(**flags: Any) -> None:
    """Measure accuracy, diversity and novelty on held-out ratings of FILE, or of the store.

    The measure `auto` tunes on the training part first. The service's answers do not change.
    """
    from kinrec.cli.evaluate import EvaluateFlags, run_evaluate

    run_evaluate(EvaluateFlags(**flags))


@click.command()
@click.option("--apply", is_flag=True, help="Build the winner and make it the service's default.")
@click.option("--undo", is_flag=True, help="Go back to the default before the last --apply.")
@click.option(
    "--split",
    type=click.Choice(["random", "time", "latest"]),
    help="By default, by time if there are timestamps.",
)
@_shared_options
@file_options
def tune(**flags: Any) -> None:
    """Search for the most accurate setting for the store's ratings, or those of FILE.

    The winner is reported beside the current setting, on ratings that the search never saw.
    """
    from kinrec.cli.tune import TuneFlags, run_tune

    run_tune(TuneFlags(**flags))


@click.command()
@click.option(
    "--measure", "measures", multiple=True, help="May repeat. Default: all that have data."
)
@click.option(
    "--field",
    "fields",
    type=click.Choice(TEXT_FIELDS),
    multiple=True,
    help="What text measures read. May repeat. Default: text, or both if no measure is named.",
)
@click.option("--k", type=click.IntRange(1, MAX_K), help="Neighbours per item. Default: KINREC_K.")
@_option("--coverage", _Number(0, 1, min_open=True), LOCAL_COVERAGE, "Of local accuracy.")
@click.option(
    "--clusters", type=click.IntRange(2, 1000), help="Per map. By default, by the catalogue's size."
)
@_html_option
@_min_support_option
@_threads_option
@json_option
def validate(**flags: Any) -> None:
    """Compare item measures by how well they find the catalogue's categories.

    No measure sees the categories. The service's answers do not change.
    """
    from kinrec.cli.validate import ValidateFlags, run_validate

    run_validate(ValidateFlags(**flags))


COMMANDS = (evaluate, tune, validate)
