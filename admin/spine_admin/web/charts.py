"""Charts as positions from 0 to 100, which templates turn into SVG that fits any width."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from spine_db.queries.activity import Activity
from spine_db.queries.distribution import Distribution
from spine_db.queries.quality import Record
from spine_db.timeline import counted
from spine_models.findings import Measurement

_MOST_LABELS = 9


@dataclass(frozen=True)
class Bar:
    height: float | None  # none where there is nothing to judge by, which is not zero
    title: str


@dataclass(frozen=True)
class Chart:
    bars: tuple[Bar, ...]
    across: tuple[tuple[float, str], ...]  # labels along the bottom
    up: tuple[tuple[float, str], ...]


def arrivals(activity: Activity) -> Chart:
    hourly = activity.days == 1
    labels = [
        f"{a.start:%H:%M}" if hourly else f"{a.start.day} {a.start:%b}" for a in activity.arrivals
    ]
    counts = [entry.count for entry in activity.arrivals]
    titles = (f"{label}: {count:,}" for label, count in zip(labels, counts, strict=True))
    return _chart(counts, titles, _centred(labels))


def histogram(spread: Distribution) -> Chart:
    bins = spread.bins
    edges = [*(b.low for b in bins), bins[-1].high]
    width = edges[1] - edges[0]
    step = _round_up(max(width, (edges[-1] - edges[0]) / _MOST_LABELS))
    across = [
        (100 * n / len(bins), f"{edge:g}")
        for n, edge in enumerate(edges)
        if abs(math.remainder(edge, step)) < width / 100
    ]
    titles = (f"{b.low:g} to under {b.high:g}: {counted(b.count, 'value')}" for b in bins)
    return _chart([b.count for b in bins], titles, across)


def shares(
    months: Sequence[date], records: Sequence[Record], part: str, whole: str, top: float
) -> Chart:
    """One field of the records as a percentage of another, on an axis that reaches `top`."""
    pairs = [(getattr(record, part), getattr(record, whole)) for record in records]
    titles = (
        f"{month:%B %Y}: {f'{some:,} of {total:,}' if total else 'none'}"
        for month, (some, total) in zip(months, pairs, strict=True)
    )
    values = [100 * some / total if total else None for some, total in pairs]
    return _chart(values, titles, _centred([f"{month:%b %Y}" for month in months]), top, "%")


def highest_share(records: Iterable[Record], part: str, whole: str) -> float:
    return max(
        (100 * getattr(r, part) / getattr(r, whole) for r in records if getattr(r, whole)),
        default=0,
    )


def share_text(part: int, whole: int) -> str:
    """Never 0% or 100% unless it is so."""
    if not whole:
        return "–"
    percent = 100 * part / whole
    return "<1%" if 0 < percent < 1 else ">99%" if 99 < percent < 100 else f"{percent:.0f}%"


def sparkline(values: Sequence[Measurement | None]) -> list[tuple[float, float]]:
    """Scaled to the intervals, so that noise looks flat."""
    known = [(n, m) for n, m in enumerate(values) if m]
    reach = [end for _, m in known for end in m.interval or (m.value,)]
    low, span = min(reach), max(reach) - min(reach)
    return [
        (round(100 * n / (len(values) - 1), 1), round(100 * (m.value - low) / span if span else 50))
        for n, m in known
    ]


def _chart(
    values: Sequence[float | None],
    titles: Iterable[str],
    across: Iterable[tuple[float, str]],
    top: float = 0,
    unit: str = "",
) -> Chart:
    highest = max(top, 1, *filter(None, values))
    step = 25 if highest == 100 else _round_up(max(highest / 4, 1))
    steps = math.ceil(highest / step)
    heights = (value and round(100 * value / (steps * step), 2) for value in values)
    up = ((100 * n / steps, f"{n * step:,.0f}{unit}") for n in range(steps + 1))
    return Chart(tuple(map(Bar, heights, titles)), tuple(across), tuple(up))


def _centred(labels: Sequence[str]) -> list[tuple[float, str]]:
    """Evenly thinned, and always with the last."""
    places = range(len(labels) - 1, -1, -math.ceil(len(labels) / _MOST_LABELS))
    return [(100 * (n + 0.5) / len(labels), labels[n]) for n in places]


def _round_up(value: float) -> float:
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= value * (1 - 1e-9))
