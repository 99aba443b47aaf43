"""Finds studies in an archive: Study Root C-FIND, PS3.4 C.6.2."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

from pydicom import Dataset
from pynetdicom.association import Association
from pynetdicom.presentation import build_context

from dicom_node.images.header import Unreadable, date_of, parsing, text
from dicom_node.network.calling import associate
from dicom_node.network.contexts import UNCOMPRESSED
from dicom_node.network.errors import Unreachable
from dicom_node.network.settings import Archive

_FIND = "1.2.840.10008.5.1.4.1.2.2.1"
_PENDING = (0xFF00, 0xFF01)
# An empty UID, a wildcard or a list in a retrieval could match the whole archive.
_ONE_UID = re.compile(r"[0-9A-Za-z._-]{1,64}")


@dataclass(frozen=True, kw_only=True)
class Query:
    """What is left empty matches anything."""

    accession: str = ""
    patient_id: str = ""
    modality: str = ""
    first: date | None = None
    last: date | None = None
    hour: int | None = None


@dataclass(frozen=True, kw_only=True)
class Match:
    """A study. What the archive does not say is empty."""

    study_uid: str
    accession: str
    patient_id: str
    issuer: str
    birth_date: date | None
    study_date: date | None
    description: str
    modalities: frozenset[str]


@dataclass(frozen=True)
class Answer:
    matches: list[Match]
    complete: bool  # false where the archive failed, or stopped at its limit on answers


@contextmanager
def searching(archive: Archive, ae_title: str) -> Iterator[Callable[[Query], Answer]]:
    """A function that answers queries over one association. Both raise `Unreachable`."""
    contexts = [build_context(_FIND, list(UNCOMPRESSED))]
    with associate(archive, contexts, ae_title=ae_title) as association:
        yield partial(_search, association)


def _search(association: Association, query: Query) -> Answer:
    answer = _find(association, query)
    if answer.complete or query.first is None or query.first != query.last:
        return answer
    # Archives limit their answers, so ask for a crowded day by the hour.
    hours = [_find(association, replace(query, hour=hour)) for hour in range(24)]
    found = dict.fromkeys(match for part in (answer, *hours) for match in part.matches)
    by_hour = {match for part in hours for match in part.matches}
    # A study with no time is in no hour. If we saw one, there may be more that we did not.
    return Answer(list(found), all(part.complete for part in hours) and len(by_hour) == len(found))


def _find(association: Association, query: Query) -> Answer:
    matches, status, readable = [], None, True
    try:
        responses = association.send_c_find(_identifier(query), _FIND)
    except RuntimeError:  # the association has ended
        responses = iter(())
    for response, identifier in responses:
        status = response.get("Status")
        if status in _PENDING:
            match = _match(identifier)
            readable &= match is not None
            if match and _fits(match, query):
                matches.append(match)
    if status is None:
        raise Unreachable("The archive broke off a search, or did not answer in time.")
    return Answer(matches, status == 0x0000 and readable)


def _identifier(query: Query) -> Dataset:
    identifier = Dataset()
    if not (query.accession + query.patient_id).isascii():
        identifier.SpecificCharacterSet = "ISO_IR 192"
    first, last = (d.isoformat().replace("-", "") if d else "" for d in (query.first, query.last))
    identifier.QueryRetrieveLevel = "STUDY"
    identifier.AccessionNumber = query.accession
    identifier.PatientID = query.patient_id
    identifier.ModalitiesInStudy = query.modality
    identifier.StudyDate = first if first == last else f"{first}-{last}"
    identifier.StudyTime = (
        "" if query.hour is None else f"{query.hour:02}00-{query.hour:02}5959.999999"
    )
    for keyword in (
        "StudyInstanceUID",
        "IssuerOfPatientID",
        "PatientBirthDate",
        "StudyDescription",
    ):
        setattr(identifier, keyword, "")
    return identifier


def _match(identifier: Dataset | None) -> Match | None:
    try:
        with parsing():
            if identifier is None or not _ONE_UID.fullmatch(text(identifier, "StudyInstanceUID")):
                return None
            return Match(
                study_uid=text(identifier, "StudyInstanceUID"),
                accession=text(identifier, "AccessionNumber"),
                patient_id=text(identifier, "PatientID"),
                issuer=text(identifier, "IssuerOfPatientID"),
                birth_date=date_of(identifier, "PatientBirthDate"),
                study_date=date_of(identifier, "StudyDate"),
                description=text(identifier, "StudyDescription"),
                modalities=frozenset(text(identifier, "ModalitiesInStudy").split("\\")) - {""},
            )
    except Unreadable:
        return None


def _fits(match: Match, query: Query) -> bool:
    """Some archives ignore a key, or match on a prefix, and so answer with other patients."""
    day = match.study_date
    return (
        query.accession in ("", match.accession)
        and query.patient_id in ("", match.patient_id)
        and (query.first is None or (day is not None and day >= query.first))
        and (query.last is None or (day is not None and day <= query.last))
    )
