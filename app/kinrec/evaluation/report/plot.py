"""Line plots as inline SVG."""

import math
from typing import NamedTuple
from xml.etree.ElementTree import Element

from kinrec.evaluation.report.markup import tag

_WIDTH, _HEIGHT = 400, 300
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 385, 10, 258


class Point(NamedTuple):
    x: float
    y: float
    hint: str


class Series(NamedTuple):
    colour: str
    dashed: bool
    points: list[Point]


class _Axis:
    """From values to pixels, between round numbers."""

    def __init__(self, values: list[float], start: int, end: int) -> None:
        low, high = min(values), max(values)
        rough = (high - low or abs(high) or 1) / 5
        power = 10 ** math.floor(math.log10(rough))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
        first = math.floor(low / step)
        last = max(math.ceil(high / step), first + 1)
        self.ticks: list[float] = [count * step for count in range(first, last + 1)]
        self._start, self._length = start, end - start

    def at(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self._start + share * self._length, 1)


def plot(title: str, x_label: str, y_label: str, lines: list[Series]) -> Element:
    points = [point for series in lines for point in series.points]
    x = _Axis([point.x for point in points], _LEFT, _RIGHT)
    y = _Axis([point.y for point in points], _BOTTOM, _TOP)
    svg = tag("svg", viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=title)
    for tick in x.ticks:
        svg.append(tag("line", x1=x.at(tick), x2=x.at(tick), y1=_TOP, y2=_BOTTOM))
        svg.append(_text(f"{tick:g}", x.at(tick), _BOTTOM + 16))
    for tick in y.ticks:
        svg.append(tag("line", x1=_LEFT, x2=_RIGHT, y1=y.at(tick), y2=y.at(tick)))
        svg.append(_text(f"{tick:g}", _LEFT - 6, y.at(tick) + 4, anchor="end"))
    svg.append(_text(x_label, (_LEFT + _RIGHT) / 2, _HEIGHT - 6))
    svg.append(_text(y_label, -(_TOP + _BOTTOM) / 2, 12, transform="rotate(-90)"))
    svg.extend(_line(series, x, y) for series in lines)
    return tag("figure", tag("figcaption", title), svg)


def _text(text: str, x: float, y: float, anchor: str = "middle", **attributes: str) -> Element:
    return tag("text", text, x=x, y=y, text_anchor=anchor, **attributes)


def _line(series: Series, x: _Axis, y: _Axis) -> Element:
    path = " ".join(f"{x.at(point.x)},{y.at(point.y)}" for point in series.points)
    dots = (
        tag("circle", tag("title", p.hint), cx=x.at(p.x), cy=y.at(p.y), r=3) for p in series.points
    )
    look = "dashed" if series.dashed else "solid"
    return tag("g", tag("polyline", points=path), *dots, color=series.colour, class_=look)
