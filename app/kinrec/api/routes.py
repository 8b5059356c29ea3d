"""The routes. Docstrings appear in /docs."""

from functools import partial
from typing import Annotated, Any

from fastapi import Body, FastAPI, Path, Query

from kinrec.api import responses
from kinrec.api.direct_route import DirectRoute
from kinrec.api.requests import ListQuery, NewRatings, PairQuery, RecommendQuery
from kinrec.api.responses import errors
from kinrec.data.changes import NOW
from kinrec.serving.lists import Answer
from kinrec.serving.service import Service
from kinrec.serving.status import Status

_User = Annotated[str, Path(openapi_examples={"demo": {"value": "camper-1"}})]
_Item = Annotated[str, Path(openapi_examples={"demo": {"value": "tent"}})]
_RATING_EXAMPLES: dict[str, Any] = {
    "one": {"value": {"user": "camper-1", "item": "moka-pot", "rating": 5}},
    "many": {
        "value": [
            {"user": "camper-1", "item": "whisk"},
            {"user": 42, "item": "tent", "rating": 4.5, "timestamp": "2026-05-01T12:00:00Z"},
        ]
    },
}


def add_routes(app: FastAPI, service: Service) -> None:
    app.router.route_class = DirectRoute
    _add_lists(app, service)
    _add_ratings(app, service)
    _add_health(app, service)


def _refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return errors(*sorted({401, 403, 503, *statuses}))


def _add_lists(app: FastAPI, service: Service) -> None:
    get = partial(app.get, tags=["Lists"])

    @get(
        "/recommend/{user:path}",
        response_model=responses.Recommendations,
        responses=_refusals(409, 422),
    )
    async def recommend(user: _User, query: Annotated[RecommendQuery, Query()]) -> Answer:
        """Items that the user has not rated, best first. An unknown user gets popular items."""
        return await service.recommend(user, query)

    @get(
        "/similar/{item:path}", response_model=responses.SimilarItems, responses=_refusals(404, 422)
    )
    async def similar(item: _Item, query: Annotated[ListQuery, Query()]) -> Answer:
        """The items most like this one."""
        return await service.similar(item, query)

    @get("/neighbours/{user:path}", response_model=responses.Neighbours, responses=_refusals(422))
    async def neighbours(user: _User, query: Annotated[ListQuery, Query()]) -> Answer:
        """The users most like this one."""
        return await service.neighbours(user, query)


def _add_ratings(app: FastAPI, service: Service) -> None:
    @app.post(
        "/ratings",
        tags=["Ratings"],
        response_model=responses.Accepted,
        responses=_refusals(413, 422),
    )
    async def rate(body: Annotated[NewRatings, Body(openapi_examples=_RATING_EXAMPLES)]) -> Answer:
        """Store one rating or an array of them, all or nothing. The next request sees them."""
        ratings = body if isinstance(body, list) else [body]
        return await service.rate(
            [(r["user"], r["item"], r.get("rating", 1.0), r.get("timestamp", NOW)) for r in ratings]
        )

    @app.get(
        "/ratings/{user:path}",
        tags=["Ratings"],
        response_model=responses.UserRatings,
        responses=_refusals(422),
    )
    async def read_ratings(user: _User) -> Answer:
        """The user's ratings, newest first."""
        return await service.ratings_of(user)

    @app.delete("/ratings", tags=["Ratings"], status_code=204, responses=_refusals(422))
    async def delete_rating(query: Annotated[PairQuery, Query()]) -> None:
        """Remove one rating, if it exists."""
        await service.delete_rating(query.user, query.item)


def _add_health(app: FastAPI, service: Service) -> None:
    get = partial(app.get, tags=["Service"])

    @get("/status", responses=_refusals())
    async def status() -> Status:
        """Counts, tables and the backlog. `stale` is 0 once every table reflects every write."""
        return await service.status()

    @get("/healthz", response_model=responses.Health, responses=errors(403))
    async def alive() -> Answer:
        """The process is alive."""
        return {"status": "ok"}

    @get("/readyz", response_model=responses.Health, responses=errors(403, 503))
    async def ready() -> Answer:
        """The ratings are loaded and Redis answers."""
        await service.live.require_store()
        return {"status": "ok"}
