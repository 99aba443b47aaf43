"""Reading a DICOM header, and the facts in it that identify the image, study and patient."""

import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from itertools import count
from pathlib import Path
from typing import BinaryIO, cast

from pydicom import Dataset, FileDataset, uid
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.filereader import read_partial
from pydicom.multival import MultiValue

from dicom_node.images.budget import BudgetedFile, OverBudget

MAX_HEADER_BYTES = 64 * 2**20
MAX_HEADER_ELEMENTS = 1_000_000
MAX_INFLATED_BYTES = 256 * 2**20
_AFTER_IDENTITY, _PIXELS = 0x0021_0000, 0x7FE0_0008
_FIRST_GROUPS = (b"\x02\0", b"\x08\0")  # how a file with no preamble starts

FOR_PROCESSING = uid.DigitalXRayImageStorageForProcessing
INPUT_CLASSES: dict[str, str] = {
    uid.MRImageStorage: "MR",
    uid.EnhancedMRImageStorage: "MR",
    uid.LegacyConvertedEnhancedMRImageStorage: "MR",
    uid.ComputedRadiographyImageStorage: "CR",
    uid.DigitalXRayImageStorageForPresentation: "DX",
    FOR_PROCESSING: "DX",
}

# pydicom parses an element when it is first used, so any use of a damaged file can raise these.
DAMAGE = (
    ArithmeticError,
    AttributeError,
    BytesLengthException,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    StopIteration,
    TypeError,
    ValueError,
    struct.error,
    zlib.error,
)

_SPINE_WORDS = re.compile(
    r"spine|l[uo]mb(a[arli]|o.?sa)|wirbel|wervel|col(onn|umn|un)[ae]|позвоноч|[脊椎]"
    # Not "brachial" or "cerebrospinal". Scanners join words with "_", which \b does not part.
    r"|(?<![a-z])(spinal|rachi|[lhbc]w[sk](?![a-z]))",
    re.IGNORECASE,
)
_NOBODY_S_BIRTH = date(1900, 1, 1)  # and earlier: what anonymisers give to every patient
_YEARS = {"Y": 1, "M": 1 / 12, "W": 7 / 365.25, "D": 1 / 365.25}


class Unreadable(Exception):
    """A file or frame cannot be used. The message is a sentence that holds no patient identity."""


@dataclass(frozen=True, kw_only=True)
class Header:
    """Text that is missing is empty."""

    sop_uid: str
    sop_class: str
    study_uid: str
    series_uid: str
    modality: str | None  # of the SOP class; none where that is not an input
    patient_id: str
    issuer: str
    patient_name: str
    birth_date: date | None
    sex: str
    age_years: float | None
    accession: str
    study_date: date | None
    study_time: str
    description: str
    scanner: str
    names_spine: bool  # a hint for whether a decline is worth a note, never for selection

    @property
    def patient_key(self) -> tuple[str, ...]:
        """Images that differ in this are never measured together."""
        return self.patient_id, self.issuer, "" if self.patient_id else self.patient_name


def is_system_error(error: Exception) -> bool:
    """Whether the disk failed and not the image. pydicom's own `OSError`s have no number."""
    return isinstance(error, OSError) and error.errno is not None


@contextmanager
def parsing() -> Iterator[None]:
    """Turn the errors of a damaged header into `Unreadable`."""
    try:
        yield
    except InvalidDicomError as error:
        raise Unreadable("The file is not a DICOM file.") from error
    except OverBudget as error:
        raise Unreadable("The DICOM file is damaged, or far larger than any real one.") from error
    except RecursionError as error:
        raise Unreadable("The DICOM header is nested too deeply.") from error
    except DAMAGE as error:
        if is_system_error(error):
            raise
        raise Unreadable("The DICOM header is damaged or cut short.") from error


def read_header(path: Path) -> Dataset:
    """Everything before the pixel data."""
    return _read(path, _PIXELS, MAX_HEADER_ELEMENTS)


