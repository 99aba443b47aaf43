"""One study's page, with its pictures, its files and its buttons."""

from io import BytesIO
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse
from PIL import Image
from pydicom import dcmread

from dicom_node.images.sources import Sources
from dicom_node.results.pictures.figure import Figure
from spine_admin.web.rendering import render
from spine_admin.web.visitors import Admin, RowId, TheNode, TheStudy, Viewer, record_look
from spine_db.queries import story
from spine_db.queries.asking import LARGEST_ID
from spine_db.queries.trend import trend
from spine_models.findings import View
from spine_models.sections import on_show
from spine_workers import actions
from spine_workers.node import Node
from spine_workers.review import marks_fit

router = APIRouter(prefix="/studies/{study}", include_in_schema=False)

_SQUARE, _TALL = (440, 440), (440, 640)
_DONE = {
    "reprocess": "A new run is queued.",
    "resend": "The result is queued for sending.",
    "dismiss": "The alerts are dismissed.",
    "review": "Your review is saved as the current result.",
}


@router.get("")
def study_page(
    request: Request,
    node: TheNode,
    visitor: Viewer,
    study: TheStudy,
    run: Annotated[int | None, Query(ge=1, le=LARGEST_ID)] = None,
    done: str = "",
) -> Response:
    record_look(node, visitor, study)
    with node.database.read() as session:
        told = story.story(session, study.id)
        runs = {summary.id: summary for summary in told.runs} if told else {}
        if told is None or (run and run not in runs):
            raise HTTPException(404, "The study has no such result.")
        shown = runs.get(run or told.study.run_id or 0)
        is_current = shown is None or shown.id == told.study.run_id
        views = told.findings.views if told.findings and is_current else ()
        return render(
            request,
            "study.html",
            story=told,
            on_show=on_show,
            run=shown,
            is_current=is_current,
            marks_fit=shown is None or marks_fit(node, shown.id, views),
            findings=told.findings if is_current else story.findings(session, study.id, run),
            original=story.findings(session, study.id, shown.original_id) if shown else None,
            trend=trend(session, study.id) if is_current else None,
            notice=_DONE.get(done),
        )


@router.get("/runs/{run_id}/views/{number}.png")
def overlay(
    node: TheNode, visitor: Viewer, study: TheStudy, run_id: RowId, number: RowId
) -> Response:
    record_look(node, visitor, study)
    with node.database.read() as session:
        findings = story.findings(session, study.id, run_id)
    if findings is None or number >= len(findings.views):
        raise HTTPException(404, "The study has no such picture.")
    view = findings.views[number]
    if not marks_fit(node, run_id, [view]):
        raise HTTPException(404, "The image that these marks were made on is no longer here.")
    is_cross_section = any(outline.key == view.key for outline in findings.outlines)
    figure = Figure(findings, source_of(node, study.id, view), view)
    return _png(figure.labelled(_SQUARE if is_cross_section else _TALL).render())


@router.get("/objects/{object_id}.{form}")
def stored_object(
    node: TheNode,
    visitor: Viewer,
    study: TheStudy,
    object_id: RowId,
    form: Literal["dcm", "png", "pdf"],
) -> Response:
    """An object as it is sent, or the picture or the document that it holds."""
    record_look(node, visitor, study)
    with node.database.read() as session:
        file = story.object_file(session, study.id, object_id)
    if file is None or not node.store.path(file).exists():
        raise HTTPException(404, "The study has no such object.")
    content = node.store.path(file).read_bytes()
    name = {"Content-Disposition": f'attachment; filename="result-{object_id}.{form}"'}
    if form == "dcm":
        return Response(content, media_type="application/dicom", headers=name)
    dataset = dcmread(BytesIO(content))
    if form == "pdf" and "EncapsulatedDocument" in dataset:
        return Response(dataset.EncapsulatedDocument, media_type="application/pdf", headers=name)
    if form == "png" and dataset.get("SamplesPerPixel") == 3:
        return _png(Image.fromarray(dataset.pixel_array))
    raise HTTPException(404, f"This object holds no {form.upper()}.")


@router.post("/actions/{action}")
def act(
    node: TheNode,
    admin: Admin,
    study: TheStudy,
    action: Literal["reprocess", "resend", "dismiss", "delete"],
) -> Response:
    match action:
        case "reprocess":
            actions.reprocess(node, study.id, actor=admin.name, force=True)
        case "resend":
            actions.resend(node, study.id, actor=admin.name)
        case "dismiss":
            actions.dismiss_alerts(node, study.id, actor=admin.name)
        case "delete":
            actions.delete(node, study.id, actor=admin.name)
            return RedirectResponse("/studies", 303)
    return RedirectResponse(f"/studies/{study.id}?done={action}", 303)


def source_of(node: Node, study_id: int, view: View) -> Sources:
    """The one file that a view is of."""
    with node.database.read() as session:
        file = story.image_file(session, study_id, view.image_uid)
    if file is None or not node.store.path(file).exists():
        raise HTTPException(404, "The image is no longer on this node.")
    return Sources([node.store.path(file)])


def _png(image: Image.Image) -> Response:
    content = BytesIO()
    image.save(content, "PNG", compress_level=1)
    return Response(content.getvalue(), media_type="image/png")
