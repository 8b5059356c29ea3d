import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinrec.data.timestamps import parse_timestamp

MIDNIGHT = 1_706_659_200_000_000  # 2024-01-31
HOUR = 3_600_000_000


@pytest.mark.parametrize(
    ("value", "after_midnight"),
    [
        (1706659200, 0),
        (1706659200.25, 250_000),
        (" 1706659200.000001 ", 1),
        ("1706659200123", 123_000),
        (1706659200000007, 7),
        (1706659200000007000, 7),
        (20240131, 0),
        ("20240131020000", 2 * HOUR),
        ("2024-01-31", 0),
        ("2024-01-31T02:00:00.000005Z", 2 * HOUR + 5),
        ("2024-01-31 02:00+01:30", HOUR // 2),
        ("2024-01-31 02:00:00 UTC", 2 * HOUR),
        ("2024/01/31 2:00 PM", 14 * HOUR),
        ("31/01/2024", 0),
        ("1/31/2024 2:00", 2 * HOUR),
        ("1/31/24", 0),
        ("31.01.2024 02:00", 2 * HOUR),
        ("31 January 2024", 0),
        ("31-Jan-24", 0),
        ("Wed, 31 Jan 2024 02:00:00 GMT", 2 * HOUR),
        ("Wed Jan 31 2024 02:00:00 GMT+0100", HOUR),
    ],
)
def test_spellings(value, after_midnight):
    assert parse_timestamp(value) == MIDNIGHT + after_midnight


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("01/02/2024", "ambiguous: it could be 2024-01-02 or 2024-02-01"),
        ("Mon 01/02/2024", "ambiguous"),
        ("24-01-31", "ambiguous"),
        ("31/02/2024", "not a real date"),
        ("March 2024", "lacks"),
        ("10:30", "lacks"),
        ("2024-01-31 10:00 CST", "zone CST"),
        ("0001-01-01T00:00+05:00", "outside"),
        ("yesterday", "not a date"),
        ("", "not a date"),
        (True, "not a date"),
        (float("nan"), "out of range"),
        (10**400, "out of range"),
        ("9" * 500, "too long"),
    ],
)
def test_refusals_name_the_cause(value, cause):
    with pytest.raises(ValueError, match=cause):
        parse_timestamp(value)


def test_an_order_settles_an_ambiguous_date():
    assert parse_timestamp("01/02/2024", "day-first") == MIDNIGHT + 24 * HOUR
    assert parse_timestamp("02/01/2024", "month-first") == MIDNIGHT + 24 * HOUR


def test_the_future_is_left_to_the_store():
    assert parse_timestamp("9999-12-31") == 253_402_214_400_000_000


@given(st.text() | st.text("0123456789-/:. TZ+eJanPM") | st.floats() | st.integers())
def test_anything_fits_int64_or_is_a_value_error(value):
    try:
        microseconds = parse_timestamp(value)
    except ValueError:
        return
    assert abs(microseconds) < 2**62
