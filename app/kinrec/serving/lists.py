"""Recommendations, similar items and neighbours, as the API answers them."""

from typing import Any, Protocol

import numpy as np

from kinrec.data.arrays import Indices
from kinrec.data.matrix import Side
from kinrec.data.sparse import cells_in
from kinrec.data.vocabulary import Method
from kinrec.errors import NotFound
from kinrec.ranking.reweigh import reweighed, weights_of
from kinrec.ranking.weighted_sum import NOTHING, Evidence, Ranked, rank
from kinrec.replica.state import State
from kinrec.serving.budget import Budget
from kinrec.serving.neighbourhoods import Neighbourhoods
from kinrec.settings import Settings

_WORK_PER_ENTRY = 1000  # building and encoding it, in ratings visited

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
        method = request.method or self._settings.method
        source = self._source(request.measure, method)
        measure, weights = source.spec.measure, None
        if request.weight_measure not in (None, measure):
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
        return Neighbourhoods(self._state, self._budget, self._settings, measure, method)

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
