"""What files an object in its source study: the patient, the study and a series of its own.

highdicom refuses missing Type 2 elements and badly formed values, which real sources have. So it
builds each object from clean stand-ins, and the source's identity is then copied in unchanged.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from io import BytesIO
from typing import TypedDict

from pydicom import DataElement, Dataset, config, dcmwrite
from pydicom.uid import ExplicitVRLittleEndian, generate_uid
from pydicom.valuerep import PersonName

from dicom_node.images.sources import Sources
from dicom_node.results.objects import ObjectKind, ResultObject
from spine_models.findings import Findings, View
from spine_models.summary import has_values

PRODUCT = "spinenode"
VERSION = version(PRODUCT)
UTF_8 = "ISO_IR 192"

_TYPE_2 = (
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
)
_OPTIONAL = (
    "IssuerOfPatientID",
    "IssuerOfPatientIDQualifiersSequence",
    "OtherPatientIDsSequence",
    "IssuerOfAccessionNumberSequence",
    "StudyDescription",
    "PatientAge",
    "PatientIdentityRemoved",
    "DeidentificationMethod",
    "DeidentificationMethodCodeSequence",
)
_SERIES = {  # in the order that a viewer should list them
    ObjectKind.SUMMARY: "summary",
    ObjectKind.PICTURE: "overlays",
    ObjectKind.SR: "measurements",
    ObjectKind.PDF: "report",
    ObjectKind.GSPS: "annotations",
    ObjectKind.SEG: "segments",
}


class Instance(TypedDict):
    """The arguments that all of highdicom's constructors share."""

    series_instance_uid: str
    series_number: int
    sop_instance_uid: str
    instance_number: int
    manufacturer: str
    manufacturer_model_name: str
    software_versions: str
    device_serial_number: str
    transfer_syntax_uid: str
    specific_character_set: str


def new_uid() -> str:
    return generate_uid(prefix=None)


def names_of(views: Iterable[View]) -> str:
    """A Content Description for an object that covers these views."""
    return ", ".join(dict.fromkeys(view.level or view.title for view in views))[:64]


@dataclass(frozen=True)
class Filing:
    """One revision of one study's findings, on its way into DICOM."""

    findings: Findings
    sources: Sources
    revision: int

    def stand_in(self, uid: str | None = None) -> Dataset:
        """A source image's UIDs, and nothing that could be badly formed."""
        source = self.sources.dataset(uid) if uid else self.sources.first
        image = Dataset()
        for keyword in _TYPE_2:
            setattr(image, keyword, None)
        image.SeriesInstanceUID = None  # an image that was declined may lack it
        for keyword in ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID"):
            if keyword in source:
                image.add(_copy(source[keyword]))
        image.StudyInstanceUID = self.findings.study_uid
        return image

    def image_stand_in(self, uid: str) -> Dataset:
        """A stand-in with the image's size as well."""
        source, image = self.sources.dataset(uid), self.stand_in(uid)
        image.Rows, image.Columns, image.SamplesPerPixel = source.Rows, source.Columns, 1
        return image

    def instance(self, kind: ObjectKind, series_uid: str, number: int = 1) -> Instance:
        return Instance(
            series_instance_uid=series_uid,
            series_number=9001 + 10 * self.revision + list(_SERIES).index(kind),
            sop_instance_uid=new_uid(),
            instance_number=number,
            manufacturer=PRODUCT,
            manufacturer_model_name=PRODUCT,
            software_versions=VERSION,
            device_serial_number="0",  # Type 1 in a segmentation; software has none
            transfer_syntax_uid=ExplicitVRLittleEndian,
            specific_character_set=UTF_8,
        )

    def name_body_part(self, dataset: Dataset) -> None:
        """An object with the General Series module needs an unpaired part, or a laterality."""
        dataset.BodyPartExamined = self.findings.body_part or "SPINE"

    def file(self, kind: ObjectKind, dataset: Dataset) -> ResultObject:
        """Give the object its patient, study and description, and write it."""
        source = self.sources.first
        for keyword in _TYPE_2 + _OPTIONAL:
            if keyword in source:
                dataset.add(_copy(source[keyword]))
        if kind is ObjectKind.GSPS:
            _suit_dcmtk(dataset, source)
        is_note = not has_values(self.findings)
        subject = "NOT MEASURED" if is_note else _SERIES[kind]
        dataset.SeriesDescription = f"Spine {subject}, rev {self.revision} ({PRODUCT})"
        now = datetime.now()
        dataset.SeriesDate, dataset.SeriesTime = f"{now:%Y%m%d}", f"{now:%H%M%S}"
        file = BytesIO()
        dcmwrite(file, dataset, enforce_file_format=True)
        return ResultObject(
            kind=kind,
            sop_class=str(dataset.SOPClassUID),
            sop_uid=str(dataset.SOPInstanceUID),
            series_uid=str(dataset.SeriesInstanceUID),
            content=file.getvalue(),
            is_note=is_note,
        )


def _suit_dcmtk(state: Dataset, source: Dataset) -> None:
    """DCMTK, on which many viewers of presentation states are built, is strict about names.

    It refuses an empty one, and most non-Latin ones in UTF-8. "^" is an empty name too (PS3.5
    6.2.1.1), and the source's own character set serves unless the source breaks its rules.
    """
    if not state.PatientName:
        state.PatientName = "^"
    identity = "".join(str(state.get(keyword)) for keyword in _TYPE_2 + _OPTIONAL)
    if source.get("SpecificCharacterSet") and "\N{REPLACEMENT CHARACTER}" not in identity:
        state.add(_copy(source["SpecificCharacterSet"]))


def _copy(element: DataElement) -> DataElement:
    """The same value, valid or not, free of the character set that it came in."""
    value = element.value
    if element.VR == "SQ":
        value = [
            Dataset(
                {e.tag: _copy(e) for e in item if e.keyword not in ("", "SpecificCharacterSet")}
            )
            for item in value
        ]
    elif element.VR == "PN" and element.VM > 1:
        value = [str(name) for name in value]
    elif isinstance(value, PersonName):
        value = str(value)
    return DataElement(element.tag, element.VR, value, validation_mode=config.IGNORE)
