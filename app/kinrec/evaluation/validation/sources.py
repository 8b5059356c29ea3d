"""The data that measures may see while they are judged."""

from msgspec.structs import replace

from kinrec.data.catalogue import Catalogue
from kinrec.data.sources import Sources
from kinrec.evaluation.validation.categories import Categories


def without_categories(sources: Sources, categories: Categories) -> Sources:
    """Tags that spell a category go too: shops often copy the one into the other."""
    names = {name.casefold() for name in categories.names}
    items = {
        row: replace(
            item, categories=(), tags=tuple(tag for tag in item.tags if tag.casefold() not in names)
        )
        for row, item in sources.catalogue.items.items()
    }
    blind = Sources(sources.matrix, Catalogue(items), sources.links)
    blind.grow()
    return blind
