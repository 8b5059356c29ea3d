"""Results as rows of text, for the terminal and the report alike."""

from kinrec.evaluation.comparison import Result
from kinrec.evaluation.options import SIGNIFICANT

_METRICS = {
    "ndcg": "nDCG",
    "precision": "precision",
    "recall": "recall",
    "coverage": "coverage",
    "gini": "Gini",
    "msi": "MSI",
}


def summary_table(results: list[Result]) -> tuple[list[str], list[list[str]]]:
    """A header and its rows, the most accurate first."""
    header = ["measure", "method", "k", *_METRICS.values(), f"beats (p < {SIGNIFICANT})"]
    rows = [
        [
            *(str(part or "") for part in result.label),
            *(f"{getattr(result.metrics, name):.4f}" for name in _METRICS),
            ", ".join(result.beats),
        ]
        for result in sorted(results, key=lambda result: -result.metrics.ndcg)
    ]
    return header, rows


def recipe_notes(results: list[Result]) -> list[str]:
    """What the rows that are not one plain measure stand for."""
    return [
        f"{result.label.measure}: {recipe}"
        for result in results
        if result.label.is_recipe
        for recipe in dict.fromkeys(result.recipes)
    ]
