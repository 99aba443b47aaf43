"""Which studies a pull is for: the queries to ask, and the answers to keep."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from fnmatch import fnmatchcase
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator

from dicom_node.images.header import names_spine
from dicom_node.network.query import Match, Query
from spine_db.tables import Study
from spine_db.timeline import counted
from spine_workers.kinds import KINDS, route_of

MOST_PRIORS = 2
MOST_DAYS = 50 * 366


def _exact(value: str) -> str:
    if not (value := value.strip()) or len(value) > 64 or not value.isprintable():
        raise ValueError("an accession number or patient id is 1 to 64 printable characters")
    if set(value) & set("*?\\"):  # PS3.4 C.2.2.2.4 has no way to escape them
        raise ValueError("an accession number or patient id cannot hold *, ? or \\")
    return value


Exact = tuple[Annotated[str, AfterValidator(_exact)], ...]


class Criteria(BaseModel):
    """The studies with any of the numbers or ids, if there are any, that meet all the rest."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    accessions: Exact = ()
    patient_ids: Exact = ()
    first: date | None = None
    last: date | None = None
    kinds: tuple[str, ...] = ()  # none is all
    descriptions: tuple[str, ...] = ()  # patterns, any of which may match

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if not set(self.kinds) <= set(KINDS):
            raise ValueError(f"the kinds are {', '.join(KINDS)}")
        if self.first and self.last and self.first > self.last:
            raise ValueError("the first date is after the last")
        if not (self.accessions or self.patient_ids):
            if not (self.first and self.last):
                raise ValueError("name accession numbers, patients or a range of dates")
            if (self.last - self.first).days > MOST_DAYS:
                raise ValueError("a range of dates spans 50 years at most")
        return self

    @property
    def modalities(self) -> list[str]:
        return [m for name in self.kinds or KINDS for m in route_of(KINDS[name]).modalities]

    def queries(self) -> list[Query]:
        """Always in the same order, because a pull remembers how many it has asked."""
        first, last = self.first, self.last
        named = [Query(accession=a, first=first, last=last) for a in self.accessions]
        named += [Query(patient_id=p, first=first, last=last) for p in self.patient_ids]
        if named or not (first and last):
            return named
        # Day by day, because archives limit the answers to one query.
        days = [first + timedelta(days=number) for number in range((last - first).days + 1)]
        modalities = self.modalities
        return [Query(modality=m, first=day, last=day) for day in days for m in modalities]

    def keep(self, matches: Sequence[Match]) -> list[Match]:
        patterns = [pattern.casefold() for pattern in self.descriptions] or ["*"]
        modalities = set(self.modalities)
        return [
            match
            for match in matches
            if not match.modalities or match.modalities & modalities
            if any(fnmatchcase(match.description.casefold(), pattern) for pattern in patterns)
        ]

    def __str__(self) -> str:
        """Without the numbers and ids, which identify patients."""
        counts = {"accession number": len(self.accessions), "patient": len(self.patient_ids)}
        parts = [counted(count, noun) for noun, count in counts.items() if count]
        parts += [f"from {self.first}"] * bool(self.first) + [f"to {self.last}"] * bool(self.last)
        return " ".join([*parts, *self.kinds, *self.descriptions])


@dataclass(frozen=True)
class Priors:
    """The latest earlier studies that may be of the same part of the same patient."""

    study: Study

    def queries(self) -> list[Query]:
        try:
            return self._criteria.queries()
        except ValidationError:  # an id that cannot be searched for
            return []

    def keep(self, matches: Sequence[Match]) -> list[Match]:
        study = self.study
        likely = [
            match
            for match in self._criteria.keep(matches)
            if match.birth_date in (None, study.birth_date)
            and match.issuer in ("", study.issuer)
            and (match.description in ("", study.description) or names_spine(match.description))
        ]
        latest = sorted(likely, key=lambda match: match.study_date or date.min, reverse=True)
        # Those may all be of another part of the spine, which the same description rules out.
        alike = [match for match in latest if match.description == study.description]
        return latest[:MOST_PRIORS] + alike[:1]

    @property
    def _criteria(self) -> Criteria:
        # Not the same day's: it may be on its way here, and once pulled it would send nothing.
        study = self.study
        day_before = max(study.study_date or date.min, date(1, 1, 2)) - timedelta(days=1)
        return Criteria(patient_ids=(study.patient_id,), last=day_before, kinds=(study.kind or "",))
