"""What a node has done lately: arrivals, outcomes, turnaround and declines."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from spine_db.tables import Run, Study, now
from spine_models.findings import Status

REASONS_SHOWN = 8


@dataclass(frozen=True)
class Arrivals:
    start: datetime
    count: int


@dataclass(frozen=True)
class Outcome:
    kind: str
    status: Status
    count: int


@dataclass(frozen=True)
class Decline:
    reason: str
    of_spine: bool
    count: int


@dataclass(frozen=True)
class Activity:
    days: int
    arrived: int
    arrivals: tuple[Arrivals, ...]  # by the hour for one day, else by the day, in local time
    last_arrival: datetime | None
    outcomes: tuple[Outcome, ...]  # of spine studies
    declines: tuple[Decline, ...]  # the commonest reasons
    median_turnaround_seconds: float | None  # from the last image to the result
    p95_turnaround_seconds: float | None


def activity(session: Session, days: int = 1) -> Activity:
    """Over the last 24 clock hours or the last so many calendar days, the present one included."""
    starts = _starts(days)
    stops = [*starts[1:], now() + timedelta(days=1)]
    arrivals = session.execute(
        select(
            *(
                select(func.count())
                .where(Study.first_received_at >= start, Study.first_received_at < stop)
                .scalar_subquery()
                for start, stop in zip(starts, stops, strict=True)
            )
        )
    ).one()
    # As a join, SQLite would read every study for the sake of its order by kind.
    of_study = select(func.coalesce(Study.kind, "")).where(Study.run_id == Run.id).scalar_subquery()
    recent = select(of_study, Run.status, Run.of_spine, Run.reason)
    recent = recent.where(Run.finished_at >= starts[0])
    outcomes: Counter[tuple[str, Status]] = Counter()
    declines: Counter[tuple[str, bool]] = Counter()
    for (kind, status, of_spine, reason), count in Counter(session.execute(recent)).items():
        if kind is None:  # the run has been replaced
            continue
        if of_spine and kind:
            outcomes[kind, status] += count
        if status is Status.DECLINED:
            declines[reason or "", of_spine] += count
    waits = session.scalars(
        select(Run.turnaround_seconds)
        .where(Run.status == Status.MEASURED, Run.finished_at >= starts[0])
        .where(Run.turnaround_seconds.is_not(None))
        .order_by(Run.turnaround_seconds)
    ).all()
    commonest = sorted(declines.items(), key=lambda entry: (not entry[0][1], -entry[1], entry[0]))
    return Activity(
        days=days,
        arrived=sum(arrivals),
        arrivals=tuple(map(Arrivals, starts, arrivals)),
        last_arrival=session.scalar(select(func.max(Study.first_received_at))),
        outcomes=tuple(Outcome(*key, count) for key, count in sorted(outcomes.items())),
        declines=tuple(Decline(*key, count) for key, count in commonest[:REASONS_SHOWN]),
        median_turnaround_seconds=waits[_rank(0.5, len(waits))] if waits else None,
        p95_turnaround_seconds=waits[_rank(0.95, len(waits))] if waits else None,
    )


def _rank(share: float, count: int) -> int:
    """The place, from 0, of the first of `count` sorted values that has this share up to it."""
    return math.ceil(round(share * count, 6)) - 1


def _starts(days: int) -> list[datetime]:
    local = now().astimezone()
    hour = local.replace(minute=0, second=0, microsecond=0)
    if days == 1:
        return [hour - timedelta(hours=back) for back in reversed(range(24))]
    midnight = hour.replace(hour=0, tzinfo=None)  # so that each day gets its own offset
    return [(midnight - timedelta(days=back)).astimezone() for back in reversed(range(days))]
