"""One patient's values over their studies."""

from dataclasses import dataclass
from datetime import date

from sqlalchemy import select
from sqlalchemy.orm import Session

from spine_db.tables import Run, Study
from spine_models.comparison import comparable
from spine_models.findings import Findings, Measurement

STUDIES_SHOWN = 8


@dataclass(frozen=True)
class Visit:
    study_id: int
    study_date: date


@dataclass(frozen=True)
class Line:
    like: Measurement  # as the study in question has it
    values: tuple[Measurement | None, ...]  # one for each visit


@dataclass(frozen=True)
class Trend:
    visits: tuple[Visit, ...]
    lines: tuple[Line, ...]


def trend(session: Session, study_id: int) -> Trend | None:
    """The headline and flagged values, beside those that reports would compare them with."""
    study = session.get(Study, study_id)
    if study is None or not (study.patient_id and study.birth_date and study.study_date):
        return None
    rows = session.execute(
        select(Study.id, Study.study_date, Run.findings_json)
        .filter_by(patient_id=study.patient_id, patient_key=study.patient_key, withheld=False)
        .filter_by(birth_date=study.birth_date, kind=study.kind)
        .join(Study.run)
        .where(Study.study_date.is_not(None), Run.status == "measured")
        .order_by((Study.id == study_id).desc(), Study.study_date.desc(), Study.study_time.desc())
        .limit(STUDIES_SHOWN)
    ).all()
    if len(rows) < 2 or rows[0].id != study_id:
        return None
    values = {row.id: comparable(Findings.model_validate_json(row.findings_json)) for row in rows}
    visits = [Visit(row.id, row.study_date) for row in reversed(rows)]
    visits.sort(key=lambda visit: visit.study_date)
    lines = (
        Line(m, tuple(values[visit.study_id].get(footing) for visit in visits))
        for footing, m in values[study_id].items()
        if m.headline or m.flags
    )
    return Trend(tuple(visits), tuple(lines))
