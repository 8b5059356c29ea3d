"""Putting the application together."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from kinrec.api.access import DOCS_ASSETS, OPEN_PATHS, Gate, find_api_key
from kinrec.api.direct_route import Shortcut
from kinrec.api.routes import add_routes
from kinrec.replica.warm_up import warm_up
from kinrec.serving.live import LiveState
from kinrec.serving.service import Service
from kinrec.settings import Settings
from kinrec.store.access import Store


def create_app(settings: Settings, store: Store, resources: AbstractContextManager[Any]) -> ASGIApp:
    """`resources` are released when the server stops."""
    live = LiveState(store)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with resources:
            await asyncio.to_thread(warm_up)
            gc.freeze()  # or each full collection walks the compiler's objects, amid requests
            async with live.running():
                yield

    app = FastAPIOffline(
        title="kinrec",
        version=version("kinrec"),
        summary="Recommendations that reflect every rating at once.",
        lifespan=lifespan,
        redoc_url=None,
        static_url=DOCS_ASSETS,
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
        redirect_slashes=False,
    )
    app.add_route("/", lambda _: RedirectResponse("docs"), include_in_schema=False)
    add_routes(app, Service(live, settings))
    key = find_api_key(settings)
    if key:
        _document_key(app.openapi())
    return Gate(Shortcut(app), key)


def _document_key(schema: dict[str, Any]) -> None:
    schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in schema["paths"].items():
        for operation in operations.values():
            operation["security"] = [] if path in OPEN_PATHS else [{"key": []}]
