"""The answers, for the OpenAPI document. Routes send plain dictionaries of these shapes."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from kinrec.data.vocabulary import Method


class Error(BaseModel):
    detail: str = Field(description="The cause.")


class _MayLag(BaseModel):
    stale: bool = Field(
        description="Whether the answer may lag the latest writes.", examples=[False]
    )


class ScoredItem(BaseModel):
    item: str = Field(examples=["sleeping-bag"])
    score: float = Field(
        description="For a popular item that fills the list, the number of users who liked it.",
        examples=[12.5],
    )
    source: Literal["neighbours", "popular"]


class ScoredUser(BaseModel):
    user: str = Field(examples=["camper-2"])
    score: float = Field(examples=[0.42])


class Recommendations(_MayLag):
    user: str = Field(examples=["camper-1"])
    measure: str = Field(description='"tuned" for the tuned setting.', examples=["jaccard_nb"])
    method: Method
    items: list[ScoredItem]


class SimilarItems(_MayLag):
    item: str = Field(examples=["tent"])
    measure: str = Field(examples=["jaccard_nb"])
    items: list[ScoredItem]


class Neighbours(_MayLag):
    user: str = Field(examples=["camper-1"])
    measure: str = Field(examples=["jaccard_nb"])
    users: list[ScoredUser]


class StoredRating(BaseModel):
    item: str = Field(examples=["tent"])
    rating: float = Field(examples=[5])
    timestamp: float | None = Field(
        description="Unix seconds; null for an undated row of a file.", examples=[1767225600]
    )


class UserRatings(_MayLag):
    user: str = Field(examples=["camper-1"])
    ratings: list[StoredRating]


class Accepted(BaseModel):
    accepted: int = Field(description="The ratings in the request.", examples=[1])
    superseded: int | None = Field(
        description="Those of them that lost to a later rating of the same pair. Null if Redis "
        "went away just after storing them.",
        examples=[0],
    )


class Health(BaseModel):
    status: Literal["ok"]


_MEANINGS = {
    401: "The API key is missing or wrong.",
    403: "Without an API key: the request came from another origin or host name.",
    404: "Nobody has rated the item.",
    409: "The answer needs a table that is not built.",
    413: "The body is too large.",
    422: "The request is malformed.",
    503: "Redis is down, loading or full. See Retry-After.",
}


def errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Error, "description": _MEANINGS[status]} for status in statuses}
