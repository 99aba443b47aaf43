"""Measurements arranged by level and name. The pictures and the PDF share the arrangement."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from spine_models.findings import UNIT_SYMBOLS, Findings, Measurement, format_value
from spine_models.sections import Section
from spine_models.summary import capital, is_disputed, second_reading_text

_Cells = list[tuple[str, Measurement]]  # each value with the name of its film


@dataclass(frozen=True)
class Column:
    label: str
    unit: str  # with what the sign means: "mm, + forward"
    headline: bool


@dataclass(frozen=True)
class Table:
    columns: tuple[Column, ...]
    rows: dict[str, tuple[Measurement | None, ...]]

    @classmethod
    def of(cls, cells: Sequence[tuple[str, Measurement]], *, levels: bool = False) -> "Table":
        """From (row heading, value) pairs. With `levels`, the columns' labels name their level."""
        named = defaultdict(list)
        for _, m in sorted(cells, key=lambda cell: not cell[1].headline):
            named[m.name].append(m)
        found = {(row, m.name): m for row, m in cells}
        rows = {row: tuple(found.get((row, name)) for name in named) for row, _ in cells}
        return cls(tuple(_column(values, levels=levels) for values in named.values()), rows)


def across(sections: Sequence[Section]) -> Table:
    """One row for each cross-section."""
    return Table.of([(section.name, m) for section in sections for m in section.measurements])


def by_level(measurements: Sequence[Measurement]) -> tuple[list[Measurement], list[Table]]:
    """One film's single values, and tables of those that repeat: one for discs, one for bones."""
    singles, groups = _split([("", m) for m in measurements])
    return sorted((m for _, m in singles), key=lambda m: not m.headline), list(map(_levels, groups))


def across_films(sections: Sequence[Section]) -> Iterator[Table]:
    """Every value of every film, and then those that take two films."""
    cells = [(s.qualifier(m) or "", m) for s in sections for m in s.measurements]
    for has_position in (True, False):
        singles, groups = _split([(f, m) for f, m in cells if bool(m.position) is has_position])
        if singles:
            yield Table.of(singles, levels=True)
        yield from map(_levels, groups)


def _split(cells: _Cells) -> tuple[_Cells, list[_Cells]]:
    levels = defaultdict(set)
    for _, m in cells:
        levels[m.name, m.structure].add(m.level)
    singles: _Cells = []
    discs: _Cells = []
    bones: _Cells = []
    for film, m in cells:
        repeats = len(levels[m.name, m.structure]) > 1
        (singles if not repeats else discs if "-" in str(m.level) else bones).append((film, m))
    return singles, [group for group in (discs, bones) if group]


def _levels(cells: _Cells) -> Table:
    table = Table.of([(f"{m.level} {film}".strip(), m) for film, m in cells])
    rows = sorted(table.rows.items(), key=lambda row: row[0].split()[0])
    return Table(table.columns, dict(rows))


def _column(values: Sequence[Measurement], *, levels: bool) -> Column:
    first = values[0]
    unit = "degrees" if first.unit == "deg" else UNIT_SYMBOLS[first.unit].strip()
    signed = max((m for m in values if m.sense), key=lambda m: m.value, default=None)
    if signed:
        unit += f", {'+' if signed.value > 0 else '−'}\N{NO-BREAK SPACE}{signed.sense}"
    return Column(capital(first.title if levels else first.label), unit, first.headline)


def number(value: float, like: Measurement) -> str:
    """The digits that reports print, without the unit."""
    return format_value(value, like.unit).removesuffix(UNIT_SYMBOLS[like.unit]).replace("-", "−")


def flag_text(measurement: Measurement) -> str | None:
    """The furthest threshold crossed, without the unit that stands beside it: "▼ below 75"."""
    if not measurement.flags:
        return None
    flag = measurement.flags[0].removesuffix(UNIT_SYMBOLS[measurement.unit])
    return f"{'▼' if flag.startswith('below') else '▲'} {flag}"


def interval_text(measurement: Measurement) -> str | None:
    if not measurement.interval:
        return None
    return " to ".join(number(end, measurement) for end in measurement.interval)


def prior_text(measurement: Measurement) -> str | None:
    """The earlier value, with an arrow where the difference exceeds the error."""
    change = measurement.change
    if change is None:
        return None
    arrow = "↑ " if measurement.value > change.prior_value else "↓ "
    return f"{arrow if change.significant else ''}was {number(change.prior_value, measurement)}"


def is_worth_comparing(measurement: Measurement) -> bool:
    """Where room is short, only these show their earlier value."""
    return measurement.headline or bool(measurement.change and measurement.change.significant)


class Footnotes:
    """The remarks on single values, each given a letter when a sheet first shows it."""

    def __init__(self) -> None:
        self._letters: dict[str, str] = {}

    def mark(self, measurement: Measurement) -> str:
        remarks = list(measurement.notes)
        if is_disputed(measurement) and not remarks:
            remarks.append(f"{second_reading_text(measurement)}.")
        for remark in remarks:
            count = len(self._letters)
            self._letters.setdefault(remark, chr(ord("a") + count % 26) * (1 + count // 26))
        return ",".join(self._letters[remark] for remark in remarks)

    @property
    def texts(self) -> list[str]:
        return [f"[{letter}] {capital(remark)}" for remark, letter in self._letters.items()]


def footing(measurements: Iterable[Measurement]) -> str:
    """What the values were measured on: "T2", "lengths: at the detector"."""
    parts: dict[str, None] = {}
    for m in measurements:
        if m.contrast:
            parts["contrast unknown" if m.contrast == "unknown" else m.contrast] = None
        if m.scale and m.unit != "deg":
            parts[f"lengths: {m.scale}"] = None
    return ", ".join(parts)


def key(findings: Findings) -> list[str]:
    """What the small figures under a value mean."""
    key = []
    if any(m.interval for m in findings.measurements):
        key.append("Ranges are 90% intervals.")
    if change := next((m.change for m in findings.measurements if m.change), None):
        study = f"the study of {change.prior_date}" if change.prior_date else "the earlier study"
        key.append(f"“was”: in {study}; an arrow marks a change beyond measurement error.")
    return key
