"""A study's inputs and its current run."""

from dataclasses import dataclass
from datetime import date, datetime

from sqlalchemy import delete, insert, select, tuple_
from sqlalchemy.orm import Session

from spine_db import jobs, tallies
from spine_db.tables import Instance, MeasurementRow, Priority, Run, Study, StudyStatus
from spine_models.comparison import compare
from spine_models.findings import Findings


def input_files(session: Session, study_id: int) -> list[str]:
    """Names in the file store, oldest first."""
    inputs = select(Instance.file).filter_by(study_id=study_id, is_input=True)
    return sorted(session.scalars(inputs))


def all_files(session: Session, study_id: int) -> list[str]:
    return sorted(session.scalars(select(Instance.file).filter_by(study_id=study_id)))


def request_run(
    session: Session,
    study: Study,
    priority: Priority,
    *,
    due_at: datetime,
    send: bool,
    force: bool = False,
) -> None:
    """Nothing of the study goes out until a worker has answered this."""
    study.status, study.reason = StudyStatus.WAITING, None
    jobs.request(
        session,
        task=jobs.MEASURE,
        subject=study.id,
        study_id=study.id,
        queue=study.kind or jobs.DELIVER,
        priority=priority,
        due_at=due_at,
        force=force,
        send=send,
    )


def add_run(session: Session, study: Study, findings: Findings, **columns: object) -> Run:
    """Store findings as the study's current run."""
    algorithm, review = findings.algorithm, findings.review
    run = Run(
        study_id=study.id,
        identity=study.identity,
        scanner=study.scanner,
        status=findings.status,
        reason=findings.reason,
        of_spine=findings.of_spine,
        model_version=algorithm.version if algorithm else None,
        model_digest=algorithm.digest if algorithm else None,
        reader=review.reader if review else None,
        verdict=review.verdict if review else None,
        findings_json=findings.model_dump_json(),
        **columns,
    )
    session.add(run)
    session.flush()
    tallies.add(session, study)
    make_current(session, study, run)
    return run


def make_current(session: Session, study: Study, run: Run) -> None:
    study.run = run
    list_values(session, study)
    show_result(session, study)


def withhold(session: Session, study: Study, withheld: bool) -> None:
    """A study that has lost images to another patient sends nothing, and is in no cohort."""
    if study.withheld != withheld:
        study.withheld = withheld
        list_values(session, study)


def list_values(session: Session, study: Study) -> None:
    """Write the rows that cohorts and exports read."""
    session.execute(delete(MeasurementRow).filter_by(study_id=study.id))
    if study.withheld or not (run := study.run):
        return
    rows = [
        measurement.model_dump(include=_COPIED)
        | dict(zip(("low", "high"), measurement.interval or (None, None), strict=True))
        | {"flags": "; ".join(measurement.flags), "study_id": study.id, "run_id": run.id}
        | {"study_date": study.study_date, "age_years": study.age_years, "sex": study.sex}
        for measurement in run.findings.measurements
    ]
    if rows:
        session.execute(insert(MeasurementRow).execution_options(render_nulls=True), rows)


_COPIED = {"name", "level", "value", "unit", "contrast", "position", "scale", "image_uid", "frame"}


def show_result(session: Session, study: Study) -> None:
    """Give the study its current run's status, unless another run has been asked for."""
    if study.run and not jobs.find(session, jobs.MEASURE, study.id):
        study.status, study.reason = StudyStatus(study.run.status), study.run.reason


@dataclass(frozen=True)
class Prior:
    findings: Findings
    study_date: date

    def compared(self, findings: Findings) -> Findings:
        return compare(findings, self.findings, self.study_date.isoformat())


def prior(session: Session, study: Study) -> Prior | None:
    """The patient's last measured study of this kind before this one.

    A birth date is required, because anonymisers give one id to many patients and drop the date.
    """
    if not (study.patient_id and study.birth_date and study.study_date):
        return None
    last = session.scalar(
        select(Study)
        .filter_by(patient_id=study.patient_id, patient_key=study.patient_key)
        .filter_by(birth_date=study.birth_date, kind=study.kind, withheld=False)
        .where(tuple_(Study.study_date, Study.study_time) < (study.study_date, study.study_time))
        .where(select(MeasurementRow.id).filter_by(study_id=Study.id).exists())
        .order_by(Study.study_date.desc(), Study.study_time.desc(), Study.id.desc())
        .limit(1)
    )
    return (
        Prior(last.run.findings, last.study_date) if last and last.run and last.study_date else None
    )
