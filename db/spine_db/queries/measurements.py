"""The current measurements of all studies, as one table."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from datetime import date
from typing import Any, Literal, Self

from pydantic import Field, model_validator
from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session, aliased

from spine_db.queries.asking import Filter, Page, Words, check_order
from spine_db.tables import MeasurementRow, Run, Study
from spine_models.findings import Contrast, Position

NO_LEVEL = "none"
CURSOR = r"^[0-9]{1,18}-[0-9]{1,18}$"  # the ids of a study and of a row
_NEWEST_ROWS = 3000


class MeasurementFilter(Filter):
    name: Words | None = Field(None, description="For example dural_sac_area.")
    level: Words | None = Field(None, description=f"For example L4-L5, or {NO_LEVEL}.")
    at_least: float | None = None
    below: float | None = None
    contrast: Contrast | None = None
    position: Position | None = None
    min_age: int | None = Field(None, ge=0, le=200)
    max_age: int | None = Field(None, ge=0, le=200, description="In whole years, inclusive.")
    sex: Literal["F", "M", "O"] | None = None
    since: date | None = Field(None, description="The earliest study date.")
    until: date | None = Field(None, description="The latest study date.")

    @model_validator(mode="after")
    def _sensible(self) -> Self:
        check_order(self.at_least, self.below, "the limits of the value")
        check_order(self.min_age, self.max_age, "the ages")
        check_order(self.since, self.until, "the dates")
        if self.name is None and (self.at_least, self.below) != (None, None):
            raise ValueError("a range of values needs the name of a measurement")
        return self


@dataclass(frozen=True)
class Row:
    study_uid: str
    accession: str
    patient_id: str
    issuer: str
    patient_name: str
    birth_date: date | None
    study_date: date | None
    age_years: float | None
    sex: str
    kind: str
    scanner: str
    name: str
    level: str | None
    value: float
    unit: str
    interval_low: float | None  # of the 90% interval
    interval_high: float | None
    flags: str
    contrast: str | None
    position: str | None
    scale: str | None
    model_version: str | None
    verdict: str | None
    reader: str | None
    image_uid: str
    frame: int | None
    study_id: int


FIELDS = tuple(field.name for field in fields(Row))
_RENAMED = {"interval_low": MeasurementRow.low, "interval_high": MeasurementRow.high}


@dataclass(frozen=True)
class Entry:
    """A measurement that some study has."""

    name: str
    levels: tuple[str, ...]


def find(
    session: Session, wanted: MeasurementFilter, *, limit: int = 100, after: str | None = None
) -> Page[Row]:
    """The last study to arrive first."""
    row, reach = MeasurementRow, []
    if after:
        study_id, row_id = map(int, after.split("-"))
        reach += [row.study_id <= study_id, (row.study_id < study_id) | (row.id > row_id)]
    if wanted.until and not wanted.name:  # no index serves this, so start where the matches do
        latest = select(func.max(Study.id + 0)).where(Study.study_date <= wanted.until)
        reach.append(row.study_id <= latest.scalar_subquery())

    def first(source: Any, *where: ColumnElement[bool]) -> list[Any]:
        matches = select(source.study_id, source.id).where(*conditions(wanted, source), *where)
        ordered = matches.order_by(source.study_id.desc(), source.id)
        return list(session.execute(ordered.limit(limit + 1)))

    # The index of names gives matches in order of value, to be sorted. Where they are many, the
    # newest rows fill a page sooner.
    newest = select(row).where(*reach).order_by(row.study_id.desc(), row.id)
    keys = first(aliased(row, newest.limit(_NEWEST_ROWS).subquery())) if wanted.name else []
    if len(keys) <= limit:
        keys = first(row, *reach)
    found = _table().where(row.id.in_([key.id for key in keys[:limit]]))
    rows = session.execute(found.order_by(row.study_id.desc(), row.id))
    following = "-".join(map(str, keys[limit - 1])) if len(keys) > limit else None
    return Page(tuple(Row(*values) for values in rows), following)


def stream(session: Session, wanted: MeasurementFilter) -> Iterator[tuple[Any, ...]]:
    """The values of `FIELDS`, study by study, from one snapshot and in little memory."""
    where = list(conditions(wanted))
    if wanted.name:  # the ids first, or SQLite would sort whole rows before it gave any
        where = [MeasurementRow.id.in_(select(MeasurementRow.id).where(*where).correlate(None))]
    ordered = _table().where(*where).order_by(MeasurementRow.id)  # a study's are added together
    result = session.connection().execute(ordered.execution_options(yield_per=2000))
    for rows in result.partitions():
        yield from rows


def count(session: Session, wanted: MeasurementFilter) -> int:
    matching = select(func.count()).select_from(MeasurementRow).where(*conditions(wanted))
    return session.execute(matching).scalar_one()


def catalogue(session: Session, only: str | None = None) -> list[Entry]:
    """Every name, or only one, with its levels: one seek of the index for each."""
    name, level = MeasurementRow.name, MeasurementRow.level
    lowest = select(func.min(name).label("name"))
    if only:
        names = lowest.where(name == only).cte("names")
    else:
        names = lowest.cte("names", recursive=True)
        following = lowest.where(name > names.c.name).scalar_subquery()
        names = names.union_all(select(following).where(names.c.name.is_not(None)))
    first = select(func.min(level)).where(name == names.c.name).scalar_subquery()
    pairs = select(names.c.name, first.label("level")).cte("pairs", recursive=True)
    later = select(func.min(level)).where(name == pairs.c.name, level > pairs.c.level)
    pairs = pairs.union_all(
        select(pairs.c.name, later.scalar_subquery()).where(pairs.c.level.is_not(None))
    )
    levels: dict[str, list[str | None]] = {}
    for found, at in session.execute(select(pairs).where(pairs.c.name.is_not(None))):
        levels.setdefault(found, []).append(at)
    return [Entry(found, tuple(sorted(filter(None, at)))) for found, at in sorted(levels.items())]


def conditions(
    wanted: MeasurementFilter, row: type[MeasurementRow] = MeasurementRow
) -> Iterator[ColumnElement[bool]]:
    if wanted.name:
        yield row.name == wanted.name
    if wanted.level:
        yield row.level == (None if wanted.level == NO_LEVEL else wanted.level)
    if wanted.at_least is not None:
        yield row.value >= wanted.at_least
    if wanted.below is not None:
        yield row.value < wanted.below
    if wanted.contrast:
        yield row.contrast == wanted.contrast
    if wanted.position:
        yield row.position == wanted.position
    if wanted.min_age is not None:
        yield row.age_years >= wanted.min_age
    if wanted.max_age is not None:
        yield row.age_years < wanted.max_age + 1
    if wanted.sex:
        yield row.sex == wanted.sex
    if wanted.since:
        yield row.study_date >= wanted.since
    if wanted.until:
        yield row.study_date <= wanted.until


def _table() -> Select[*tuple[Any, ...]]:
    def column(name: str) -> Any:
        owner = next(table for table in (MeasurementRow, Study, Run) if hasattr(table, name))
        return getattr(owner, name)

    return (
        select(*(_RENAMED[name] if name in _RENAMED else column(name) for name in FIELDS))
        .select_from(MeasurementRow)
        .join(Study, Study.id == MeasurementRow.study_id)
        .join(Run, Run.id == MeasurementRow.run_id)
    )
