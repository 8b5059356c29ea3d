"""A logarithm that vectorises. A call of the C library's would keep a formula's loop scalar."""

import math

import numpy as np

from kinrec.measures.definition import formula

_MANTISSA_BITS = 52
_ROOT_OF_A_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LOG_2 = math.log(2)
_SERIES = tuple(2 / odd for odd in range(15, 1, -2))


@formula
def log(x: float) -> float:
    """Right to 13 digits for normal numbers above 0, and NaN from 0 down.

    With x = 2^e m and m between √½ and √2, log m = 2 artanh s, where s = (m − 1) / (m + 1) is so
    small that eight terms of the series are enough.
    """
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_OF_A_HALF) >> _MANTISSA_BITS
    m = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)
    s, tail = (m - 1) / (m + 1), 0.0
    for coefficient in _SERIES:
        tail = (tail + coefficient) * (s * s)
    return exponent * _LOG_2 + (2 * s + s * tail) + (0.0 if 0 < x < math.inf else math.nan)
