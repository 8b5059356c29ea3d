"""Verdicts as rows of text, for the terminal, the report and the dashboard alike."""

from typing import Any

_HEADER = (
    *("measure", "coverage", "best neighbour", "local accuracy", "cluster z", "Herfindahl"),
    *("best F1", "P at 80%", "clusters", "largest"),
)


def describe(items: int, categories: int, chance: float) -> str:
    return (
        f"{items:,} items in {categories:,} categories. "
        f"Two items picked at random share one {chance:.1%} of the time."
    )


def label_of(measure: str, field: str | None) -> str:
    return f"{measure} (tags)" if field == "tags" else measure


def summary_table(rows: list[dict[str, Any]]) -> tuple[list[str], list[list[str]]]:
    """Of verdicts as JSON."""
    return list(_HEADER), [_cells(row) for row in rows]


def _cells(row: dict[str, Any]) -> list[str]:
    return [
        label_of(row["measure"], row["field"]),
        f"{row['coverage']:.1%}",
        f"{row['best_neighbour']:.3f}",
        f"{row['local_accuracy']:.3f} at {row['local_coverage']:.0%}",
        "" if row["cluster_z"] is None else f"{row['cluster_z']:.1f}",
        *(f"{row[name]:.3f}" for name in ("herfindahl", "best_f1", "precision_at_80")),
        *(f"{row[name]:,}" for name in ("clusters", "largest_cluster")),
    ]
