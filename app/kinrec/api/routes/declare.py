"""Declaring a route: who may call it, what it answers and how it can fail."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import Body, FastAPI, Path
from starlette.responses import JSONResponse, Response

from kinrec.api.callers import Credential, open_to
from kinrec.api.responses import errors
from kinrec.data.ids import MAX_ID_BYTES

_Endpoint = TypeVar("_Endpoint", bound=Callable[..., Any])


def _path_id(example: str) -> Any:
    return Path(
        min_length=1, max_length=MAX_ID_BYTES, openapi_examples={"demo": {"value": example}}
    )


User = Annotated[str, _path_id("camper-1")]
Item = Annotated[str, _path_id("tent")]


def examples(**named: Any) -> Any:
    return Body(openapi_examples={name: {"value": value} for name, value in named.items()})


class Section:
    def __init__(self, app: FastAPI, tag: str) -> None:
        self._app, self._tag = app, tag

    def __call__(
        self,
        line: str,
        answers: type | None,
        *credentials: Credential,
        fails: tuple[int, ...] = (),
        sent_as: type[Response] = JSONResponse,
    ) -> Callable[[_Endpoint], _Endpoint]:
        """`line` is as in "GET /similar/{item}". The API key is allowed besides `credentials`."""
        method, path = line.split()
        statuses = {403, 429, 503, *fails}
        if Credential.NONE not in credentials:
            statuses |= {401, 422}
        if method in ("POST", "PUT", "PATCH"):
            statuses.add(413)
        return self._app.api_route(
            path.replace("}", ":path}"),  # an id may hold a slash
            methods=[method],
            tags=[self._tag],
            status_code=200 if answers else 204,
            response_model=answers,
            response_class=sent_as,
            responses=errors(*sorted(statuses)),
            openapi_extra=open_to(*credentials),
        )
