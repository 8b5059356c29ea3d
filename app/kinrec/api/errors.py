"""Failures as responses."""

from starlette.responses import JSONResponse

from kinrec import errors


class TooLarge(errors.KinrecError):
    """The body is over the limit."""


_STATUSES = {errors.NotFound: 404, errors.NeedsBuild: 409, TooLarge: 413, errors.InvalidInput: 422}


def explain(error: errors.KinrecError) -> JSONResponse:
    status = _STATUSES.get(type(error), 503)
    headers = {"Retry-After": "1"} if status == 503 else None
    return JSONResponse({"detail": str(error)}, status, headers)
