"""Outstanding work: asked for, claimed under a lease, and finished or handed back."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import uuid4

from sqlalchemy import BindParameter, ColumnElement, or_, select, update
from sqlalchemy.orm import Session

from spine_db.tables import Job, Priority, now

MEASURE = "measure"
ENCODE = "encode"
DELIVER = "deliver"  # also the queue of all work on studies that needs no model
PULL = "pull"


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A worker's hold on a job, as the job then was."""

    job_id: int
    token: str
    version: int
    task: str
    subject: int
    target: str
    priority: Priority
    force: bool
    send: bool
    attempts: int  # this one included
    error: str | None

    @property
    def failure(self) -> str:
        """Why the attempt before this one came to nothing."""
        return self.error or "its worker was ended, perhaps for lack of memory or time"


def find(session: Session, task: str, subject: int, target: str = "") -> Job | None:
    return session.scalar(select(Job).filter_by(task=task, subject=subject, target=target))


def request(
    session: Session,
    *,
    task: str,
    subject: int,
    queue: str,
    target: str = "",
    study_id: int | None = None,
    priority: Priority = Priority.LIVE,
    due_at: datetime | None = None,
    force: bool = False,
    send: bool = False,
) -> None:
    """Ask for work. A request for what is outstanding joins it, and voids work begun on it."""
    job = find(session, task, subject, target)
    if job is None:
        job = Job(task=task, subject=subject, target=target, study_id=study_id, version=0)
        job.priority, job.force, job.send = priority, force, send
        session.add(job)
    job.version += 1
    job.queue = queue
    job.priority = min(job.priority, priority)
    job.force |= force
    job.send |= send
    job.due_at = due_at or now()
    job.published_at = job.error = None
    job.attempts = 0


def claimable(at: datetime | BindParameter[datetime]) -> ColumnElement[bool]:
    return (Job.due_at <= at) & or_(Job.lease_until.is_(None), Job.lease_until < at)


def claim(
    session: Session, job_id: int, queues: Collection[str], lease_seconds: float
) -> Claim | None:
    """None if the job is done, not due, or held by another. Only a claim uses up an attempt."""
    job = session.scalar(
        select(Job).where(Job.id == job_id, Job.queue.in_(queues), claimable(now()))
    )
    if job is None:
        return None
    claimed = Claim(
        job_id=job.id,
        token=uuid4().hex,
        version=job.version,
        task=job.task,
        subject=job.subject,
        target=job.target,
        priority=Priority(job.priority),
        force=job.force,
        send=job.send,
        attempts=job.attempts + 1,
        error=job.error,
    )
    job.token, job.attempts = claimed.token, claimed.attempts
    job.lease_until = now() + timedelta(seconds=lease_seconds)
    job.published_at = job.error = None
    return claimed


def renew(session: Session, claims: Collection[Claim], lease_seconds: float) -> None:
    for claim in claims:
        session.execute(
            update(Job)
            .filter_by(id=claim.job_id, token=claim.token)
            .values(lease_until=now() + timedelta(seconds=lease_seconds))
        )


def still_wanted(session: Session, claim: Claim) -> Job | None:
    """The job, if the claim holds it and nothing was asked since. If something was, let go."""
    job = session.scalar(select(Job).filter_by(id=claim.job_id, token=claim.token))
    if job is None or job.version == claim.version:
        return job
    job.token = job.lease_until = None
    return None


def finish(session: Session, claim: Claim) -> bool:
    """Whether the work counts. Keep its result in the same transaction, and only if so."""
    if job := still_wanted(session, claim):
        session.delete(job)
        session.flush()
    return job is not None


def release(
    session: Session,
    claim: Claim,
    *,
    due_at: datetime,
    error: str | None = None,
    fresh: bool = False,
) -> bool:
    """Hand the job back for later. With `fresh`, its attempts so far are forgotten."""
    if job := still_wanted(session, claim):
        job.token = job.lease_until = None
        job.due_at, job.error = due_at, error
        if fresh:
            job.attempts = 0
    return job is not None
