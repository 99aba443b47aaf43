"""Finding studies."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, fields
from datetime import date, datetime
from typing import Any, Literal, Self

from pydantic import Field, model_validator
from sqlalchemy import ColumnElement, Select, and_, false, or_, select, tuple_
from sqlalchemy.orm import Session

from spine_db.queries.asking import LARGEST_ID, Filter, Page, Words, check_order
from spine_db.tables import Delivery, DeliveryState, Output, Run, Study, StudyStatus
from spine_db.tables.studies import name_key
from spine_models.findings import Algorithm

CURSOR = r"^[0-9]{1,18}(-[1-9][0-9]{0,5})?$"  # an id, and a date's ordinal where that orders
_TROUBLE_FIRST = (DeliveryState.FAILED, DeliveryState.PENDING, DeliveryState.SENT)


class StudyFilter(Filter):
    search: Words | None = Field(
        None, description="An accession number, a patient id, a study UID or the start of a name."
    )
    accession: Words | None = None
    patient: Words | None = Field(None, description="A patient id, or the start of a name.")
    kind: Words | None = None
    status: StudyStatus | None = None
    review: Literal["accepted", "corrected", "rejected", "none"] | None = None
    delivery: Literal["pending", "failed"] | None = None
    since: date | None = Field(None, description="The earliest study date.")
    until: date | None = Field(None, description="The latest study date.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        check_order(self.since, self.until, "the dates")
        return self


@dataclass(frozen=True)
class StudySummary:
    id: int
    study_uid: str
    status: StudyStatus
    reason: str | None
    images: int
    kind: str | None
    accession: str
    patient_id: str
    patient_name: str
    birth_date: date | None
    sex: str
    age_years: float | None
    study_date: date | None
    description: str
    scanner: str
    sender: str
    first_received_at: datetime
    last_received_at: datetime
    purged_at: datetime | None
    run_id: int | None
    revision: int | None
    model_version: str | None
    reader: str | None
    verdict: str | None
    delivery: DeliveryState | None  # the worst state among the current result's objects


_OF_RUN = {"revision", "model_version", "reader", "verdict"}
_COLUMNS = [getattr(Run if f.name in _OF_RUN else Study, f.name) for f in fields(StudySummary)[:-1]]


def find(
    session: Session, wanted: StudyFilter, *, limit: int = 50, after: str | None = None
) -> Page[StudySummary]:
    """The last to arrive first; or by study date, the latest first, where dates are asked for."""
    by_date = bool(wanted.since or wanted.until)
    query = _matching(wanted)
    if by_date:
        query = query.order_by(Study.study_date.desc())
    if after:
        last_id, _, day = after.partition("-")
        last = date.fromordinal(int(day or 1)), int(last_id)
        query = query.where(
            tuple_(Study.study_date, Study.id) < last if by_date else Study.id < last[1]
        )
    ids = session.scalars(query.order_by(Study.id.desc()).limit(limit + 1)).all()
    found = summaries(session, ids[:limit])
    if len(ids) <= limit or not found:
        return Page(found, None)
    end = found[-1]
    day = f"-{end.study_date.toordinal()}" if by_date and end.study_date else ""
    return Page(found, f"{end.id}{day}")


def every(session: Session, wanted: StudyFilter, batch: int = 1000) -> Iterator[StudySummary]:
    page = find(session, wanted, limit=batch)
    yield from page.items
    while page.after:
        page = find(session, wanted, limit=batch, after=page.after)
        yield from page.items


def named(session: Session, name: str) -> tuple[StudySummary, ...]:
    """The study with this id, or those with this UID: one for each patient and kind under it."""
    found = select(Study.id).order_by(Study.id)
    ids = session.scalars(found.where(Study.study_uid == name)).all() if name else []
    if not ids and re.fullmatch("[0-9]{1,19}", name) and int(name) <= LARGEST_ID:
        ids = [int(name)]
    return summaries(session, ids)


def ids_matching(
    session: Session, wanted: StudyFilter, *, not_by: Mapping[str, Algorithm] | None = None
) -> list[int]:
    """Oldest first. `not_by` keeps the results of models other than these, given by kind."""
    query = _matching(wanted)
    if not_by is not None:
        older = (and_(Study.kind == k, Run.model_digest != a.digest) for k, a in not_by.items())
        query = query.where(select(Run.id).where(Run.id == Study.run_id, or_(*older)).exists())
    return list(session.scalars(query.order_by(Study.id)))


def summaries(session: Session, ids: Collection[int]) -> tuple[StudySummary, ...]:
    """In the order given."""
    rows = session.execute(select(*_COLUMNS).outerjoin(Study.run).where(Study.id.in_(ids))).all()
    states = set(
        session.execute(
            select(Output.run_id, Delivery.state)
            .join(Delivery.output)
            .where(Delivery.study_id.in_(ids))
        )
    )
    found = {}
    for row in rows:
        worst = next((state for state in _TROUBLE_FIRST if (row.run_id, state) in states), None)
        found[row.id] = StudySummary(**row._asdict(), delivery=worst)
    return tuple(found[study_id] for study_id in ids if study_id in found)


def _matching(wanted: StudyFilter) -> Select[Any]:
    query = select(Study.id)
    if text := wanted.search:
        query = query.where(_accession(text) | _patient(text) | (Study.study_uid == text))
    if wanted.accession:
        query = query.where(_accession(wanted.accession))
    if wanted.patient:
        query = query.where(_patient(wanted.patient))
    if wanted.kind:
        query = query.where(Study.kind == wanted.kind)
    if wanted.status:
        query = query.where(Study.status == wanted.status)
    if wanted.since:
        query = query.where(Study.study_date >= wanted.since)
    if wanted.until:
        query = query.where(Study.study_date <= wanted.until)
    if wanted.review == "none":
        query = query.join(Study.run).where(Run.reader.is_(None))
    elif wanted.review:
        query = query.join(Study.run).where(Run.verdict == wanted.review)
    if wanted.delivery:
        stuck = select(Delivery.study_id).filter_by(state=DeliveryState(wanted.delivery))
        query = query.where(Study.id.in_(stuck))
    return query


def _accession(text: str) -> ColumnElement[bool]:
    return Study.accession.in_((text, text.upper()))


def _patient(text: str) -> ColumnElement[bool]:
    start = name_key(text)
    by_name = (Study.name_key >= start) & (Study.name_key < f"{start}\U0010ffff")
    return Study.patient_id.in_((text, text.upper())) | (by_name if start else false())
