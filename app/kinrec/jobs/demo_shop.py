"""A small made-up shop whose customers have tastes that one can see in the results."""

import random

from kinrec.data.changes import UNDATED, Changes, Kind

# Within a taste, the best sellers come first.
_SHELVES = {
    "camper": "tent sleeping-bag head-torch camp-stove rucksack hiking-boots water-filter "
    "camp-chair compass hammock dry-bag trekking-poles",
    "barista": "coffee-beans burr-grinder espresso-cups milk-frother moka-pot pour-over-cone "
    "gooseneck-kettle tamper french-press paper-filters knock-box cold-brew-jug",
    "baker": "bread-flour mixing-bowl rolling-pin cake-tin proving-basket dough-scraper "
    "whisk cooling-rack piping-bag baking-stone muffin-tray vanilla-pods",
    "gardener": "trowel watering-can tomato-seeds secateurs compost garden-gloves plant-pots "
    "hose bird-feeder kneeling-pad tulip-bulbs wheelbarrow",
    "cyclist": "bike-helmet bike-lights bike-lock floor-pump inner-tubes chain-oil panniers "
    "cycling-jersey saddle bottle-cage mudguards tyre-levers",
    "painter": "sketchbook watercolours brush-set easel canvas palette charcoal-sticks "
    "acrylic-paints masking-tape palette-knife ink-pens varnish",
}
_CUSTOMERS_PER_TASTE = 40

EXAMPLE_USER, EXAMPLE_ITEM, EXAMPLE_NEW_ITEM = "camper-1", "tent", "moka-pot"


def demo_ratings() -> Changes:
    """Each customer loves one shelf, dabbles in another, and regrets one stray purchase."""
    chance = random.Random(1)
    shelves = {taste: items.split() for taste, items in _SHELVES.items()}
    everything = [item for items in shelves.values() for item in items]
    rows = []
    for taste, shelf in shelves.items():
        for number in range(1, _CUSTOMERS_PER_TASTE + 1):
            sideline = shelves[chance.choice([other for other in shelves if other != taste])]
            ratings = {chance.choice(everything): 1}
            ratings |= {item: chance.randint(2, 4) for item in chance.sample(sideline, 2)}
            favourites = chance.choices(shelf, range(len(shelf) + 4, 4, -1), k=7)
            ratings |= {item: chance.randint(4, 5) for item in favourites}
            rows += [(f"{taste}-{number}", i, float(r), UNDATED) for i, r in ratings.items()]
    return Changes.from_rows(rows, Kind.RATING)
