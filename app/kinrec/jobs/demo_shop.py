"""A small made-up shop whose customers have tastes that one can see in the results."""

import csv
import random
import time
from importlib.resources import files

from kinrec.data.changes import Changes, Kind
from kinrec.data.item import ItemPatch

_TASTES = {
    "camper": "Camping",
    "barista": "Coffee",
    "baker": "Baking",
    "gardener": "Garden",
    "cyclist": "Cycling",
    "painter": "Art",
}
_CUSTOMERS_PER_TASTE = 40
_OPEN_FOR = 90 * 86_400 * 10**6  # microseconds

EXAMPLE_USER, EXAMPLE_ITEM, EXAMPLE_NEW_ITEM = "camper-1", "tent", "moka-pot"


def demo_items() -> dict[str, ItemPatch]:
    """Within a category the best sellers come first, and the last is too new to have a rating."""
    lines = files(__package__).joinpath("demo_items.csv").read_text("utf-8").splitlines()
    return {
        row["item"]: ItemPatch(
            title=row["title"],
            description=row["description"],
            categories=(row["category"],),
            tags=tuple(row["tags"].split()),
            properties={"price": int(row["price"])},
        )
        for row in csv.DictReader(lines)
    }


def demo_ratings() -> Changes:
    """Each customer loves one shelf, dabbles in another, and regrets one stray purchase."""
    chance, calendar, now = random.Random(1), random.Random(2), time.time_ns() // 1000
    items = demo_items()
    shelves = {
        taste: [item for item, entry in items.items() if entry.categories == (category,)][:-1]
        for taste, category in _TASTES.items()
    }
    everything = [item for shelf in shelves.values() for item in shelf]
    rows = []
    for taste, shelf in shelves.items():
        for number in range(1, _CUSTOMERS_PER_TASTE + 1):
            sideline = shelves[chance.choice([other for other in shelves if other != taste])]
            ratings = {chance.choice(everything): 1}
            ratings |= {item: chance.randint(2, 4) for item in chance.sample(sideline, 2)}
            favourites = chance.choices(shelf, range(len(shelf) + 4, 4, -1), k=7)
            ratings |= {item: chance.randint(4, 5) for item in favourites}
            rows += [
                (f"{taste}-{number}", item, float(rating), now - calendar.randrange(_OPEN_FOR))
                for item, rating in ratings.items()
            ]
    return Changes.from_rows(rows, Kind.RATING)
