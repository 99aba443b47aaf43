"""One study in full: what came in, what was made of it, and where that went."""

from dataclasses import dataclass, fields
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from spine_db.queries.studies import StudySummary, summaries
from spine_db.queries.whereabouts import whereabouts
from spine_db.tables import DeliveryState, Event, EventKind, Instance, Output, Run, Study
from spine_models.findings import Findings, Status


@dataclass(frozen=True)
class Sending:
    destination: str
    state: DeliveryState
    attempts: int
    detail: str
    updated_at: datetime


@dataclass(frozen=True)
class StoredObject:
    id: int
    kind: str
    sop_uid: str
    deliveries: tuple[Sending, ...]


@dataclass(frozen=True)
class RunSummary:
    id: int
    revision: int
    status: Status
    reason: str | None
    model_version: str | None
    reader: str | None
    verdict: str | None
    original_id: int | None
    finished_at: datetime
    turnaround_seconds: float | None
    objects: tuple[StoredObject, ...]


@dataclass(frozen=True)
class Moment:
    at: datetime
    kind: EventKind
    text: str
    alert: bool


@dataclass(frozen=True)
class Story:
    study: StudySummary
    whereabouts: tuple[str, ...]  # where the result is, or why it is not there yet
    findings: Findings | None  # of the current run
    runs: tuple[RunSummary, ...]  # the newest first
    timeline: tuple[Moment, ...]


def story(session: Session, study_id: int) -> Story | None:
    study = session.get(Study, study_id)
    summary = summaries(session, [study_id])
    if study is None or not summary:
        return None
    runs = session.scalars(
        select(Run)
        .filter_by(study_id=study_id)
        .options(selectinload(Run.objects).selectinload(Output.deliveries))
        .order_by(Run.id.desc())
    ).all()
    events = session.scalars(select(Event).filter_by(study_id=study_id).order_by(Event.id))
    return Story(
        study=summary[0],
        whereabouts=tuple(whereabouts(session, study)),
        findings=findings(session, study_id, summary[0].run_id),
        runs=tuple(map(_summary, runs)),
        timeline=tuple(Moment(e.at, e.kind, e.text, e.alert) for e in events),
    )


def findings(session: Session, study_id: int, run_id: int | None) -> Findings | None:
    stored = session.scalar(select(Run.findings_json).filter_by(id=run_id, study_id=study_id))
    return Findings.model_validate_json(stored) if stored else None


def image_file(session: Session, study_id: int, image_uid: str) -> str | None:
    """Its name in the file store, unless it has been removed."""
    return session.scalar(
        select(Instance.file).filter_by(study_id=study_id, sop_uid=image_uid, is_input=True)
    )


def object_file(session: Session, study_id: int, object_id: int) -> str | None:
    return session.scalar(
        select(Output.file).join(Output.run).where(Output.id == object_id, Run.study_id == study_id)
    )


def _summary(run: Run) -> RunSummary:
    objects = tuple(
        StoredObject(
            output.id,
            output.kind,
            output.sop_uid,
            tuple(
                Sending(d.destination, d.state, d.attempts, d.detail, d.updated_at)
                for d in output.deliveries
            ),
        )
        for output in run.objects
    )
    copied = {f.name: getattr(run, f.name) for f in fields(RunSummary) if f.name != "objects"}
    return RunSummary(**copied, objects=objects)
