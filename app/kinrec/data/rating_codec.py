"""One user's ratings as bytes: about six each, where plain arrays take 21. Nothing is rounded.

Snapshots hold these bytes, so they are part of the stored format. For each rating, in item order:

- a tag: twice the value's code, plus 1 for a total of counts;
- the value, unless the code holds it;
- twice the gap from the previous item, plus 1 if the next number is in seconds;
- the step from the previous timestamp.

Numbers are varints (LEB128), and the signed ones are zigzag-encoded.
"""

import numpy as np

from kinrec.data.arrays import Bytes
from kinrec.data.changes import Kind
from kinrec.data.sparse import END, START, Rows
from kinrec.jit import borrowing_kernel

MOST_BYTES = 1 + 10 + 5 + 10  # of one rating
# The codes below these two are the half steps from −10 up.
_THOUSANDTHS, _FLOAT_BITS = 126, 127
_CODE_OF_ZERO = 20
_SECOND = 1_000_000
_ONE, _SEVEN, _MORE = np.uint64(1), np.uint64(7), np.uint64(128)


@borrowing_kernel
def encode_row(rows: Rows, row: int, target: Bytes) -> int:
    """Write the row at the start of `target`, and return its size."""
    at, item, moment = np.uint64(0), np.uint64(0), np.uint64(0)
    for cell in range(np.uint64(rows.spans[row, START]), np.uint64(rows.spans[row, END])):
        record = rows.values[cell]
        value, code = record["value"], _value_code(record["value"])
        target[at] = 2 * code + (record["kind"] == Kind.TOTAL.value)
        at += _ONE
        if code == _THOUSANDTHS:
            at = _write(target, at, _zigzag(np.int64(np.rint(value * 1000))))
        elif code == _FLOAT_BITS:
            at = _write(target, at, np.float64(value).view(np.uint64))
        step = np.int64(np.uint64(record["timestamp"]) - moment)  # wraps around, for UNDATED
        in_seconds = step % _SECOND == 0
        at = _write(target, at, (rows.columns[cell] - item) << _ONE | np.uint64(in_seconds))
        at = _write(target, at, _zigzag(step // _SECOND if in_seconds else step))
        item, moment = np.uint64(rows.columns[cell]), np.uint64(record["timestamp"])
    return np.int64(at)  # type: ignore[return-value]


@borrowing_kernel
def decode_row(source: Bytes, rows: Rows, row: int) -> None:
    """Fill the row, whose span says how many ratings it has."""
    at, item, moment = np.uint64(0), np.uint64(0), np.uint64(0)
    for cell in range(np.uint64(rows.spans[row, START]), np.uint64(rows.spans[row, END])):
        record, code = rows.values[cell], np.int64(source[at]) >> 1
        record["kind"] = Kind.TOTAL.value if source[at] & 1 else Kind.RATING.value
        at += _ONE
        if code < _THOUSANDTHS:
            record["value"] = (code - _CODE_OF_ZERO) / 2
        else:
            number, at = _read(source, at)
            if code == _THOUSANDTHS:
                record["value"] = _signed(number) / 1000
            else:
                record["value"] = np.uint64(number).view(np.float64)
        gap, at = _read(source, at)
        step, at = _read(source, at)
        item += gap >> _ONE
        moment += np.uint64(_signed(step) * (_SECOND if gap & _ONE else 1))
        rows.columns[cell], record["timestamp"] = item, np.int64(moment)


@borrowing_kernel
def _value_code(value: float) -> int:
    halves = np.rint(value * 2)
    if halves / 2 == value and 0 <= halves + _CODE_OF_ZERO < _THOUSANDTHS:
        return int(halves) + _CODE_OF_ZERO
    fits = abs(value) < 1e12 and np.rint(value * 1000) / 1000 == value
    return _THOUSANDTHS if fits else _FLOAT_BITS


@borrowing_kernel
def _zigzag(number: np.int64) -> np.uint64:
    return np.uint64(number) << _ONE ^ np.uint64(number >> 63)


@borrowing_kernel
def _signed(number: np.uint64) -> np.int64:
    return np.int64(number >> _ONE) ^ -np.int64(number & _ONE)


@borrowing_kernel
def _write(target: Bytes, at: np.uint64, number: np.uint64) -> np.uint64:
    while number >= _MORE:
        target[at] = number | _MORE
        number >>= _SEVEN
        at += _ONE
    target[at] = number
    return at + _ONE


@borrowing_kernel
def _read(source: Bytes, at: np.uint64) -> tuple[np.uint64, np.uint64]:
    number, shift = np.uint64(0), np.uint64(0)
    while True:
        byte = np.uint64(source[at])
        number |= (byte & ~_MORE) << shift
        at += _ONE
        if byte < _MORE:
            return number, at
        shift += _SEVEN
