"""The choices that define an experiment. Light to import, so that `--help` stays fast."""

from dataclasses import dataclass
from typing import Literal

SplitKind = Literal["random", "folds", "blocks", "time", "latest"]

AUTO, POPULAR = "auto", "popular"
BUDGET_SECONDS = 180
SIGNIFICANT = 0.01
LOCAL_COVERAGE = 0.95  # at which `validate` takes local accuracy


@dataclass(frozen=True)
class Split:
    kind: SplitKind = "random"
    test_share: float = 0.2
    folds: int = 5
    seed: int = 0

    def __str__(self) -> str:
        share = f"{self.test_share:.0%}"
        return {
            "random": f"a random {share} of each user's ratings (seed {self.seed})",
            "folds": f"each of {self.folds} random folds (seed {self.seed})",
            "blocks": f"each of {self.folds} blocks of the file",
            "time": f"the latest {share} of all ratings",
            "latest": f"the latest {share} of each user's ratings",
        }[self.kind]


@dataclass(frozen=True)
class Protocol:
    """How lists are made and judged. The defaults are the paper's."""

    n: int = 10
    threshold: float = 0.0  # a relevant test rating is above 0, and at least this
    all_items: bool = False  # rank the whole catalogue, not only the items in the test set
    fill: bool = False  # complete short lists with popular items, as the service does
    max_users: int = 50_000  # beyond it, a sample of the test users
