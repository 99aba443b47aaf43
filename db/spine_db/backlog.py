"""Which jobs to put in the broker.

The backlog stays in the database, in order of priority. The broker holds only what workers will
take next, so a live study never queues behind a night's worth of pulled ones.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from datetime import datetime

from sqlalchemy import func, select, tuple_, update
from sqlalchemy.orm import Session

from spine_db.jobs import claimable
from spine_db.tables import Carrier, Heartbeat, Job, Priority, now

LIVE_JOBS_A_SLOT = 8
JOBS_A_DESTINATION = 2  # published or running, so that a dead one cannot take every thread


def to_publish(session: Session, at: datetime, in_flight: Collection[str]) -> list[int]:
    """Jobs that are due, have a living worker, and whose study no transfer is adding to."""
    lanes = list(_lanes(session))
    if not lanes:
        return []
    slots = _slots(session)
    held = set(session.scalars(select(Carrier.study_id).where(Carrier.transfer_id.in_(in_flight))))
    waiting = Counter((job.queue, job.target) for job in published(session))
    chosen: list[int] = []
    for queue, target in lanes:
        if not slots[queue]:
            continue
        ahead = waiting[queue, target]
        windows = {
            Priority.LIVE: LIVE_JOBS_A_SLOT * slots[queue],
            Priority.BACKGROUND: slots[queue],
        }
        if target:
            running = select(func.count()).where(Job.lease_until >= at, Job.target == target)
            ahead += session.execute(running).scalar_one()
            windows = dict.fromkeys(Priority, JOBS_A_DESTINATION)
        for priority, window in windows.items():
            if ahead >= window:
                continue
            ids = session.scalars(
                select(Job.id)
                .filter_by(queue=queue, target=target, priority=priority, published_at=None)
                .where(claimable(at), func.coalesce(Job.study_id, 0).not_in(held))
                .order_by(Job.due_at)
                .limit(window - ahead)
            ).all()
            chosen += ids
            ahead += len(ids)
    return chosen


def published(session: Session) -> list[Job]:
    """Jobs whose message no worker has claimed."""
    return list(session.scalars(select(Job).where(Job.published_at.is_not(None))))


def mark_published(session: Session, ids: Collection[int], at: datetime) -> list[Job]:
    """Those that are still claimable, in the order given."""
    marked = session.scalars(
        update(Job).where(Job.id.in_(ids), claimable(at)).values(published_at=now()).returning(Job)
    )
    order = {job_id: place for place, job_id in enumerate(ids)}
    return sorted(marked, key=lambda job: order[job.id])


def _lanes(session: Session) -> Iterator[tuple[str, str]]:
    """Each queue and target that has a job, by one seek of the index apiece."""
    first = select(Job.queue, Job.target).order_by(Job.queue, Job.target).limit(1)
    lane = session.execute(first).first()
    while lane:
        yield lane.queue, lane.target
        lane = session.execute(first.where(tuple_(Job.queue, Job.target) > tuple(lane))).first()


def _slots(session: Session) -> Counter[str]:
    slots: Counter[str] = Counter()
    for process in session.scalars(select(Heartbeat).where(Heartbeat.expires_at > now())):
        slots.update(dict.fromkeys(process.queues, process.slots))
    return slots
