"""Which jobs to put in the broker.

The backlog stays in the database, in order of priority. The broker holds only what workers will
take next, so a live study never queues behind a night's worth of pulled ones.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from datetime import UTC, datetime

from sqlalchemy import Connection, bindparam, func, select, union_all, update
from sqlalchemy.orm import Session

from spine_db.jobs import claimable
from spine_db.tables import Carrier, Heartbeat, Job, Priority, now

LIVE_JOBS_A_SLOT = 8
JOBS_A_DESTINATION = 2  # published or running, so that a dead one cannot take every thread
_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)  # for IS NOT NULL, SQLite would read the whole table


# These run many times a second, and building a statement costs more than running it.
_UNPUBLISHED = claimable(bindparam("at")) & Job.published_at.is_(None)
_ANY_DUE = select(Job.id).where(_UNPUBLISHED).limit(1)
_FIRST_LANE = select(Job.queue, Job.target).order_by(Job.queue, Job.target).limit(1)
_NEXT_TARGET = _FIRST_LANE.where(Job.queue == bindparam("queue"), Job.target > bindparam("target"))
_NEXT_QUEUE = _FIRST_LANE.where(Job.queue > bindparam("queue"))
_WORKERS = select(Heartbeat.queues, Heartbeat.slots).where(Heartbeat.expires_at > bindparam("at"))
_HELD = select(Carrier.study_id).where(Carrier.transfer_id.in_(bindparam("ids", expanding=True)))
_AHEAD = union_all(
    select(Job.queue, Job.target).where(Job.published_at > _LONG_AGO),
    select(Job.queue, Job.target).where(Job.lease_until >= bindparam("at"), Job.target != ""),
)
_NEXT_JOBS = (
    select(Job.id)
    .filter_by(queue=bindparam("queue"), target=bindparam("target"), priority=bindparam("priority"))
    .where(_UNPUBLISHED, func.coalesce(Job.study_id, 0).not_in(bindparam("held", expanding=True)))
    .order_by(Job.due_at)
    .limit(bindparam("room"))
)


def to_publish(session: Session, at: datetime, in_flight: Collection[str]) -> list[int]:
    """Jobs that are due, have a living worker, and whose study no transfer is adding to."""
    connection = session.connection()
    if not connection.scalar(_ANY_DUE, {"at": at}):
        return []
    slots: Counter[str] = Counter()
    for queues, count in connection.execute(_WORKERS, {"at": at}):
        slots.update(dict.fromkeys(queues, count))
    held = connection.scalars(_HELD, {"ids": list(in_flight)}).all() if in_flight else []
    ahead = Counter(tuple(lane) for lane in connection.execute(_AHEAD, {"at": at}))
    chosen: list[int] = []
    for queue, target in _lanes(connection):
        for priority in Priority:
            room = _window(slots[queue], target, priority) - ahead[queue, target]
            if room > 0:
                lane = {"queue": queue, "target": target, "priority": priority.value}
                ids = connection.scalars(
                    _NEXT_JOBS, lane | {"at": at, "held": held, "room": room}
                ).all()
                chosen += ids
                ahead[queue, target] += len(ids)
    return chosen


def published(session: Session) -> list[Job]:
    """Jobs whose message no worker has claimed."""
    return list(session.scalars(select(Job).where(Job.published_at > _LONG_AGO)))


def mark_published(session: Session, ids: Collection[int], at: datetime) -> list[Job]:
    """Those that are still claimable, in the order given."""
    marked = session.scalars(
        update(Job).where(Job.id.in_(ids), claimable(at)).values(published_at=now()).returning(Job)
    )
    order = {job_id: place for place, job_id in enumerate(ids)}
    return sorted(marked, key=lambda job: order[job.id])


def _window(slots: int, target: str, priority: Priority) -> int:
    if target:
        return JOBS_A_DESTINATION if slots else 0
    return slots * (LIVE_JOBS_A_SLOT if priority is Priority.LIVE else 1)


def _lanes(connection: Connection) -> Iterator[tuple[str, str]]:
    """Each queue and target that has a job, found by seeks so that a backlog costs nothing."""
    lane = connection.execute(_FIRST_LANE).first()
    while lane:
        yield lane.queue, lane.target
        after = lane._asdict()
        lane = (
            connection.execute(_NEXT_TARGET, after).first()
            or connection.execute(_NEXT_QUEUE, after).first()
        )
