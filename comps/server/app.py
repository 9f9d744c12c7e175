"""The routes."""

from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from starlette.exceptions import HTTPException

from comps.api.index import Index
from comps.errors import CompsError, DamagedError
from comps.progress import log
from comps.server import messages
from comps.server.guard import Guard, refusal


def make_app(index: Index, token: str | None) -> FastAPI:
    # FastAPI's own /docs loads its scripts from a CDN.
    app = FastAPI(
        title="comps",
        version=version("comps"),
        docs_url=None,
        redoc_url=None,
        responses={422: {"model": messages.Refusal, "description": "A mistaken question."}},
    )
    app.add_middleware(Guard, token=token)
    for kind in (CompsError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _explain)

    @app.post("/query", response_model=messages.Answer)
    def query(question: messages.Question) -> Response:
        """Value one subject. With no sale in reach, the answer has a status and no value."""
        return JSONResponse(index.query(**dict(question)).to_dict())

    return app


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        reason = f"{error.detail}. The routes are listed at /docs."
        return refusal(error.status_code, reason, headers=error.headers)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        where = ".".join(part for part in first["loc"][1:3] if isinstance(part, str))
        return refusal(422, f"{where or 'The body'}: {first['msg']}. See /docs.")
    if isinstance(error, DamagedError):
        log.warning(str(error))  # It names paths, which are not for clients.
        return refusal(503, "The index is damaged. The server's log says what to do.")
    return refusal(422, str(error))
