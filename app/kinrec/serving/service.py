"""What the routes call."""

import asyncio
from collections.abc import Callable, Sequence

import numpy as np

from kinrec.data.changes import NOW, UNDATED, Changes, Kind, as_ratings
from kinrec.errors import InvalidInput, NeedsBuild
from kinrec.replica.state import State
from kinrec.serving.budget import Budget
from kinrec.serving.lists import Answer, ListRequest, Lists, RecommendRequest
from kinrec.serving.live import LiveState
from kinrec.serving.status import Activity, Status, rating_range, report
from kinrec.settings import Settings
from kinrec.store.formats import encode_changes

_FIRST_BUILD_POLLS, _POLL_SECONDS = 60, 0.05


class Service:
    def __init__(self, live: LiveState, settings: Settings) -> None:
        self.live = live
        self._settings = settings

    async def recommend(self, user: str, request: RecommendRequest) -> Answer:
        settings = self._settings
        # A refresher that has just started is about to build the configured measure.
        for _ in range(_FIRST_BUILD_POLLS):
            try:
                return await self._list(lambda lists: lists.recommend(user, request))
            except NeedsBuild:
                if not settings.refresher or request.measure not in (None, settings.measure):
                    raise
                await asyncio.sleep(_POLL_SECONDS)
        return await self._list(lambda lists: lists.recommend(user, request))

    async def similar(self, item: str, request: ListRequest) -> Answer:
        return await self._list(lambda lists: lists.similar(item, request))

    async def neighbours(self, user: str, request: ListRequest) -> Answer:
        return await self._list(lambda lists: lists.neighbours(user, request))

    async def ratings_of(self, user: str) -> Answer:
        return await self._answer(lambda state, budget: _ratings_of(state, budget, user))

    async def rate(self, rows: Sequence[tuple[str, str, float, int]]) -> Answer:
        """All or nothing."""
        changes = Changes.from_rows(rows, Kind.RATING)
        await self._check_range(changes)
        superseded = await self.live.write(encode_changes(changes)) if rows else 0
        return {"accepted": len(rows), "superseded": superseded}

    async def delete_rating(self, user: str, item: str) -> None:
        await self.live.require_store()
        # Only a delete that does something is logged: the log gives every id in it a number.
        if await self.live.read(lambda state, _: _has_rated(state, user, item)):
            deletion = Changes.from_rows([(user, item, 0.0, NOW)], Kind.DELETE)
            await self.live.write(encode_changes(deletion), even_if_full=True)

    async def status(self) -> Status:
        await self.live.require_store()
        activity = await asyncio.to_thread(Activity.of, self.live.store)
        will_refresh = activity.refresher or self._settings.refresher
        return await self.live.read(
            lambda state, _: report(state, self._settings, activity, will_refresh)
        )

    async def _list(self, answer: Callable[[Lists], Answer]) -> Answer:
        settings = self._settings
        return await self._answer(lambda state, budget: answer(Lists(state, budget, settings)))

    async def _answer(self, answer: Callable[[State, Budget], Answer]) -> Answer:
        in_step = await self.live.catch_up()
        result = await self.live.read(answer)
        if not in_step:
            result["stale"] = True
        return result

    async def _check_range(self, changes: Changes) -> None:
        values, low, high = changes.values, self._settings.rating_min, self._settings.rating_max
        if values.min(initial=low) >= low and values.max(initial=high) <= high:
            return
        await self.live.require_store()
        low, high = await self.live.read(lambda state, _: rating_range(state, self._settings))
        outside = np.flatnonzero((values < low) | (values > high))
        if len(outside):
            place = f"[{outside[0]}]." if len(values) > 1 else ""
            raise InvalidInput(
                f"{place}rating: {values[outside[0]]:g} is outside the store's range, {low:g} to "
                f"{high:g}; KINREC_RATING_MIN and KINREC_RATING_MAX widen it"
            )


def _has_rated(state: State, user: str, item: str) -> bool:
    matrix = state.matrix
    row, column = matrix.users.index.find(user), matrix.items.index.find(item)
    return row is not None and column is not None and column in matrix.stored.row(row)[0]


def _ratings_of(state: State, budget: Budget, user: str) -> Answer:
    """Newest first."""
    matrix, ratings = state.matrix, []
    row = matrix.users.index.find(user)
    if row is not None:
        items, records = matrix.stored.row(row)
        budget.spend(len(items) * 1000)
        order = np.argsort(records["timestamp"], kind="stable")[::-1]
        columns = (items, as_ratings(records["value"], records["kind"]), records["timestamp"])
        ratings = [
            {
                "item": matrix.items.index.ids[item],
                "rating": rating,
                "timestamp": None if timestamp == UNDATED else timestamp / 1e6,
            }
            for item, rating, timestamp in zip(*(c[order].tolist() for c in columns), strict=True)
        ]
    return {"user": user, "stale": False, "ratings": ratings}
