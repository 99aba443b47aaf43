"""The node at this moment: its processes, its queues, and what is stuck."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import case, func, select
from sqlalchemy.orm import Session

from spine_db.tables import (
    Delivery,
    DeliveryState,
    Event,
    Heartbeat,
    Job,
    Priority,
    Study,
    StudyStatus,
    now,
)

ROLES = ("receiver", "scheduler", "worker")
ALERTS_SHOWN = 20


@dataclass(frozen=True)
class Process:
    role: str
    host: str
    pid: int
    queues: tuple[str, ...]
    device: str | None
    slots: int
    busy: int
    started_at: datetime


@dataclass(frozen=True)
class Queue:
    name: str
    depth: int  # jobs that are due or in hand
    oldest_seconds: float  # since its oldest live job fell due
    workers: int


@dataclass(frozen=True)
class Unsent:
    """Objects that a destination has not got."""

    destination: str
    pending: int
    failed: int
    last_error: str


@dataclass(frozen=True)
class Alert:
    study_id: int
    at: datetime
    text: str


def processes(session: Session) -> tuple[Process, ...]:
    alive = select(Heartbeat).where(Heartbeat.expires_at > now()).order_by(Heartbeat.name)
    return tuple(
        Process(p.role, p.host, p.pid, tuple(p.queues), p.device, p.slots, p.busy, p.started_at)
        for p in session.scalars(alive)
    )


def queues(session: Session, alive: Collection[Process], usual: Collection[str]) -> list[Queue]:
    """The usual queues, and any other that has work."""
    at = now()
    oldest = func.min(case((Job.priority == Priority.LIVE, Job.due_at)))
    due = select(Job.queue, func.count(), oldest).where(Job.due_at <= at).group_by(Job.queue)
    found = {name: (depth, since) for name, depth, since in session.execute(due)}
    return [
        Queue(name, depth, (at - (since or at)).total_seconds(), _serving(alive, name))
        for name, (depth, since) in (dict.fromkeys(usual, (0, None)) | found).items()
    ]


def missing(alive: Collection[Process], usual: Collection[str]) -> list[str]:
    """A sentence for each part that a whole node has and this one lacks."""
    roles = {process.role for process in alive}
    absent = [f"No {role} is running." for role in ROLES if role not in roles]
    unserved = [f"No worker serves the {q} queue." for q in usual if not _serving(alive, q)]
    return absent + unserved if "worker" in roles else absent


def study_counts(session: Session) -> dict[StudyStatus, int]:
    # A range of the index apiece is counted faster than all of it is grouped.
    counts = (select(func.count()).where(Study.status == s).scalar_subquery() for s in StudyStatus)
    return dict(zip(StudyStatus, session.execute(select(*counts)).one(), strict=True))


def unsent(session: Session, destinations: Collection[str]) -> list[Unsent]:
    """For these destinations, and for any other that is still owed something."""
    rows = session.execute(
        select(Delivery.destination, Delivery.state, func.count())
        .where(Delivery.state.in_((DeliveryState.PENDING, DeliveryState.FAILED)))
        .group_by(Delivery.state, Delivery.destination)
    )
    counts = {(name, state): count for name, state, count in rows}
    found = []
    for name in dict.fromkeys([*destinations, *(name for name, _ in counts)]):
        pending = counts.get((name, DeliveryState.PENDING), 0)
        failed = counts.get((name, DeliveryState.FAILED), 0)
        state = DeliveryState.FAILED if failed else DeliveryState.PENDING
        errors = select(Delivery.detail).filter_by(destination=name, state=state)
        latest = errors.where(Delivery.attempts > 0).order_by(Delivery.updated_at.desc()).limit(1)
        error = session.scalar(latest) if pending or failed else None
        found.append(Unsent(name, pending, failed, error or ""))
    return found


def alerts(session: Session) -> tuple[int, list[Alert]]:
    """How many wait for an admin, and the newest of them."""
    waiting = Event.alert == True  # noqa: E712  # SQLite uses no index for a bare column
    newest = select(Event.study_id, Event.at, Event.text).where(waiting).order_by(Event.id.desc())
    count = session.execute(select(func.count()).where(waiting)).scalar_one()
    return count, [Alert(*row) for row in session.execute(newest.limit(ALERTS_SHOWN))]


def duration(seconds: float) -> str:
    """For example "0.8 s", "12 min" or "3 days"."""
    for size, unit in ((86_400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.{int(seconds < 9.95)}f} s"


def _serving(alive: Collection[Process], queue: str) -> int:
    return sum(queue in process.queues for process in alive)