def read_identity(path: Path) -> Header:
    """What `describe` needs ends with group 0020, long before an enhanced image's frames."""
    return describe(_read(path, _AFTER_IDENTITY, MAX_HEADER_ELEMENTS // 10))


def _read(path: Path, stop_tag: int, elements: int) -> Dataset:
    with path.open("rb") as file, parsing():
        bare = file.peek()[:2] in _FIRST_GROUPS
        budgeted = BudgetedFile(
            file, reads=2 * elements, size=MAX_HEADER_BYTES, inflated=MAX_INFLATED_BYTES
        )
        seen = count()

        def stop(tag: int, *_: object) -> bool:
            if next(seen) > elements:  # an inflated data set is no longer read from the file
                raise OverBudget
            return int(tag) >= stop_tag

        dataset = read_partial(cast(BinaryIO, budgeted), stop, force=bare)
    dataset.buffer = None  # or each header of a deflated study would hold its pixels
    return with_syntax(dataset)


def with_syntax(dataset: FileDataset) -> FileDataset:
    """A file that was saved without file meta information gets the syntax that it was read in."""
    if dataset.preamble is None and "TransferSyntaxUID" not in dataset.file_meta:
        implicit, _ = dataset.original_encoding
        syntax = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def describe(dataset: Dataset) -> Header:
    with parsing():
        for keyword in ("SOPClassUID", "SOPInstanceUID", "StudyInstanceUID"):
            if not text(dataset, keyword):
                raise Unreadable(f"The DICOM header has no {keyword}.")
        born, studied = date_of(dataset, "PatientBirthDate"), date_of(dataset, "StudyDate")
        born = born if born and born > _NOBODY_S_BIRTH else None
        words = ("BodyPartExamined", "StudyDescription", "SeriesDescription", "ProtocolName")
        maker = (text(dataset, "Manufacturer"), text(dataset, "ManufacturerModelName"))
        return Header(
            sop_uid=text(dataset, "SOPInstanceUID"),
            sop_class=text(dataset, "SOPClassUID"),
            study_uid=text(dataset, "StudyInstanceUID"),
            series_uid=text(dataset, "SeriesInstanceUID"),
            modality=INPUT_CLASSES.get(text(dataset, "SOPClassUID")),
            patient_id=text(dataset, "PatientID"),
            issuer=text(dataset, "IssuerOfPatientID"),
            patient_name=text(dataset, "PatientName"),
            birth_date=born,
            sex=text(dataset, "PatientSex"),
            age_years=_age_years(text(dataset, "PatientAge"), born, studied),
            accession=text(dataset, "AccessionNumber"),
            study_date=studied,
            study_time=text(dataset, "StudyTime"),
            description=text(dataset, "StudyDescription"),
            scanner=" ".join(filter(None, maker)),
            names_spine=any(names_spine(text(dataset, keyword)) for keyword in words),
        )


def text(dataset: Dataset, keyword: str) -> str:
    """An element's value as it was written, without padding or NULs."""
    value = dataset.get(keyword)
    parts = value if isinstance(value, MultiValue) else [] if value is None else [value]
    return "\\".join(map(str, parts)).replace("\0", "").strip()


def names_spine(description: str) -> bool:
    return bool(_SPINE_WORDS.search(description))


def date_of(dataset: Dataset, keyword: str) -> date | None:
    try:
        return date.fromisoformat(text(dataset, keyword).replace(".", ""))
    except ValueError:
        return None


def _age_years(age: str, born: date | None, studied: date | None) -> float | None:
    """Anonymisers write an age of zero, or the study's date as the birth date; neither counts."""
    if (stated := re.fullmatch(r"(\d{1,3})([YMWD]?)", age.upper())) and int(stated[1]):
        return int(stated[1]) * _YEARS[stated[2] or "Y"]
    if born and studied and born < studied:
        return studied.year - born.year - ((studied.month, studied.day) < (born.month, born.day))
    return None
