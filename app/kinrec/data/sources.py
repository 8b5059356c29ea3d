"""Everything that tables are computed from."""

from dataclasses import dataclass, field

from kinrec.data.catalogue import Catalogue
from kinrec.data.links import Links
from kinrec.data.matrix import RatingMatrix


@dataclass
class Sources:
    """All three number their items by `matrix.items.index`."""

    matrix: RatingMatrix = field(default_factory=RatingMatrix.empty)
    catalogue: Catalogue = field(default_factory=Catalogue)
    links: Links = field(default_factory=Links)

    def grow(self) -> None:
        """Make room in each for the items that another has added."""
        size = len(self.matrix.items)
        if len(self.matrix.items.liked) < size:
            self.matrix.grow()
        self.catalogue.grow(size)
        self.links.grow(size)

    def knows(self, item: int) -> bool:
        is_described = item in self.catalogue.items
        return bool(self.matrix.raters[item] or is_described or self.links.revisions.present[item])
