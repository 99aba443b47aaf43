"""From a selection of images to findings. Tasks, `analyze` and notebooks all go through here."""

from collections.abc import Iterable, Mapping
from typing import Any

from spine_models.findings import (
    Assessment,
    Declined,
    Findings,
    Markup,
    Measurement,
    Review,
    Status,
)
from spine_models.kind import Kind
from spine_models.summary import summarise
from spine_models.thresholds import Thresholds, flag
from spine_workers.kinds import KINDS
from spine_workers.models import LazyModel
from spine_workers.selection import Selection, select

__all__ = ["Selection", "failure", "measure", "revise", "select"]

ADULT_YEARS = 18
SiteThresholds = Mapping[str, Thresholds]


def measure(
    selection: Selection, model: LazyModel, thresholds: SiteThresholds | None = None
) -> Findings:
    """Measured or declined findings. A site's thresholds replace the kind's, name by name."""
    context = _about(selection.kind) | {
        "study_uid": selection.study_uid,
        "selection": selection.choice.notes,
        "algorithm": model.algorithm,
    }
    try:
        assessment = _assess(selection, model)
    except Declined as declined:
        of_spine = declined.of_spine or selection.of_spine
        return _findings(context, status=Status.DECLINED, reason=declined.reason, of_spine=of_spine)
    measurements = _flagged(selection.kind, assessment.measurements, thresholds)
    return _findings(context | dict(assessment), status=Status.MEASURED, measurements=measurements)


def failure(kind: Kind[Any], study_uid: str, of_spine: bool, reason: str) -> Findings:
    return _findings(
        _about(kind), study_uid=study_uid, status=Status.FAILED, reason=reason, of_spine=of_spine
    )


def revise(
    findings: Findings,
    markup: Markup | None,
    review: Review,
    thresholds: SiteThresholds | None = None,
) -> Findings:
    """The findings after a reader's verdict. Raises `Declined` for markup that gives no values."""
    if review.verdict == "rejected":
        kept = findings.model_dump(
            include={*_about(KINDS[str(findings.kind)]), "study_uid", "algorithm", "selection"}
        )
        reason = "A reader rejected the automatic result."
        return _findings(kept, status=Status.DECLINED, reason=reason, review=review)
    if markup is None or review.verdict == "accepted":
        return _findings(dict(findings), review=review)
    kind = KINDS[str(findings.kind)]
    # What the reader left alone is still the model's work, with its interval and second reading.
    before = {_drawing(old): old for old in findings.measurements}
    measurements = [
        new.model_copy(update=_evidence(old)) if (old := before.get(_drawing(new))) else new
        for new in kind.measure(markup)
    ]
    if not measurements:
        raise Declined("The markup is not enough for any measurement.")
    # The model's notes hold until a reader renumbers its levels or adds what it left out.
    stands = _marked(markup) <= _marked(findings)
    derived = kind.left_out(findings.measurements)
    return _findings(
        dict(findings) | {name: getattr(markup, name) for name in Markup.model_fields},
        status=Status.MEASURED,
        reason=None,
        of_spine=True,
        unmeasured=[what for what in findings.unmeasured if stands and what not in derived],
        notes=findings.notes if stands else (),
        measurements=_flagged(kind, measurements, thresholds),
        review=review,
    )


def _assess(selection: Selection, model: LazyModel) -> Assessment:
    if selection.choice.study is None:
        raise Declined(str(selection.choice.reason))
    # A child's study still goes to the model, which tells whether it is of the spine and so
    # whether the reader is owed a note.
    child = selection.age_years is not None and selection.age_years < ADULT_YEARS
    too_young = f"The patient is under {ADULT_YEARS}, and the models are for adults."
    try:
        assessment = model.assess(selection.choice.study)
    except Declined as declined:
        if child:
            raise Declined(too_young, of_spine=declined.of_spine) from declined
        raise
    if child:
        raise Declined(too_young, of_spine=True)
    return assessment


def _about(kind: Kind[Any]) -> dict[str, Any]:
    return {"kind": kind.name, "title": kind.title, "body_part": kind.body_part}


def _findings(fields: Mapping[str, Any], **more: object) -> Findings:
    findings = Findings.model_validate({**fields, **more})
    if findings.measurements:
        left_out = KINDS[str(findings.kind)].left_out(findings.measurements)
        unmeasured = tuple(dict.fromkeys((*findings.unmeasured, *left_out)))
        findings = findings.model_copy(update={"unmeasured": unmeasured})
    return findings.model_copy(update={"summary": summarise(findings)})


def _flagged(
    kind: Kind[Any], measurements: Iterable[Measurement], site: SiteThresholds | None
) -> tuple[Measurement, ...]:
    thresholds = {**kind.thresholds, **(site or {})}
    return tuple(flag(measurement, thresholds) for measurement in measurements)


def _marked(markup: Markup) -> set[object]:
    """What is drawn and how it is numbered, wherever the points lie."""
    views = ((view.key, view.level) for view in markup.views)
    return {*views, *((mark.key, mark.name) for mark in markup.landmarks)}


def _drawing(measurement: Measurement) -> tuple[object, ...]:
    return measurement.name, measurement.key, measurement.points, round(measurement.value, 2)


def _evidence(measurement: Measurement) -> dict[str, object]:
    return {name: getattr(measurement, name) for name in ("interval", "second_reading", "notes")}
