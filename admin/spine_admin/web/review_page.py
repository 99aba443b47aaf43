"""The review page, and what its script asks for. The script moves points and measures nothing."""

import json
from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel, Field

from dicom_node.results.marks import STRUCTURE_PENS, Colour, marks
from dicom_node.results.pictures.figure import Figure
from spine_admin.web.rendering import fragment, render
from spine_admin.web.study_page import source_of
from spine_admin.web.visitors import Reader, TheNode, TheStudy, record_look
from spine_models.findings import Declined, Findings, OnImage, Outline, Point, Review, View
from spine_models.geometry import as_points
from spine_models.sections import on_show
from spine_workers.review import MOST_POINTS, Desk, Draft, smooth

router = APIRouter(prefix="/studies/{study}/review", include_in_schema=False)

_BOX = 1000  # the side of the square that the anatomy is fitted into, which the script rescales
_LONGEST_SIDE = 3072
_UNSIGNED = Review(reader="", verdict="corrected")


class Move(BaseModel):
    run_id: int
    draft: Draft
    shift: Annotated[int, Field(ge=-1, le=1)] = 0
    clicks: Outline | None = None  # to be smoothed, in place of any outline of that structure


class Line(OnImage):
    points: tuple[Point, ...]
    colour: str


@dataclass(frozen=True)
class Preview:
    draft: Draft
    is_changed: bool
    problem: str | None  # why the draft gives no values
    lines: tuple[Line, ...]
    html: str
    shown: tuple[View, ...] = ()  # the images that the result shows


@router.get("")
def review_page(request: Request, node: TheNode, reader: Reader, study: TheStudy) -> Response:
    record_look(node, reader, study)
    desk = Desk.open(node, study.id)
    data = {
        "study": study.id,
        "run": desk.run_id,
        "isMeasured": bool(desk.findings.measurements),
        "views": [view.model_dump(mode="json") for view in desk.views],
        "landmarks": desk.kind.landmarks,
        "colours": {name: _css(STRUCTURE_PENS[name].colour) for name in desk.kind.structures},
        "draft": Draft.of(desk.findings).model_dump(mode="json"),
    }
    return render(request, "review.html", study=study, desk=desk, data=data)


@router.get("/pixels")
def pixels(
    node: TheNode, reader: Reader, study: TheStudy, image_uid: str, frame: int | None = None
) -> Response:
    """Sixteen bits a pixel, so that a window loses nothing; a header says how to lay them out."""
    record_look(node, reader, study)
    desk = Desk.open(node, study.id)
    view = next((view for view in desk.views if view.key == (image_uid, frame)), None)
    if view is None:
        raise HTTPException(404, "The study has no such image.")
    sources = source_of(node, study.id, view)
    figure = Figure(desk.findings, sources, view)
    viewport, source = figure.viewport((_BOX, _BOX)), sources.pixels(view.key)
    grey = cv2.normalize(source, source[:0], 0, 65_535, cv2.NORM_MINMAX, cv2.CV_16U)
    low, high = np.percentile(_around(grey, figure.marks.anatomy), (0.5, 99.8))
    if (factor := _LONGEST_SIDE / max(grey.shape)) < 1:
        grey = cv2.resize(grey, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    layout = {
        "size": source.shape[::-1],
        "sent": grey.shape[::-1],
        "toBox": (viewport.to_screen.T / _BOX).ravel().tolist(),
        "window": (low, high + 0.06 * (high - low) + 1),
        "sides": viewport.sides,
    }
    headers = {"Pixel-Layout": json.dumps(layout)}
    return Response(grey.astype("<u2").tobytes(), 200, headers, "application/octet-stream")


@router.post("/preview")
def preview(node: TheNode, _: Reader, study: TheStudy, move: Move) -> Preview:
    desk, draft = Desk.open(node, study.id, move.run_id), move.draft
    if move.clicks:
        draft = _with_outline(desk, draft, move.clicks)
    if move.shift:
        draft = desk.shifted(draft, move.shift)
    try:
        is_changed = desk.is_changed(draft)
        findings = desk.measure(draft, _UNSIGNED) if is_changed else desk.findings
    except Declined as declined:
        return Preview(draft, True, declined.reason, (), "")
    html = fragment("values.html", findings=findings, original=desk.findings, compact=True)
    lines = [line for view in findings.views for line in _lines(findings, view)]
    return Preview(draft, is_changed, None, tuple(lines), html, on_show(findings).views)


def _with_outline(desk: Desk, draft: Draft, clicks: Outline) -> Draft:
    if clicks.image_uid not in desk.sizes or len(clicks.points) > MOST_POINTS:
        raise Declined(
            f"An outline is on one of the study's images, with {MOST_POINTS} points at most."
        )
    drawn = clicks.model_copy(
        update={"points": smooth(clicks.points, desk.sizes[clicks.image_uid])}
    )
    others = (o for o in draft.outlines if (o.key, o.structure) != (drawn.key, drawn.structure))
    return draft.model_copy(update={"outlines": (*others, drawn)})


def _lines(findings: Findings, view: View) -> list[Line]:
    """What the values are measured along. The script draws the outlines and corners itself."""
    return [
        Line(**view.key._asdict(), points=as_points(s.points), colour=_css(s.pen.colour))
        for s in marks(findings, view.key).strokes
        if len(s.points) == 2
    ]


def _around(grey: cv2.typing.MatLike, anatomy: cv2.typing.MatLike) -> cv2.typing.MatLike:
    """A sample of the pixels near the marks, or of them all."""
    if len(anatomy) > 1:
        margin = 0.15 * np.ptp(anatomy, axis=0).max() + 2
        left, top = np.maximum(anatomy.min(axis=0) - margin, 0).astype(int)
        right, bottom = (anatomy.max(axis=0) + margin).astype(int)
        grey = grey[top:bottom, left:right]
    step = 1 + max(grey.shape) // 256
    return grey[::step, ::step]


def _css(colour: Colour) -> str:
    return f"#{bytes(colour).hex()}"
