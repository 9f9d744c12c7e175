"""The routes."""

from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response
from starlette.exceptions import HTTPException

from comps.api.index import Index
from comps.errors import CompsError, DamagedError
from comps.progress import log
from comps.server import messages, pages
from comps.server.guard import Guard, refusal

_REVIEW = "/review"
# By reference, or FastAPI would give a refusal the media type of its route.
_REFUSAL: dict[str, Any] = {
    "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Refusal"}}}
}
_MISTAKEN: dict[str, Any] = {"description": "The question is mistaken."}


def make_app(index: Index, token: str | None) -> FastAPI:
    # FastAPI's own /docs loads its scripts from a CDN.
    app = FastAPI(
        title="comps",
        version=version("comps"),
        docs_url=None,
        redoc_url=None,
        responses={503: {"description": "The index is damaged.", **_REFUSAL}},
    )
    app.add_middleware(Guard, token=token)
    for kind in (CompsError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _explain)

    @app.post(
        "/query",
        response_model=messages.Answer,
        responses={422: _MISTAKEN | {"model": messages.Refusal}},
    )
    def query(question: messages.Question) -> Response:
        """Value one subject. With no sale in reach, the answer has a status and no value."""
        return JSONResponse(index.query(**dict(question)).to_dict())

    @app.post("/report", response_class=HTMLResponse, responses={422: _MISTAKEN | _REFUSAL})
    def report(question: messages.Question) -> str:
        """Value one subject, and give the answer as a self-contained page to print or file."""
        return index.report(index.query(**dict(question)))

    @app.get("/index")
    def served() -> messages.Served:
        """The build that is answering, and its attributes. It also serves as a health check."""
        build = index.build_of()
        attributes = [vars(attribute) for attribute in build.model.schema.modelled]
        return messages.Served.model_validate(build.manifest | {"attributes": attributes})

    _add_pages(app, index)
    return app


def _add_pages(app: FastAPI, index: Index) -> None:
    router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)

    @router.get("/")
    def review_page() -> str:
        return pages.review_page(index.build_of())

    @router.get("/docs")
    def api_page() -> str:
        return pages.api_page(app.openapi())

    @router.get("/review.js")
    def review_script() -> Response:
        return Response(pages.review_script(), media_type="text/javascript")

    @router.post(_REVIEW)
    def review(question: messages.Question) -> Response:
        answer = index.query(**dict(question))
        sheet = pages.review_sheet(answer, index.build_of(answer))
        return JSONResponse({"answer": answer.to_dict(), "html": sheet})

    @router.post(f"{_REVIEW}/report")
    def review_report(question: messages.Question) -> Response:
        answer = index.query(**dict(question))
        return JSONResponse({"answer": answer.to_dict(), "html": index.report(answer)})

    app.include_router(router)


async def _explain(request: Request, error: Exception) -> Response:
    # A slip in the review page's form is part of the dialogue, and no failed request.
    mistaken = 200 if request.scope["path"].startswith(_REVIEW) else 422
    if isinstance(error, HTTPException):
        reason = f"{error.detail}. The routes are listed at /docs."
        return refusal(error.status_code, reason, headers=error.headers)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        where = ".".join(part for part in first["loc"][1:3] if isinstance(part, str))
        return refusal(mistaken, f"{where or 'The body'}: {first['msg']}.")
    if isinstance(error, DamagedError):
        log.warning(str(error))  # It names paths, which are not for clients.
        return refusal(503, "The index is damaged. The server's log says what to do.")
    return refusal(mistaken, str(error))
