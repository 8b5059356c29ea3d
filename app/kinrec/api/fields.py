"""The kinds of value that requests carry."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, PlainValidator, WithJsonSchema

from kinrec.data.changes import NOW
from kinrec.data.ids import MAX_ID_BYTES, id_problem
from kinrec.data.timestamps import parse_timestamp
from kinrec.errors import InvalidInput
from kinrec.neighbours.specs import MEASURE_NAMES, known_measure

_ID_SCHEMA = {"type": "string", "minLength": 1, "maxLength": MAX_ID_BYTES}


def as_id(value: Any) -> str:
    if type(value) is int:
        value = str(value)
    if not isinstance(value, str):
        raise ValueError("an id must be text or a whole number")
    if problem := id_problem(value):
        raise ValueError(f"the id {problem}")
    return value


def _as_timestamp(value: Any) -> int:
    if value is None:
        return NOW
    if type(value) not in (str, int, float):
        raise ValueError("a timestamp must be a date, or Unix seconds or milliseconds")
    return parse_timestamp(value)


def _as_measure(name: str) -> str:
    try:
        return known_measure(name)
    except InvalidInput as error:
        raise ValueError(str(error)) from None


TextId = Annotated[str, PlainValidator(as_id), WithJsonSchema(_ID_SCHEMA)]
JsonId = Annotated[
    str, PlainValidator(as_id), WithJsonSchema({"anyOf": [_ID_SCHEMA, {"type": "integer"}]})
]
Timestamp = Annotated[
    int,
    PlainValidator(_as_timestamp, json_schema_input_type=str | float | None),
    Field(description="A date, or Unix seconds or milliseconds. Now, if absent or in the future."),
]
Rating = Annotated[
    float,
    Field(strict=True, allow_inf_nan=False, description="1 if absent. 0 or less: seen, not liked."),
]
MeasureName = Annotated[
    str, AfterValidator(_as_measure), WithJsonSchema({"type": "string", "enum": [*MEASURE_NAMES]})
]
