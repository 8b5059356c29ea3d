"""The right answers: which items are in which categories."""

from collections import Counter

import numpy as np
from scipy.sparse import csr_array

from kinrec.data.arrays import Indices, Integers, Mask
from kinrec.data.catalogue import Catalogue
from kinrec.errors import InvalidInput

_PAIRS_AT_ONCE = 100_000
_RANDOM_PAIRS = 500_000


class Categories:
    def __init__(self, catalogue: Catalogue, tie_keys: Integers) -> None:
        by_item = [set(catalogue.get(row).categories) for row in range(len(tie_keys))]
        sizes = Counter(name for names in by_item for name in names)
        _require_enough(sizes, len(catalogue.items))
        self.names = sorted(sizes, key=lambda name: (-sizes[name], name))  # the largest first
        numbers = {name: number for number, name in enumerate(self.names)}
        columns = [
            number for names in by_item for number in sorted(map(numbers.__getitem__, names))
        ]
        lengths = np.array([len(names) for names in by_item])
        self.members = csr_array(  # items × categories
            (np.ones(len(columns), bool), columns, np.append(0, np.cumsum(lengths)))
        )
        self.judged: Mask = lengths > 0
        self.item_count = int(self.judged.sum())
        self.tie_keys = tie_keys

    def agreement(self, ones: Indices, others: Indices) -> float:
        """The share of the pairs that have a category in common."""
        agreeing = 0
        for start in range(0, len(ones), _PAIRS_AT_ONCE):
            block = slice(start, start + _PAIRS_AT_ONCE)
            common = self.members[ones[block]].multiply(self.members[others[block]])
            agreeing += int(np.count_nonzero(np.diff(common.indptr)))
        return agreeing / len(ones)

    def chance(self) -> float:
        """The agreement of random pairs."""
        items = np.flatnonzero(self.judged).astype(np.uint32)
        items, random = items[np.argsort(self.tie_keys[items])], np.random.default_rng(0)
        ones = random.integers(len(items), size=_RANDOM_PAIRS)
        others = (ones + random.integers(1, len(items), _RANDOM_PAIRS)) % len(items)
        return self.agreement(items[ones], items[others])


def _require_enough(sizes: Counter[str], described: int) -> None:
    if not sizes:
        found = f"none of the {described:,} items has one" if described else "there is no catalogue"
        raise InvalidInput(
            f"validation needs categories, and {found}: run `kinrec import FILE --kind items` on "
            "a file with a category column"
        )
    if len(sizes) == 1:
        raise InvalidInput(
            "validation needs at least two categories, and the catalogue has only "
            f"{next(iter(sizes))!r}"
        )
    if max(sizes.values()) == 1:
        raise InvalidInput(
            "validation needs items that share a category, and each of the "
            f"{len(sizes):,} categories has one item"
        )
