"""Which tables a measure's name can stand for."""

from kinrec.data.vocabulary import EASE, METHODS, Method
from kinrec.errors import InvalidInput
from kinrec.measures.formulas import MEASURES
from kinrec.neighbours.ease import Penalty
from kinrec.neighbours.table import TableSpec

MEASURE_NAMES = (*MEASURES, EASE)
EASE_K = 500  # many small weights add up, so the usual k would lose accuracy


def known_measure(name: str, others: tuple[str, ...] = ()) -> str:
    if name not in (names := MEASURE_NAMES + others):
        raise InvalidInput(f"unknown measure {name[:50]!r}; the measures are {', '.join(names)}")
    return name


def methods_of(measure: str) -> tuple[Method, ...]:
    return ("item",) if measure == EASE else METHODS


def spec_for(
    measure: str, method: Method, k: int, min_support: int, k_is_fixed: bool = False
) -> TableSpec:
    if measure != EASE:
        return TableSpec(measure, method, k, min_support, k_is_fixed)
    if method != "item":
        raise InvalidInput("ease relates items, not users: use method item, or another measure")
    return TableSpec(EASE, method, k if k_is_fixed else EASE_K, min_support, True, Penalty())
