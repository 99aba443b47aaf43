"""Pulls and the studies that they found. All of a pull's progress is here, so it can resume."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from spine_db import jobs, studies, timeline
from spine_db.tables import EventKind, Fetch, FetchState, Job, Priority, Pull, PullState, Study, now

ACTIVE = (PullState.SEARCHING, PullState.FETCHING, PullState.MEASURING)


def origin(session: Session, study_uid: str) -> bool | None:
    """None for a study that we did not ask for; otherwise whether its results are to be sent."""
    return session.scalar(
        select(Pull.send)
        .join(Fetch)
        .where(Fetch.study_uid == study_uid, Fetch.started_at.is_not(None))
        .order_by(Fetch.started_at.desc())
        .limit(1)
    )


def request(
    session: Session, criteria: dict[str, Any], *, send: bool, per_hour: float, actor: str
) -> Pull:
    """Asking again for what is under way joins that pull, and sets its rate."""
    active = select(Pull).where(Pull.state.in_(ACTIVE)).filter_by(send=send)
    pull = next((pull for pull in session.scalars(active) if pull.criteria == criteria), None)
    if pull is None:
        pull = Pull(criteria=criteria, send=send, actor=actor)
        _start(session, pull, Priority.BACKGROUND)
        detail = f"Pull {pull.id}, which sends {'its results' if send else 'nothing'} back."
        timeline.audit(session, actor, "pulled", detail=detail)
    pull.per_hour = per_hour
    return pull


def request_priors(session: Session, study: Study) -> None:
    """Once for each study, and only where `studies.prior` could use what is found."""
    if not (study.patient_id and study.birth_date and study.study_date):
        return
    if not session.scalar(select(Pull.id).filter_by(for_study_id=study.id).limit(1)):
        known = studies.prior(session, study)
        pull = Pull(
            actor=timeline.NODE, for_study_id=study.id, known_prior=known and known.study_date
        )
        _start(session, pull, Priority.LIVE)


def compare_anew(session: Session, pull: Pull) -> None:
    """Measure a study again if its priors gave a nearer one than its result names."""
    study = session.get(Study, pull.for_study_id) if pull.for_study_id else None
    if not study or not study.run or study.run.reader or study.purged_at:
        return
    prior = studies.prior(session, study)
    if prior and prior.study_date != pull.known_prior:
        receiving = jobs.find(session, jobs.MEASURE, study.id)
        due_at = receiving.due_at if receiving else now()
        studies.request_run(
            session, study, Priority.LIVE, due_at=due_at, send=study.sends, force=True
        )
        text = "An earlier study was fetched, so this one is measured again to compare them."
        timeline.note(session, study, EventKind.REQUESTED, text)


def _start(session: Session, pull: Pull, priority: Priority) -> None:
    session.add(pull)
    session.flush()
    jobs.request(session, task=jobs.PULL, subject=pull.id, queue=jobs.PULL, priority=priority)


def cancel(session: Session, pull: Pull, actor: str) -> None:
    """What has arrived is still measured."""
    if pull.state in ACTIVE:
        pull.state, pull.waiting_for = PullState.CANCELLED, None
        timeline.audit(session, actor, "cancelled", detail=f"Pull {pull.id}.")


def resume(session: Session, pull: Pull, actor: str) -> None:
    """Go on at once, and try again whatever failed."""
    session.execute(
        update(Fetch)
        .filter_by(pull_id=pull.id, state=FetchState.FAILED)
        .values(state=FetchState.PENDING, attempts=0, error=None)
    )
    pull.searched = min([pull.searched, *pull.unanswered])
    pull.unmatched = [number for number in pull.unmatched if number < pull.searched]
    pull.state, pull.unanswered, pull.failures, pull.waiting_for = PullState.SEARCHING, [], 0, None
    _start(session, pull, Priority.BACKGROUND)
    timeline.audit(session, actor, "pulled", detail=f"Pull {pull.id}, resumed.")


def add_found(session: Session, pull: Pull, study_uids: Iterable[str]) -> None:
    for uid in dict.fromkeys(study_uids):
        if not session.scalar(select(Fetch.id).filter_by(study_uid=uid, pull_id=pull.id)):
            session.add(Fetch(pull_id=pull.id, study_uid=uid))


def next_fetch(session: Session, pull: Pull, tries: int) -> Fetch | None:
    """The next pending study, settled at once if it needs no fetching or has had its tries.

    A study that failed goes behind those not yet tried.
    """
    pending = select(Fetch).filter_by(pull_id=pull.id, state=FetchState.PENDING)
    fetch = session.scalar(pending.order_by(Fetch.attempts, Fetch.id).limit(1))
    if fetch and fetch.attempts >= tries:
        fetch.state, fetch.error = FetchState.FAILED, fetch.error or "The worker ended each time."
    elif fetch and is_here(session, fetch.study_uid):
        fetch.state = FetchState.KNOWN
    return fetch


def is_here(session: Session, study_uid: str) -> bool:
    """It came by itself, or an earlier pull fetched all of it."""
    pulled = session.scalars(select(Study.pulled).filter_by(study_uid=study_uid)).all()
    states = session.scalars(select(Fetch.state).filter_by(study_uid=study_uid)).all()
    return bool(pulled) and (not any(pulled) or FetchState.FETCHED in states)


def begin_fetch(fetch: Fetch) -> None:
    """Commit this before asking the archive: the study must count as pulled when it comes."""
    fetch.started_at = now()
    fetch.attempts += 1


def undo_fetch(fetch: Fetch, started_before: datetime | None) -> None:
    """The archive was not reached, which is no fault of this study."""
    fetch.started_at = started_before
    fetch.attempts = max(fetch.attempts - 1, 0)


def end_fetch(session: Session, pull: Pull, fetch: Fetch, error: str | None) -> None:
    pull.fetched_at, fetch.error = now(), error
    if error is None:
        fetch.state = FetchState.FETCHED
    timeline.audit(session, pull.actor, "pulled", fetch.study_uid, error or f"Pull {pull.id}.")


def tally(session: Session, pull: Pull) -> Counter[FetchState]:
    counts = select(Fetch.state, func.count()).filter_by(pull_id=pull.id).group_by(Fetch.state)
    return Counter(dict(session.execute(counts).all()))


def failed(session: Session, pull: Pull) -> list[Fetch]:
    rows = select(Fetch).filter_by(pull_id=pull.id, state=FetchState.FAILED).order_by(Fetch.id)
    return list(session.scalars(rows))


def unmeasured(session: Session, pull: Pull | None = None) -> int:
    """Pulled studies that await a worker: those of one pull, or of all."""
    waiting = (
        select(func.count())
        .select_from(Job)
        .join(Study, Study.id == Job.study_id)
        .where(Job.task == jobs.MEASURE, Study.pulled)
    )
    if pull:
        found = select(Fetch.id).filter_by(study_uid=Study.study_uid, pull_id=pull.id)
        waiting = waiting.where(found.exists())
    return session.execute(waiting).scalar_one()


def recent(session: Session, count: int) -> list[Pull]:
    """People's pulls, newest first."""
    asked = select(Pull).where(Pull.per_hour.is_not(None))
    return list(session.scalars(asked.order_by(Pull.id.desc()).limit(count)))
