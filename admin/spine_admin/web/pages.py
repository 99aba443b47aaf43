"""The pages that look across studies: overview, studies, cohort, models and the API's own."""

from datetime import timedelta
from typing import Annotated, TypeVar

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ValidationError

from spine_admin.overview import current_models, overview
from spine_admin.web.asking import MeasurementsQuery, StudiesQuery
from spine_admin.web.rendering import render
from spine_admin.web.visitors import TheNode, Viewer, record_look
from spine_admin.wording import problems
from spine_db.queries import measurements, studies
from spine_db.queries.distribution import distribution
from spine_db.queries.quality import quality
from spine_db.tables import StudyStatus, now

router = APIRouter(include_in_schema=False)
QueryT = TypeVar("QueryT", bound=BaseModel)

COHORT_ROWS = 25


@router.get("/")
def overview_page(
    request: Request, node: TheNode, _: Viewer, days: Annotated[int, Query(ge=1, le=31)] = 1
) -> Response:
    return render(request, "overview.html", state=overview(node, days), settings=node.settings)


@router.get("/studies")
def studies_page(request: Request, node: TheNode, visitor: Viewer) -> Response:
    query, problem = _parse(request, StudiesQuery)
    page = None
    if query:
        record_look(node, visitor)
        with node.database.read() as session:
            page = studies.find(session, query, limit=query.limit, after=query.after)
    values = {"page": page, "problem": problem, "statuses": list(StudyStatus)}
    return render(request, "studies.html", 422 if problem else 200, **values)


@router.get("/cohort")
def cohort_page(request: Request, node: TheNode, visitor: Viewer) -> Response:
    query, problem = _parse(request, MeasurementsQuery)
    page = spread = None
    with node.database.read() as session:
        catalogue = measurements.catalogue(session)
        if query:
            record_look(node, visitor)
            page = measurements.find(session, query, limit=COHORT_ROWS, after=query.after)
            spread = distribution(session, query) if query.name else None
    today = now().astimezone().date()
    periods = {"Any date": ""} | {
        name: str(today - timedelta(days)) for name, days in (("30 days", 30), ("1 year", 365))
    }
    values = {"catalogue": catalogue, "page": page, "spread": spread, "periods": periods}
    return render(request, "cohort.html", 422 if problem else 200, problem=problem, **values)


@router.get("/models")
def models_page(
    request: Request, node: TheNode, _: Viewer, months: Annotated[int, Query(ge=1, le=60)] = 12
) -> Response:
    with node.database.read() as session:
        found = quality(session, months)
    current = {kind: model.version for kind, model in current_models(node).items()}
    models = sorted(found.models, key=lambda m: (m.kind, m.model_version != current.get(m.kind)))
    return render(request, "models.html", quality=found, models=models, current=current)


@router.get("/docs")
def api_page(request: Request, _: Viewer) -> Response:
    return render(request, "api.html", paths=request.app.openapi()["paths"])


def _parse(request: Request, query: type[QueryT]) -> tuple[QueryT | None, str | None]:
    """A wrong field is answered beside the form, which keeps what was typed."""
    try:
        return query.model_validate(dict(request.query_params)), None
    except ValidationError as error:
        return None, problems(error.errors())
