"""The JSON API. The docstrings of its functions are its documentation."""

from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Generic, Literal, TypeVar

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from spine_admin import exporting
from spine_admin.overview import Overview, overview
from spine_admin.web.asking import ExportQuery, MeasurementsQuery, StudiesQuery, link
from spine_admin.web.visitors import Admin, Reader, TheNode, TheStudy, Viewer, record_look
from spine_db.queries import measurements, story, studies
from spine_db.queries.asking import LARGEST_ID, Page
from spine_db.queries.distribution import Distribution, distribution
from spine_db.queries.measurements import Entry, MeasurementFilter, Row
from spine_db.queries.quality import Quality, quality
from spine_db.queries.story import Story
from spine_db.queries.studies import StudySummary
from spine_models.findings import Findings, Review
from spine_models.summary import plain
from spine_workers import actions
from spine_workers.review import Desk, Draft

router = APIRouter(prefix="/api")
ItemT = TypeVar("ItemT")


@dataclass(frozen=True)
class Paged(Generic[ItemT]):
    items: tuple[ItemT, ...]
    next: str | None  # the address of the following page


class Verdict(BaseModel):
    model_config = ConfigDict(extra="forbid")

    run_id: int = Field(description="The run that was reviewed, which must still be current.")
    verdict: Literal["accepted", "corrected", "rejected"]
    draft: Draft | None = Field(None, description="All the marks, for a correction.")
    reader: str = Field("", max_length=60, description="Used only where nobody logs in.")
    comment: str = Field("", max_length=300)


@dataclass(frozen=True)
class Reviewed:
    run_id: int


def _paged(request: Request, page: Page[ItemT]) -> Paged[ItemT]:
    return Paged(page.items, page.after and link(request, after=page.after))


@router.get("/studies")
def list_studies(
    request: Request, node: TheNode, visitor: Viewer, query: Annotated[StudiesQuery, Query()]
) -> Paged[StudySummary]:
    """Studies, the newest first."""
    record_look(node, visitor)
    with node.database.read() as session:
        return _paged(request, studies.find(session, query, limit=query.limit, after=query.after))


@router.get("/studies/{study}")
def get_study(node: TheNode, visitor: Viewer, study: TheStudy) -> Story:
    """A study with its findings, runs, deliveries and timeline."""
    record_look(node, visitor, study)
    with node.database.read() as session:
        if told := story.story(session, study.id):
            return told
    raise HTTPException(404, "The study has just been deleted.")


@router.get("/studies/{study}/findings")
def get_findings(
    node: TheNode,
    visitor: Viewer,
    study: TheStudy,
    run: Annotated[int | None, Query(ge=1, le=LARGEST_ID, description="An earlier run.")] = None,
) -> Findings:
    """The current findings, as in findings.json."""
    record_look(node, visitor, study)
    with node.database.read() as session:
        if findings := story.findings(session, study.id, run or study.run_id):
            return findings
    raise HTTPException(404, "The study has no such result.")


@router.post("/studies/{study}/review", status_code=201)
def review_study(node: TheNode, reader: Reader, study: TheStudy, given: Verdict) -> Reviewed:
    """Accept, correct or reject the result, and send that to the PACS. Needs the reader role."""
    if not (name := reader.name if reader.logged_in else plain(given.reader)):
        raise HTTPException(422, "Give the reader's name. It goes into the report.")
    review = Review(reader=name, verdict=given.verdict, comment=plain(given.comment))
    desk = Desk.open(node, study.id, given.run_id)
    actor = name if reader.logged_in else f"{name} (not logged in)"
    return Reviewed(desk.submit(given.draft, review, actor=actor))


@router.post("/studies/{study}/reprocess", status_code=204)
def reprocess_study(
    node: TheNode, admin: Admin, study: TheStudy, force: bool = False, send: bool = False
) -> None:
    """Queue a new run, as `spinenode reprocess` does. Needs the admin role."""
    actions.reprocess(node, study.id, actor=admin.name, force=force, send=send)


@router.post("/studies/{study}/resend", status_code=204)
def resend_study(node: TheNode, admin: Admin, study: TheStudy, to: str | None = None) -> None:
    """Send the current result again, to one destination or to all. Needs the admin role."""
    actions.resend(node, study.id, actor=admin.name, destination=to)


@router.delete("/studies/{study}", status_code=204)
def delete_study(node: TheNode, admin: Admin, study: TheStudy) -> None:
    """Delete the study's images and results from this node. Needs the admin role."""
    actions.delete(node, study.id, actor=admin.name)


@router.get("/measurements")
def list_measurements(
    request: Request, node: TheNode, visitor: Viewer, query: Annotated[MeasurementsQuery, Query()]
) -> Paged[Row]:
    """The measurements of every study's current result, the newest first."""
    record_look(node, visitor)
    with node.database.read() as session:
        page = measurements.find(session, query, limit=query.limit, after=query.after)
    return _paged(request, page)


@router.get("/measurements/names")
def list_names(node: TheNode, _: Viewer) -> list[Entry]:
    """The measurements that studies here have, each with its levels."""
    with node.database.read() as session:
        return measurements.catalogue(session)


@router.get("/measurements/distribution")
def get_distribution(
    node: TheNode, _: Viewer, query: Annotated[MeasurementFilter, Query()]
) -> Distribution | None:
    """The histogram and quartiles of one named measurement; null if no value matches."""
    if query.name is None:
        raise HTTPException(422, "A distribution needs the name of a measurement.")
    with node.database.read() as session:
        return distribution(session, query)


@router.get("/export", response_class=StreamingResponse)
def export(
    node: TheNode, visitor: Viewer, query: Annotated[ExportQuery, Query()]
) -> StreamingResponse:
    """All the matching measurements as one streamed CSV or JSON file."""
    exporting.record_export(node.database, visitor.name, query, deidentify=query.deidentify)
    rows = exporting.rows(node.database, query, deidentify=query.deidentify)
    pieces = exporting.encode(rows, query.format, deidentify=query.deidentify)
    is_csv = query.format == "csv"
    return StreamingResponse(
        chain("\ufeff" if is_csv and query.bom else "", pieces),
        media_type="text/csv" if is_csv else "application/json",
        headers={"Content-Disposition": f'attachment; filename="measurements.{query.format}"'},
    )


@router.get("/status")
def get_status(node: TheNode, _: Viewer, days: Annotated[int, Query(ge=1, le=31)] = 1) -> Overview:
    """Processes, queues, deliveries, disk, and the activity of the last days."""
    return overview(node, days)


@router.get("/quality")
def get_quality(
    node: TheNode, _: Viewer, months: Annotated[int, Query(ge=1, le=60)] = 12
) -> Quality:
    """Declines and agreement with readers, by model, scanner and month."""
    with node.database.read() as session:
        return quality(session, months)
