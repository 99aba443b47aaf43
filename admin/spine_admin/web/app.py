"""The app: its routes, and its errors as one sentence, in a page or in JSON."""

from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from spine_admin.web import api, login, monitoring, pages, review_page, study_page
from spine_admin.web.guard import Guard
from spine_admin.web.rendering import render
from spine_admin.wording import problems
from spine_models.findings import DISCLAIMER, Declined
from spine_models.folder import ModelError
from spine_workers.actions import Refused
from spine_workers.node import Node

LARGEST_BODY = 2_000_000


def create_app(node: Node) -> ASGIApp:
    app = FastAPI(
        title="spinenode",
        version=version("spinenode"),
        description=f"Studies and their spine measurements. {DISCLAIMER}",
        docs_url=None,  # FastAPI's own pages load their scripts from the internet
        redoc_url=None,
        max_body_size=LARGEST_BODY,
    )
    app.state.node, app.state.throttle = node, login.Throttle()
    for module in (api, monitoring, login, pages, study_page, review_page):
        app.include_router(module.router)
    app.mount("/static/fonts", StaticFiles(packages=[("font_source_sans_pro", "files")]))
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    expected = (
        HTTPException,
        RequestValidationError,
        Refused,
        Declined,
        ModelError,
        OperationalError,
    )
    for error in (*expected, Exception):
        app.add_exception_handler(error, _answer)
    return Guard(app, node.settings.web)


def _answer(request: Request, error: Exception) -> Response:
    status, sentence = _explain(error)
    if "text/html" in request.headers.get("accept", "") and not request.url.path.startswith(
        "/api/"
    ):
        if status != 401:
            return render(request, "error.html", status, sentence=sentence)
        here = f"{request.url.path}?{request.url.query}".removesuffix("?")
        then = here if request.method == "GET" else "/"
        return RedirectResponse(f"/login?{urlencode({'then': then})}", 303)
    headers = error.headers if isinstance(error, HTTPException) else None
    return JSONResponse({"detail": sentence}, status, headers)


def _explain(error: Exception) -> tuple[int, str]:
    match error:
        case HTTPException(status_code=404, detail="Not Found"):
            return 404, "There is nothing at this address."
        case HTTPException():
            return error.status_code, error.detail
        case RequestValidationError():
            return 422, problems(error.errors())
        case Declined():
            return 422, error.reason
        case Refused():
            return 409, str(error)
        case ModelError():
            return 503, str(error)
        case OperationalError():
            return 503, "The database does not answer. Run `spinenode doctor`."
    return 500, "Something went wrong on our side. The node's log says where."
