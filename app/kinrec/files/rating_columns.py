"""Decides which columns hold ratings, and asks wherever a guess could misread the file."""

import re
from collections.abc import Mapping

from kinrec.errors import InvalidInput
from kinrec.files.columns import Vocabulary, listed_columns, match_columns
from kinrec.files.content import Content, column_content
from kinrec.files.header import name_key
from kinrec.files.table import Table

TOTAL_COLUMN = "count_total"

_PEOPLE = "customer client member visitor reviewer reader listener account person profile"
_THINGS = "product movie film book article song track artist game anime video business recipe"


def id_names(stems: str) -> list[str]:
    endings = ("id", "no", "number", "code", "key", "uuid", "idx")
    return [stem + ending for stem in stems.split() for ending in endings]


def plain_names(stems: str) -> list[str]:
    return [stem + ending for stem in stems.split() for ending in ("", "s", "name", "title")]


VOCABULARY: Vocabulary = {
    "user": (
        id_names("user"),
        ["user"],
        [*id_names(_PEOPLE), "uid"],
        plain_names(f"user {_PEOPLE}"),
    ),
    "item": (
        id_names("item"),
        ["item"],
        [*id_names(_THINGS), "iid", "sku", "isbn", "asin", "stockcode"],
        plain_names(f"item {_THINGS}"),
        ["title"],
    ),
    "rating": (
        ["rating", "ratings"],
        ["bookrating", "movierating", "userrating", "starrating", "ratingvalue", "stars"],
        ["score", "overall", "preference"],
    ),
    "timestamp": (
        ["timestamp"],
        ["datetime", "ratedat", "unixtime", "unixreviewtime", "eventtime", "ts", "tstamp"],
        ["date", "invoicedate", "orderdate", "purchasedate", "reviewdate", "ratingdate"],
        ["time", "createdat", "created"],
    ),
    "count": (["count", "counts"], ["quantity", "qty", "plays", "playcount", "listencount"]),
    TOTAL_COLUMN: (),  # matched exactly, below
}

_VALUE_ROLES = ("rating", "count", TOTAL_COLUMN)
# Numbers under such names are surely no ratings: row numbers, other ids and money.
_NOT_A_RATING = re.compile(
    r"unnamed\d*|index(level\d)?|row|id|year|.*(price|cost)|(order|invoice|session|row)(id|no)"
)
_LIKE_A_RATING = re.compile(r"rating|^(dis)?liked?$|^vote$|^thumb")
_ID_NAME = re.compile(r"(?:\b|_)(?:id|ID)$|[a-z]I[dD]$")
_TIMES = ("dates", "unix times")


def find_rating_columns(table: Table, chosen: Mapping[str, str]) -> dict[str, int]:
    found = match_columns(table, VOCABULARY, chosen)
    if TOTAL_COLUMN in (table.names or []) and TOTAL_COLUMN not in chosen:
        position = (table.names or []).index(TOTAL_COLUMN)
        if position not in found.values():
            found[TOTAL_COLUMN] = position
    spare: dict[int, Content] = {
        column: content
        for column in range(len(table.columns))
        if column not in found.values() and (content := column_content(table, column)) != "nothing"
    }
    if table.names is None:
        _assign_by_position(table, chosen, found, spare)
    for role in ("user", "item"):
        if role not in found:
            raise InvalidInput(
                f"no {role} column was found; {listed_columns(table)}. "
                "Choose with --columns, as in user=CustomerID,item=2"
            )
    _refuse_dropped_columns(table, chosen, found, spare)
    return {role: found[role] for role in VOCABULARY if role in found}


def _assign_by_position(
    table: Table, chosen: Mapping[str, str], found: dict[str, int], spare: dict[int, Content]
) -> None:
    """User and item come first; a rating and a timestamp follow in either order."""
    ids = [role for role in ("user", "item") if role not in chosen]
    if ids and (len(spare) + len(found) > 4 or _starts_with_other_data(spare)):
        raise InvalidInput(
            f"{listed_columns(table)}, whose roles are unclear; "
            "give positions with --columns, as in user=1,item=2,rating=3"
        )
    free = [column for column in range(len(table.columns)) if column not in found.values()]
    for role, column in zip(ids, free, strict=False):
        found[role] = column
        spare.pop(column, None)
    for role, contents in (("rating", ("small numbers",)), ("timestamp", _TIMES)):
        matches = [column for column in spare if spare[column] in contents]
        if len(matches) == 1 and not _is_settled(role, chosen, found):
            found[role] = matches[0]
            del spare[matches[0]]


def _starts_with_other_data(spare: Mapping[int, Content]) -> bool:
    """An index or a time in front may have pushed the ids to the right."""
    return len(spare) > 2 and spare.get(0) in ("row numbers", "dates")


def _is_settled(role: str, chosen: Mapping[str, str], found: Mapping[str, int]) -> bool:
    if role == "rating":
        return "rating" in chosen or any(other in found for other in _VALUE_ROLES)
    return role in chosen or role in found


def _refuse_dropped_columns(
    table: Table, chosen: Mapping[str, str], found: Mapping[str, int], spare: Mapping[int, Content]
) -> None:
    for column, content in spare.items():
        name = table.names[column].strip() if table.names else None
        reference = name or column + 1
        if content in _TIMES or (name is None and "rating" in found and not chosen):
            if not _is_settled("timestamp", chosen, found) and not _ID_NAME.search(name or ""):
                raise InvalidInput(
                    f"{table.label(column)} may hold the time of each rating; use it with "
                    f"--columns timestamp={reference}, or leave it out with timestamp="
                )
        elif "rating" not in chosen and _may_be_rating(name, column, content, found):
            raise InvalidInput(
                f"{table.label(column)} may hold ratings or counts; use it with --columns "
                f"rating={reference} or count={reference}, or leave it out with rating="
            )


def _may_be_rating(
    name: str | None, column: int, content: Content, found: Mapping[str, int]
) -> bool:
    if "rating" not in found and _LIKE_A_RATING.search(name_key(name or "")):
        return True
    if any(role in found for role in _VALUE_ROLES):
        return False
    if name is None:
        return True
    if not name:
        return column > 0 and content != "text"  # the first is an index from pandas or R
    harmless = _ID_NAME.search(name) or _NOT_A_RATING.fullmatch(name_key(name))
    return content != "text" and not harmless
