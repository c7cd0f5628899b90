"""The web application: routes, and the guard in front of them."""

import re
import uuid
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from pipeline.errors import InputError
from pipeline.ui.service import GameService

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
MAX_BODY_BYTES = 1 << 16

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
# Python asks the system, and some Windows registries call a script `text/plain`.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def create_app(service: GameService) -> FastAPI:
    # FastAPI's own documentation pages load scripts from a CDN.
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None)

    server = uuid.uuid4().hex  # so that a page notices a restart, which may change players

    @app.middleware("http")
    async def guard(request: Request, call_next: Callable[..., Awaitable[Response]]) -> Response:
        response = _refusal(request, server) or await call_next(request)
        response.headers.update(_HEADERS)
        if response.status_code == 200 and (kind := _TYPES.get(Path(request.url.path).suffix)):
            response.headers["Content-Type"] = kind
        return response

    @app.exception_handler(InputError)
    def impossible(request: Request, error: InputError) -> Response:
        return _reason(422, str(error))

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][1:])) or "body"
        return _reason(422, ascii(f"{place[:80]}: {first['msg']}")[1:-1])

    @app.get("/api/config")
    def config() -> dict[str, Any]:
        return service.config() | {"server": server}

    for handler in (service.view, service.move, service.search, service.certificate):
        app.post(f"/api/{handler.__name__}")(handler)

    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return app


def _refusal(request: Request, server: str) -> Response | None:
    """Another site must not reach this server, by a rebound DNS name or from its own page."""
    host = request.headers.get("host", "").lower()
    if re.sub(r":[0-9]+$", "", host) not in LOOPBACK:
        return _reason(403, "This Host is not served. Open the address that `ttt serve` printed.")
    if request.headers.get("origin", f"http://{host}").lower() != f"http://{host}":
        return _reason(403, "Requests from another Origin are refused.")
    if request.headers.get("x-server", server) != server:
        return _reason(409, "The server was started again since this page was loaded. Reload it.")
    if request.method == "POST":
        length = request.headers.get("content-length", "")
        if not length.isdecimal() or "transfer-encoding" in request.headers:
            return _reason(411, "Send a Content-Length.")
        if len(length) > 9 or int(length) > MAX_BODY_BYTES:
            return _reason(413, f"A request is limited to {MAX_BODY_BYTES:,} bytes.")
    return None


def _reason(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status)
