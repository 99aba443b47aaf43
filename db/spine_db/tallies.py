"""Keeping the tallies of how models fare.

A spine study counts once for each model that ran on it, by that model's last run. The last review
of it counts for the model whose result was reviewed.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from spine_db.tables import Run, Study, Tally
from spine_models.findings import Findings, Status

MARKED_UP = "marked_up"  # a reader measured what the model declined


class _Key(NamedTuple):
    month: date
    kind: str
    model_version: str
    scanner: str
    what: str
    unit: str = ""


def add(session: Session, study: Study) -> None:
    """Count the study's newest run, in place of any that it supersedes."""
    runs = _runs(session, study)
    _count(session, study, runs[:-1], -1)
    _count(session, study, runs, 1)


def remove(session: Session, study: Study) -> None:
    _count(session, study, _runs(session, study), -1)


def restore(session: Session, study: Study) -> None:
    """Undo `remove`, once the study's runs have been moved."""
    _count(session, study, _runs(session, study), 1)


def _runs(session: Session, study: Study) -> Sequence[Run]:
    return session.scalars(select(Run).filter_by(study_id=study.id).order_by(Run.id)).all()


def _count(session: Session, study: Study, runs: Sequence[Run], sign: int) -> None:
    for key, amount in list(_entries(study.kind or "", runs)):
        tally = session.get(Tally, key._asdict()) or Tally(**key._asdict(), count=0, total=0)
        tally.count += sign
        tally.total += sign * amount
        session.add(tally)
        session.flush()


def _entries(kind: str, runs: Sequence[Run]) -> Iterator[tuple[_Key, float]]:
    ours = (run for run in runs if run.reader is None and run.status is not Status.FAILED)
    automatic = {run.id: run for run in ours}
    review = next((run for run in reversed(runs) if run.reader is not None), None)
    original = automatic.get(review.original_id or 0) if review else None
    for run in {run.model_version: run for run in automatic.values()}.values():
        if run.of_spine or (run is original and review and review.of_spine):
            yield _key(kind, run, run.status), 0
    if review is None or original is None:
        return
    if original.status is not Status.MEASURED:
        if review.status is Status.MEASURED:
            yield _key(kind, original, MARKED_UP), 0
    elif review.status is not Status.MEASURED:
        yield _key(kind, original, "rejected"), 0
    else:
        # Judged by the values, because a second reader may accept the first one's correction.
        before, after = _values(original.findings), _values(review.findings)
        yield _key(kind, original, "accepted" if before == after else "corrected"), 0
        for m in original.findings.measurements:
            place = m.name, m.level, m.key
            if m.headline and place in after:
                yield _key(kind, original, m.name, m.unit), abs(after[place] - before[place])


def _key(kind: str, run: Run, what: str, unit: str = "") -> _Key:
    month = run.finished_at.date().replace(day=1)
    return _Key(month, kind, run.model_version or "", run.scanner, str(what), unit)


def _values(findings: Findings) -> dict[object, float]:
    return {(m.name, m.level, m.key): round(m.value, 2) for m in findings.measurements}
