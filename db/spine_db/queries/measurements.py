"""The current measurements of all studies, as one table."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from datetime import date
from typing import Any, Literal, Self

from pydantic import Field, model_validator
from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session

from spine_db.queries.asking import Filter, Page, Words, check_order
from spine_db.tables import MeasurementRow, Run, Study
from spine_models.findings import Contrast, Position

NO_LEVEL = "none"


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
    session: Session, wanted: MeasurementFilter, *, limit: int = 100, before: int | None = None
) -> Page[Row]:
    """The newest first."""
    ids = select(MeasurementRow.id).where(*conditions(wanted)).order_by(MeasurementRow.id.desc())
    if before is not None:
        ids = ids.where(MeasurementRow.id < before)
    found = session.scalars(ids.limit(limit + 1)).all()
    rows = session.execute(
        _table().where(MeasurementRow.id.in_(found[:limit])).order_by(MeasurementRow.id.desc())
    )
    after = str(found[limit - 1]) if len(found) > limit else None
    return Page(tuple(Row(*row) for row in rows), after)


def stream(session: Session, wanted: MeasurementFilter) -> Iterator[tuple[Any, ...]]:
    """The values of `FIELDS`, study by study, from one snapshot and in little memory."""
    ordered = _table().where(*conditions(wanted))
    ordered = ordered.order_by(MeasurementRow.study_id, MeasurementRow.id)
    for rows in (
        session.connection().execute(ordered.execution_options(yield_per=2000)).partitions()
    ):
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


def conditions(wanted: MeasurementFilter) -> Iterator[ColumnElement[bool]]:
    row = MeasurementRow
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


def _table() -> Select[Any]:
    def column(name: str) -> Any:
        owner = next(table for table in (MeasurementRow, Study, Run) if hasattr(table, name))
        return getattr(owner, name)

    return (
        select(*(_RENAMED[name] if name in _RENAMED else column(name) for name in FIELDS))
        .select_from(MeasurementRow)
        .join(Study, Study.id == MeasurementRow.study_id)
        .join(Run, Run.id == MeasurementRow.run_id)
    )
