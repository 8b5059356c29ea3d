"""Serving under a path prefix, whether or not the proxy removes it."""

from collections.abc import Awaitable

from fastapi import FastAPI
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send


class Prefixed:
    """Gives each request the form that ASGI asks for: a `path` that begins with `root_path`."""

    def __init__(self, app: ASGIApp, prefix: str, routes_of: FastAPI) -> None:
        self._app, self._prefix = app, prefix
        # Under /recommend, the path /recommend/ann could be either: then the proxy must remove it.
        taken = {getattr(route, "path", "/").split("/")[1] for route in routes_of.routes}
        self._may_arrive = prefix.split("/")[1] not in taken

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        if scope["type"] == "http":
            prefix, path = self._prefix, scope["path"]
            if self._may_arrive and path == prefix:  # the dashboard's links are relative
                return RedirectResponse(prefix + "/")(scope, receive, send)
            if not (self._may_arrive and path.startswith(prefix + "/")):
                scope["path"] = prefix + path
            scope["root_path"] = prefix
        return self._app(scope, receive, send)
