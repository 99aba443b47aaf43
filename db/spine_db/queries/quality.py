"""How the models fare here: the share that they decline, and how often readers agree."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from spine_db.tables import Tally, now


@dataclass(frozen=True)
class Difference:
    """Between readers' values and the model's, counting those that readers left alone."""

    name: str
    unit: str
    count: int
    mean_absolute: float


@dataclass(frozen=True)
class Record:
    studies: int  # of the spine, measured or declined
    declined: int
    reviewed: int  # measured studies with a verdict
    accepted: int
    corrected: int
    rejected: int
    marked_up: int  # declined studies that a reader measured
    differences: tuple[Difference, ...]


@dataclass(frozen=True)
class Series:
    scanner: str | None  # none for all scanners together
    overall: Record
    monthly: tuple[Record, ...]


@dataclass(frozen=True)
class ModelQuality:
    kind: str
    model_version: str
    series: tuple[Series, ...]  # all scanners together, then each


@dataclass(frozen=True)
class Quality:
    months: tuple[date, ...]
    models: tuple[ModelQuality, ...]


def quality(session: Session, months: int = 12) -> Quality:
    this = now().year * 12 + now().month - 1
    firsts = tuple(date(n // 12, n % 12 + 1, 1) for n in range(this - months + 1, this + 1))
    tallies = select(*Tally.__table__.columns).where(Tally.month >= firsts[0], Tally.count > 0)
    by_model = defaultdict(list)
    for row in session.execute(tallies.order_by(Tally.kind, Tally.month.desc(), Tally.scanner)):
        by_model[row.kind, row.model_version].append(row)
    models = []
    for (kind, version), rows in by_model.items():
        by_scanner = defaultdict(list)
        for row in rows:
            by_scanner[row.scanner].append(row)
        each = (_series(name, found, firsts) for name, found in sorted(by_scanner.items()))
        models.append(ModelQuality(kind, version, (_series(None, rows, firsts), *each)))
    return Quality(firsts, tuple(models))


def _series(scanner: str | None, rows: list[Any], months: Iterable[date]) -> Series:
    by_month = defaultdict(list)
    for row in rows:
        by_month[row.month].append(row)
    return Series(scanner, _record(rows), tuple(_record(by_month[month]) for month in months))


def _record(rows: Iterable[Any]) -> Record:
    counts: Counter[tuple[str, str]] = Counter()
    totals: dict[tuple[str, str], float] = defaultdict(float)
    for *_, what, unit, count, total in rows:
        counts[what, unit] += count
        totals[what, unit] += total
    verdicts = {verdict: counts[verdict, ""] for verdict in ("accepted", "corrected", "rejected")}
    return Record(
        studies=counts["measured", ""] + counts["declined", ""],
        declined=counts["declined", ""],
        reviewed=sum(verdicts.values()),
        marked_up=counts["marked_up", ""],
        differences=tuple(
            Difference(name, unit, count, abs(totals[name, unit]) / count)
            for (name, unit), count in sorted(counts.items())
            if unit
        ),
        **verdicts,
    )
