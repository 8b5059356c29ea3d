import math

import numpy as np
import pytest

from kinrec.measures.logarithm import log


def test_it_is_right_to_13_digits():
    random = np.random.default_rng(0)
    near_one = 1 + random.uniform(-1, 1, 1000) * 10.0 ** random.uniform(-15, 0, 1000)
    for x in (1.0, math.sqrt(2), math.sqrt(0.5), *near_one, *10 ** random.uniform(-300, 300, 1000)):
        assert log(x) == pytest.approx(math.log(x), rel=1e-13, abs=0)


@pytest.mark.parametrize("x", [0.0, -1.0, math.inf, math.nan])
def test_it_has_no_value_outside_the_positive_numbers(x):
    assert math.isnan(log(x))
