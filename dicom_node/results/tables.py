"""Measurements arranged by level and name. The pictures and the PDF share the arrangement."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from spine_models.findings import UNIT_SYMBOLS, Findings, Measurement, Structure, format_value
from spine_models.sections import Section
from spine_models.summary import capital, is_disputed, second_reading_text

FLAG_MARKS = {"below": "▼", "above": "▲"}


@dataclass(frozen=True)
class Table:
    columns: tuple[Measurement, ...]  # one of each name, for its label and unit
    rows: dict[str, tuple[Measurement | None, ...]]

    @classmethod
    def of(cls, cells: Sequence[tuple[str, Measurement]]) -> "Table":
        """From (row heading, value) pairs; headline values come first."""
        columns = {m.name: m for _, m in sorted(cells, key=lambda cell: not cell[1].headline)}
        found = {(row, m.name): m for row, m in cells}
        rows = {row: tuple(found.get((row, name)) for name in columns) for row, _ in cells}
        return cls(tuple(columns.values()), rows)


def across(sections: Sequence[Section]) -> Table:
    """One row for each cross-section."""
    return Table.of([(section.name, m) for section in sections for m in section.measurements])


def by_level(measurements: Sequence[Measurement]) -> tuple[list[Measurement], list[Table]]:
    """One image's single values, and tables of those that repeat: one for discs, one for bones."""
    counts = Counter(m.name for m in measurements)
    singles = []
    repeats: dict[bool, list[tuple[str, Measurement]]] = {True: [], False: []}
    for m in measurements:
        if m.level and counts[m.name] > 1 and m.structure is not Structure.SPINE:
            repeats["-" in m.level].append((m.level, m))
        else:
            singles.append(m)
    tables = [Table.of(cells) for cells in repeats.values() if cells]
    in_order = [Table(table.columns, dict(sorted(table.rows.items()))) for table in tables]
    return sorted(singles, key=lambda m: not m.headline), in_order


def number(value: float, like: Measurement) -> str:
    """The digits that reports print, without the unit."""
    return format_value(value, like.unit).removesuffix(UNIT_SYMBOLS[like.unit]).replace("-", "−")


def unit_of(measurement: Measurement) -> str:
    return "degrees" if measurement.unit == "deg" else UNIT_SYMBOLS[measurement.unit].strip()


def flag_text(measurement: Measurement) -> str | None:
    if not measurement.flags:
        return None
    return f"{FLAG_MARKS[measurement.flags[0].split()[0]]} {measurement.flags[0]}"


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
        return [f"({letter}) {capital(remark)}" for remark, letter in self._letters.items()]


def footing(measurements: Iterable[Measurement]) -> str:
    """What the values were measured on: "T2", "lengths: at the detector"."""
    parts: dict[str, None] = {}
    for m in measurements:
        if m.contrast:
            parts["contrast unknown" if m.contrast == "unknown" else m.contrast] = None
        if m.scale and m.unit != "deg":
            parts[f"lengths: {m.scale}"] = None
    return ", ".join(parts)


def key_to_tables(findings: Findings, *, intervals: bool) -> list[str]:
    """What the small figures under a value mean."""
    key = []
    if intervals and any(m.interval for m in findings.measurements):
        key.append("Ranges are 90% intervals.")
    if change := next((m.change for m in findings.measurements if m.change), None):
        study = f"the study of {change.prior_date}" if change.prior_date else "the earlier study"
        key.append(f"“was”: in {study}; an arrow marks a change beyond measurement error.")
    return key
