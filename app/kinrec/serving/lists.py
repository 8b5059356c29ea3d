"""Recommendations, similar items and neighbours, as the API answers them."""

from typing import Any, Protocol

import numpy as np

from kinrec.data.arrays import Indices
from kinrec.data.matrix import Side
from kinrec.data.sparse import cells_in
from kinrec.data.vocabulary import EASE, Method
from kinrec.errors import InvalidInput, NotFound
from kinrec.neighbours.table import TableSpec, table_name
from kinrec.ranking.blend import Blend
from kinrec.ranking.recipe import TUNED, Recipe
from kinrec.ranking.reweigh import reweighed, weights_of
from kinrec.ranking.taste import Taste
from kinrec.ranking.weighted_sum import NOTHING, Evidence, Ranked, rank
from kinrec.replica.plan import default_method, default_spec
from kinrec.replica.state import State
from kinrec.serving.budget import Budget
from kinrec.serving.neighbourhoods import Neighbourhoods
from kinrec.settings import Settings

_WORK_PER_ENTRY = 1000  # building and encoding it, in ratings visited
_WORK_PER_BLENDED = 2  # a cell may be copied and raised to a power

Answer = dict[str, Any]


class ListRequest(Protocol):
    @property
    def n(self) -> int: ...
    @property
    def measure(self) -> str | None: ...
    @property
    def fresh(self) -> bool: ...


class RecommendRequest(ListRequest, Protocol):
    @property
    def method(self) -> Method | None: ...
    @property
    def weight_measure(self) -> str | None: ...


