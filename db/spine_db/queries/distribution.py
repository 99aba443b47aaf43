"""How one measurement is distributed in a cohort: exact counts and quartiles, with no sorting.

Each bin is one range of the cohort index, so the whole histogram reads each value once.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate

from sqlalchemy import ColumnElement, Double, Select, and_, func, literal, select, union_all
from sqlalchemy.orm import Session

from spine_db.queries.measurements import NO_LEVEL, MeasurementFilter, catalogue, conditions
from spine_db.tables import MeasurementRow

MOST_BINS = 40
_VALUE = MeasurementRow.value


@dataclass(frozen=True)
class Bin:
    low: float
    high: float  # not included
    count: int


@dataclass(frozen=True)
class Distribution:
    count: int
    unit: str
    least: float
    lower_quartile: float
    median: float
    upper_quartile: float
    greatest: float
    bins: tuple[Bin, ...]


def distribution(session: Session, wanted: MeasurementFilter) -> Distribution | None:
    """None for an empty cohort. The filter must name a measurement."""
    # With the level fixed, a range of values is a range of the index.
    levels = [wanted.level or NO_LEVEL]
    if wanted.level is None:
        levels += [at for entry in catalogue(session, wanted.name) for at in entry.levels]
    cohorts = [wanted.model_copy(update={"level": level}) for level in levels]
    ends = [
        select(_VALUE).where(*conditions(cohort)).order_by(order).limit(1).scalar_subquery()
        for cohort in cohorts
        for order in (_VALUE.asc(), _VALUE.desc())
    ]
    extremes = [value for value in session.execute(select(*ends)).one() if value is not None]
    if not extremes:
        return None
    least, greatest = min(extremes), max(extremes)
    # A second limit on the same side would leave the database to guess which one to seek by.
    open_ended = {"at_least": None, "below": None}
    parts = [and_(*conditions(cohort.model_copy(update=open_ended))) for cohort in cohorts]
    edges = _edges(least, greatest)
    limits = [least, *edges[1:-1], math.nextafter(greatest, math.inf)]
    counts = _counts(session, parts, limits)
    before = [0, *accumulate(counts)]
    if not before[-1]:
        return None

    def from_place(place: int) -> list[float]:
        """The value with so many before it, and the next if that is in the same bin."""
        index = bisect_right(before, place) - 1
        inside = (limits[index] <= _VALUE) & (limits[index + 1] > _VALUE)
        values = union_all(*(select(_VALUE).where(part, inside) for part in parts))
        found = session.scalars(values.order_by("value").offset(place - before[index]).limit(2))
        return list(found) or [limits[index]]  # none if it was just deleted

    def quantile(share: float) -> float:
        """Interpolated, as R, NumPy and spreadsheets do it."""
        place, part = divmod(share * (before[-1] - 1), 1)
        low, *later = from_place(int(place))
        return low + part * ((later or from_place(int(place) + 1))[0] - low) if part else low

    unit = session.scalar(select(MeasurementRow.unit).filter_by(name=wanted.name).limit(1))
    bins = tuple(map(Bin, edges, edges[1:], counts))
    return Distribution(
        before[-1], unit or "", least, quantile(0.25), quantile(0.5), quantile(0.75), greatest, bins
    )


def _counts(session: Session, parts: list[ColumnElement[bool]], limits: list[float]) -> list[int]:
    def pair(low: float, high: float) -> Select[float, float]:
        return select(literal(low, Double).label("low"), literal(high, Double).label("high"))

    bins = union_all(*map(pair, limits, limits[1:])).subquery("bins")
    inside = (bins.c.low <= _VALUE) & (bins.c.high > _VALUE)
    counts = (select(func.count()).where(part, inside).correlate(bins) for part in parts)
    each = select(*(count.scalar_subquery() for count in counts)).select_from(bins)
    return [sum(row) for row in session.execute(each.order_by(bins.c.low))]


def _edges(least: float, greatest: float) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten, from `least` or below to above `greatest`."""
    rough = max((greatest - least) / MOST_BINS, 0.1)
    power = 10 ** math.floor(math.log10(rough))
    width = next(step * power for step in (1, 2, 5, 10) if step * power >= rough)
    steps = range(math.floor(least / width) - 1, math.floor(greatest / width) + 3)
    edges = [float(round(step * width, 6)) for step in steps]
    return edges[bisect_right(edges, least) - 1 : bisect_right(edges, greatest) + 1]
