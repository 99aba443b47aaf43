"""Measurements as CSV or JSON, a piece at a time, with or without who they are of."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from operator import itemgetter
from typing import Any, Literal

from spine_db import timeline
from spine_db.database import Database
from spine_db.queries import measurements
from spine_db.queries.measurements import FIELDS, MeasurementFilter

Format = Literal["csv", "json"]
Values = Sequence[Any]

# A list of what stays, so that a new column is left out until someone has thought about it.
_IMPERSONAL = (
    *("sex", "kind", "scanner", "name", "level", "value", "unit", "interval_low", "interval_high"),
    *("flags", "contrast", "position", "scale", "model_version", "verdict"),
)
DEIDENTIFIED_FIELDS = ("patient_number", "study_number", "age_years", *_IMPERSONAL)
OLDEST_AGE = 90  # the few who are older could be told by their age
_ROWS_A_PIECE = 1000


def record_export(
    database: Database, actor: str, wanted: MeasurementFilter, *, deidentify: bool
) -> None:
    which = wanted.model_dump_json(include=set(MeasurementFilter.model_fields), exclude_none=True)
    detail = f"{'without' if deidentify else 'with'} identity, where {which}"
    with database.write() as session:
        timeline.audit(session, actor, "exported", detail=detail)


def rows(database: Database, wanted: MeasurementFilter, *, deidentify: bool) -> Iterator[Values]:
    with database.read() as session:
        found = measurements.stream(session, wanted)
        yield from _deidentified(found) if deidentify else found


def encode(values: Iterable[Values], form: Format, *, deidentify: bool) -> Iterator[str]:
    names = DEIDENTIFIED_FIELDS if deidentify else FIELDS
    if form == "json":
        return json_array(dict(zip(names, row, strict=True)) for row in values)
    return _csv(names, iter(values))


def json_array(items: Iterable[object]) -> Iterator[str]:
    """One item a line."""
    lines, opening = map(json.JSONEncoder(default=str).encode, items), "[\n"
    while piece := ",\n".join(islice(lines, _ROWS_A_PIECE)):
        yield opening + piece
        opening = ",\n"
    yield "[]\n" if opening == "[\n" else "\n]\n"


def _csv(names: Sequence[str], values: Iterator[Values]) -> Iterator[str]:
    yield ",".join(names) + "\n"
    while piece := list(islice(values, _ROWS_A_PIECE)):
        text = io.StringIO()
        cells = ([_inert(v) if isinstance(v, str) else v for v in row] for row in piece)
        csv.writer(text, lineterminator="\n").writerows(cells)
        yield text.getvalue()


@lru_cache(maxsize=1024)
def _inert(text: str) -> str:
    """Text that neither a terminal nor a spreadsheet acts on, even one that splits at ";"."""
    printable = "".join(c if c.isprintable() else " " for c in text)
    return ";".join(
        f"'{part}" if part.lstrip(' "').startswith(("=", "+", "-", "@")) else part
        for part in printable.split(";")
    )


def _deidentified(values: Iterable[Values]) -> Iterator[Values]:
    """Patients and studies are numbered as they come, so the numbers mean nothing elsewhere."""
    kept = itemgetter(*map(FIELDS.index, _IMPERSONAL))
    who = itemgetter(*map(FIELDS.index, ("patient_id", "issuer", "birth_date", "patient_name")))
    study_of, age_of = itemgetter(FIELDS.index("study_id")), itemgetter(FIELDS.index("age_years"))
    patients: dict[object, int] = {}
    study_id, study, patient, age = None, 0, 0, None
    for row in values:
        if study_of(row) != study_id:
            study_id, study = study_of(row), study + 1
            patient_id, issuer, born, name = who(row)
            known = patient_id, issuer, born or name  # anonymisers give one id to many patients
            patient = patients.setdefault(known if patient_id else study_id, len(patients) + 1)
            age = None if age_of(row) is None else min(int(age_of(row)), OLDEST_AGE)
        yield patient, study, age, *kept(row)
