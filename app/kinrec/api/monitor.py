"""Around every request: an id, a count, and a log line if it deserves one.

Only a route's pattern is recorded. Paths, queries and addresses would name users.
"""

import logging
import re
from binascii import hexlify
from bisect import bisect_left
from collections.abc import Awaitable
from random import getrandbits
from time import perf_counter

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kinrec.api.rate_limit import RateLimit
from kinrec.api.tally import EDGES, SECONDS, Tally

ROUTE = "kinrec.route"  # in the scope, as in "GET /similar/{item}"
OTHER = "other"  # pages, unknown paths, and what is refused before it reaches a route

_logger = logging.getLogger("kinrec.requests")
_SLOW_SECONDS = 1
_LINES_PER_MINUTE = 60  # for each route and status, so that an outage does not flood the log
_is_plain = re.compile(rb"[\w.:=+/-]{1,128}").fullmatch


class Monitor:
    def __init__(self, app: ASGIApp, tally: Tally, log_all: bool) -> None:
        self._app, self._series = app, tally.series
        self._log_all = log_all
        self._lines = RateLimit(_LINES_PER_MINUTE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = perf_counter(), 0
        for name, request_id in scope["headers"]:
            if name == b"x-request-id" and _is_plain(request_id):
                break
        else:
            request_id = hexlify(getrandbits(64).to_bytes(8))

        def send_with_id(message: Message) -> Awaitable[None]:
            nonlocal status
            if not status:
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
                # Before the answer leaves, so that whoever has it finds it counted.
                seconds = perf_counter() - started
                series = self._series[scope.get(ROUTE, OTHER)][status]
                series[bisect_left(EDGES, seconds)] += 1
                series[SECONDS] += seconds
                if status > 500 or seconds > _SLOW_SECONDS or self._log_all:
                    self._log(scope, request_id, status, seconds)
            return send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except Exception:
            fields = {"request_id": request_id.decode(), "route": scope.get(ROUTE, OTHER)}
            _logger.exception("A request failed", extra={"fields": fields})
            if not status:
                detail = f"an internal error, logged as request {request_id.decode()}"
                await JSONResponse({"detail": detail}, 500)(scope, receive, send_with_id)

    def _log(self, scope: Scope, request_id: bytes, status: int, seconds: float) -> None:
        route = scope.get(ROUTE, OTHER)
        if not self._log_all and self._lines.wait_for(f"{route} {status}"):
            return
        fields = {
            "request_id": request_id.decode(),
            "route": route,
            "status": status,
            "milliseconds": round(seconds * 1000, 2),
        }
        level = logging.WARNING if status >= 500 or seconds > _SLOW_SECONDS else logging.INFO
        _logger.log(level, "Answered", extra={"fields": fields})