class Lists:
    """The lists of one state, for one request."""

    def __init__(self, state: State, budget: Budget, settings: Settings) -> None:
        self._state, self._budget, self._settings = state, budget, settings
        self._matrix = state.matrix

    def recommend(self, user: str, request: RecommendRequest) -> Answer:
        if self._state.recipes and (recipe := self._recipe_for(request)):
            return self._recommend_by(recipe, user, request)
        method = request.method or default_method(self._settings, request.measure)
        source = self._source(request.measure, method)
        measure, weights = source.spec.measure, None
        if request.weight_measure not in (None, measure):
            if EASE in (measure, request.weight_measure):
                raise InvalidInput("ease learns its own weights, so it takes no weight_measure")
            weights = self._source(request.weight_measure, method)
        row = self._matrix.users.index.find(user)
        seen, ranked = NOTHING.rows, NOTHING
        if row is not None:
            find_evidence = self._by_users if method == "user" else self._by_items
            evidence = find_evidence(row, source, weights, request.fresh)
            seen = self._matrix.stored.row(row)[0]
            ranked = self._rank(evidence, self._matrix.items, seen, request.n)
        items = self._filled(ranked, seen, request.n)
        return {
            "user": user,
            "measure": measure,
            "method": method,
            "stale": source.stale,
            "items": items,
        }

    def similar(self, item: str, request: ListRequest) -> Answer:
        row = self._matrix.items.index.find(item)
        if row is None or not self._matrix.raters[row]:
            raise NotFound(f"nobody has rated the item {item!r}")
        source, itself = self._source(request.measure, "item"), np.array([row], np.uint32)
        evidence = Evidence.of_row(*source.of_row(row, request.n, request.fresh))
        ranked = self._rank(evidence, self._matrix.items, itself, request.n)
        items = self._filled(ranked, itself, request.n)
        return {"item": item, "measure": source.spec.measure, "stale": source.stale, "items": items}

    def neighbours(self, user: str, request: ListRequest) -> Answer:
        side, source = self._matrix.users, self._source(request.measure, "user")
        row, ranked = side.index.find(user), NOTHING
        if row is not None:
            now = request.fresh or source.has_changed(row)
            evidence = Evidence.of_row(*source.of_row(row, request.n, now))
            ranked = self._rank(evidence, side, NOTHING.rows, request.n)
        users = [{"user": id_, "score": score} for id_, score in self._named(ranked, side)]
        return {"user": user, "measure": source.spec.measure, "stale": source.stale, "users": users}

    def _source(self, measure: str | None, method: Method) -> Neighbourhoods:
        measure = measure or self._settings.measure
        table = self._state.tables.get(table_name(measure, method))
        spec = table.spec if table else default_spec(self._settings, measure, method)
        return Neighbourhoods(self._state, self._budget, spec, table)

    def _recipe_for(self, request: RecommendRequest) -> Recipe | None:
        """The applied one, unless the request makes a choice of its own or a table is missing."""
        recipe = self._state.recipe
        if not recipe or request.measure or request.method or request.weight_measure:
            return None
        return recipe if all(spec.name in self._state.tables for spec in recipe.tables) else None

    def _recommend_by(self, recipe: Recipe, user: str, request: RecommendRequest) -> Answer:
        matrix, row = self._matrix, self._matrix.users.index.find(user)
        sources: list[Neighbourhoods] = []

        def find_evidence(spec: TableSpec) -> Evidence:
            assert row is not None
            table = self._state.tables[spec.name]
            sources.append(Neighbourhoods(self._state, self._budget, table.spec, table))
            by_method = self._by_users if spec.method == "user" else self._by_items
            evidence = by_method(row, sources[-1], None, request.fresh)
            self._budget.spend(
                _WORK_PER_BLENDED * cells_in(evidence.matrix.arrays, evidence.sources)
            )
            return evidence

        if row is None:
            items = self._filled(NOTHING, NOTHING.rows, request.n)
        else:
            taste, seen = Taste.of_user(matrix, row), matrix.stored.row(row)[0]
            blend = Blend(recipe, taste, find_evidence, matrix, self._state.popular)
            ranked = self._rank(blend.evidence(), matrix.items, seen, request.n)
            items = self._filled(ranked, seen, request.n)
            if recipe.popularity:
                for place in np.flatnonzero(~blend.is_personal(ranked.rows)):
                    items[place]["source"] = "popular"
        method = recipe.tables[0].method if recipe.terms else self._settings.method
        stale = any(source.stale for source in sources)
        return {"user": user, "measure": TUNED, "method": method, "stale": stale, "items": items}

    def _by_users(
        self, user: int, source: Neighbourhoods, weights: Neighbourhoods | None, fresh: bool
    ) -> Evidence:
        lists, row = source.of_row(user, source.spec.k, fresh or source.has_changed(user))
        neighbours, scores = lists.row(row)
        if weights:
            similarity = weights.similarity_for(np.array([user], np.uint32))
            scores = weights_of(user, neighbours, similarity)
        return Evidence(neighbours, scores, self._matrix.users.liked)

    def _by_items(
        self, user: int, source: Neighbourhoods, weights: Neighbourhoods | None, fresh: bool
    ) -> Evidence:
        items, ratings = self._matrix.users.liked.row(user)
        reverse = source.reverse_lists(fresh)
        if weights:
            reverse = reweighed(reverse, items, weights.similarity_for(items, any_support=True))
            items = np.arange(len(items), dtype=np.uint32)
        return Evidence(items, ratings, reverse)

    def _rank(self, evidence: Evidence, targets: Side, excluded: Indices, n: int) -> Ranked:
        cells = cells_in(evidence.matrix.arrays, evidence.sources)
        self._budget.spend(cells + min(n, cells) * _WORK_PER_ENTRY)
        return rank(evidence, targets, excluded, n)

    def _filled(self, ranked: Ranked, excluded: Indices, n: int) -> list[Answer]:
        """The entries of `ranked`, and popular items in the places that are left."""
        side = self._matrix.items
        entries = [
            {"item": id_, "score": score, "source": "neighbours"}
            for id_, score in self._named(ranked, side)
        ]
        if len(entries) < n:
            missing = min(n - len(entries), len(side))
            self._budget.spend(missing * _WORK_PER_ENTRY + len(excluded) * 100)
            popular = self._state.popular.best(missing, np.concatenate([excluded, ranked.rows]))
            entries += [
                {"item": id_, "score": score, "source": "popular"}
                for id_, score in self._named(popular, side)
            ]
        return entries

    @staticmethod
    def _named(ranked: Ranked, side: Side) -> "zip[tuple[str, float]]":
        ids = map(side.index.ids.__getitem__, ranked.rows.tolist())
        return zip(ids, ranked.scores.tolist(), strict=True)
