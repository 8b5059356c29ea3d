"""The report of `kinrec validate`."""

from xml.etree.ElementTree import Element

import numpy as np

from kinrec.data.arrays import Indices, Integers
from kinrec.evaluation.report.markup import COLOURS, page, table, tag
from kinrec.evaluation.validation.categories import Categories
from kinrec.evaluation.validation.summary import label_of, summary_table
from kinrec.evaluation.validation.verdict import Verdict

_SIDE, _MARGIN = 1000, 20
_OTHERS = len(COLOURS) - 1  # the place of the last colour, a grey
_COLUMNS = (
    "Coverage is the share of items that have a neighbour. Best neighbour is how often the nearest "
    "one shares a category, and local accuracy how often the strongest pairs do. The rest tells "
    "how closely the clusters of the map follow the categories. Higher is better."
)
_READING = (
    "Each dot is an item, placed near those that the measure relates it to. Categories only colour "
    "the dots, so patches of one colour mean that the measure has found them. An item in several "
    "takes the colour of the smallest one listed. Point at a category to see it alone."
)


def validation_report(
    description: str, notes: list[str], verdicts: list[Verdict], categories: Categories
) -> str:
    names = categories.names[:_OTHERS]
    if others := len(categories.names) - len(names):
        names.append(f"{others:,} more" if others > 1 else categories.names[-1])
    keys = [
        tag("li", tag("span", "● ", style=f"color: {colour}"), name, tabindex=0, class_=f"c{at}")
        for at, (name, colour) in enumerate(zip(names, COLOURS, strict=False))
    ]
    singling_out = "".join(
        f"section:has(li.c{at}:is(:hover, :focus)) path:not(.c{at}) {{ stroke-opacity: 0.06 }}"
        for at in range(len(keys))
    )
    maps = (_map(verdict, categories, names) for verdict in verdicts)
    return page(
        "kinrec validation of the catalogue",
        tag("p", description),
        table(*summary_table([verdict.as_json() for verdict in verdicts])),
        tag("p", _COLUMNS),
        *map(_paragraph, notes),
        tag("h2", "Each measure's map"),
        tag("p", _READING),
        tag("section", tag("ul", *keys, class_="legend pinned"), tag("div", *maps, class_="maps")),
        style=singling_out,
    )


def _paragraph(note: str) -> Element:
    pieces = enumerate(note.split("`"))
    return tag("p", *(tag("code", piece) if at % 2 else piece for at, piece in pieces))


def _map(verdict: Verdict, categories: Categories, names: list[str]) -> Element:
    (items, places), label = verdict.map, label_of(verdict.spec.measure, verdict.spec.field)
    colours = _colours(items, categories)
    pixels = np.rint(_MARGIN + places * (_SIDE - 2 * _MARGIN)).astype(int)
    svg = tag(
        "svg",
        viewBox=f"0 0 {_SIDE} {_SIDE}",
        role="img",
        aria_label=f"The map by {label}",
        stroke_width=round(min(400 / len(items) ** 0.5, 24)),
    )
    # The largest categories lie at the bottom. One path of round dots keeps the file small.
    for colour in sorted(set(colours.tolist()), key=lambda at: (at != _OTHERS, at)):
        dots = "".join(f"M{x} {y}h0" for x, y in pixels[colours == colour].tolist())
        hint = tag("title", names[colour])
        svg.append(tag("path", hint, d=dots, stroke=COLOURS[colour], class_=f"c{colour}"))
    figures = f"{len(items):,} items, best neighbour {verdict.pairs.best_neighbour:.3f}"
    caption = tag("figcaption", f"{label} ", tag("small", figures))
    return tag("figure", caption, svg)


def _colours(items: Indices, categories: Categories) -> Integers:
    listed = categories.members[items][:, :_OTHERS].toarray()
    smallest = listed.shape[1] - 1 - listed[:, ::-1].argmax(axis=1)
    return np.where(listed.any(axis=1), smallest, _OTHERS)
