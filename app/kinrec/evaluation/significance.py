"""Whether a difference between two settings could be chance."""

import numpy as np

from kinrec.data.arrays import Floats

_PERMUTATIONS = 10_000
_SIGNS_AT_ONCE = 4_000_000


def p_values(differences: Floats) -> Floats:
    """Two-sided paired permutation tests, one per row of differences between the same users.

    SciPy's takes seconds for each row. Here all share the random signs, in one matrix product.
    """
    columns = differences[:, differences.any(axis=0)].T.astype(np.float32)
    # The allowance lets a permutation that ties count, however its sum was rounded.
    observed = np.abs(columns.sum(axis=0, dtype=float)) - 1e-6 * np.abs(columns).sum(axis=0)
    chance, as_large = np.random.default_rng(0), np.zeros(len(differences))
    step = _SIGNS_AT_ONCE // (len(columns) + 1) + 1
    for done in range(0, _PERMUTATIONS, step):
        flips = chance.integers(2, size=(min(step, _PERMUTATIONS - done), len(columns)), dtype=bool)
        signs = 1 - 2 * flips.astype(np.float32)
        as_large += (np.abs(signs @ columns) >= observed).sum(axis=0)
    return (as_large + 1) / (_PERMUTATIONS + 1)
