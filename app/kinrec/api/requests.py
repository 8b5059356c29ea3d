"""Queries and bodies."""

from typing import Annotated, Any, NotRequired

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, with_config
from typing_extensions import TypedDict

from kinrec.api.fields import JsonId, MeasureName, Rating, TextId, Timestamp
from kinrec.data.vocabulary import Method

MAX_N = 1_000_000
MAX_BATCH = 100_000
MAX_BODY_BYTES = 16 << 20


class Query(BaseModel):
    """Frozen, because requests with the same query string share one."""

    model_config = ConfigDict(frozen=True)


class ListQuery(Query):
    n: int = Field(10, ge=1, le=MAX_N, description="The length of the list.")
    measure: MeasureName | None = Field(None, description="By default, KINREC_MEASURE.")
    fresh: bool = Field(False, description="Compute now rather than give a stale answer.")


class RecommendQuery(ListQuery):
    measure: MeasureName | None = Field(
        None,
        description="By default, KINREC_MEASURE. A request that names no measure and no method "
        "gets the tuned setting, if one is applied.",
    )
    method: Method | None = Field(
        None, description="Score by similar users or by similar items. By default, KINREC_METHOD."
    )
    weight_measure: MeasureName | None = Field(
        None, description="Weights the neighbours that `measure` picks. By default, the same."
    )


class PairQuery(Query):
    user: TextId
    item: TextId


# A misspelt "rating" would otherwise be stored as 1.
@with_config(ConfigDict(extra="forbid"))
class NewRating(TypedDict):
    user: JsonId
    item: JsonId
    rating: NotRequired[Rating]
    timestamp: NotRequired[Timestamp]


ONE, MANY = "(one)", "(many)"


def _one_or_many(body: Any) -> str:
    return MANY if isinstance(body, list) else ONE


NewRatings = Annotated[
    Annotated[NewRating, Tag(ONE)]
    | Annotated[list[NewRating], Field(max_length=MAX_BATCH, fail_fast=True), Tag(MANY)],
    Discriminator(_one_or_many),
]
