"""One of our Structured Reports, read back into values."""

from collections.abc import Iterator
from dataclasses import dataclass

from pydicom import Dataset
from pydicom.sr.codedict import codes as standard
from pydicom.sr.coding import Code

from dicom_node.results import codes
from spine_models.findings import ImageKey, Point, Unit, format_value


@dataclass(frozen=True, kw_only=True)
class ReportedValue:
    name: str
    level: str | None
    title: str
    value: float
    unit: Unit
    sense: str | None
    interval: tuple[float, float] | None
    flags: tuple[str, ...]
    position: str | None
    scale: str | None
    prior_value: float | None
    key: ImageKey
    points: tuple[Point, ...]

    @property
    def text(self) -> str:
        return " ".join(filter(None, [format_value(self.value, self.unit), self.sense]))


@dataclass(frozen=True, kw_only=True)
class Report:
    study_uid: str
    summary: str
    provenance: str
    notes: tuple[str, ...]
    measurements: tuple[ReportedValue, ...]  # none in a note
    predecessors: tuple[str, ...]  # the SOP Instance UIDs of the reports that it replaces


def read_report(document: Dataset) -> Report:
    remarks = document.ContentSequence[-1]
    return Report(
        study_uid=document.StudyInstanceUID,
        summary=_texts(remarks, standard.DCM.Summary)[0],
        provenance=_texts(remarks, codes.PROVENANCE)[0],
        notes=_texts(remarks, codes.NOTE),
        measurements=tuple(
            _value(group)
            for container in document.ContentSequence
            for group in _named(container, standard.DCM.MeasurementGroup)
        ),
        predecessors=tuple(
            report.ReferencedSOPInstanceUID
            for study in document.get("PredecessorDocumentsSequence", ())
            for series in study.ReferencedSeriesSequence
            for report in series.ReferencedSOPSequence
        ),
    )


def _value(group: Dataset) -> ReportedValue:
    number = next(item for item in group.ContentSequence if item.ValueType == "NUM")
    measured = number.MeasuredValueSequence[0]
    value = measured.FloatingPointValue
    method = next(_named(group, standard.SCT.MeasurementMethod)).ConceptCodeSequence[0]
    below = _number(number, codes.LOWER_UNCERTAINTY)
    above = _number(number, codes.UPPER_UNCERTAINTY)
    source = next(_named(number, codes.SOURCE))
    data = source.get("GraphicData", ())
    points = tuple(zip(data[::2], data[1::2], strict=True))
    image = (source.ContentSequence[0] if points else source).ReferencedSOPSequence[0]
    frame = image.get("ReferencedFrameNumber")
    is_closed = source.get("GraphicType") == "POLYLINE" and points[0] == points[-1]
    is_area = next(iter(number.ConceptNameCodeSequence)).CodeValue == standard.SCT.Area.value
    return ReportedValue(
        name=_code_value(method),
        level=_text(group, codes.LEVEL),
        title=_texts(group, standard.DCM.Comment)[0].partition(": ")[0],
        value=value,
        unit=measured.MeasurementUnitsCodeSequence[0].CodeValue,
        sense=_text(group, codes.SENSE),
        interval=None if below is None or above is None else (value - below, value + above),
        flags=_texts(group, codes.FLAG),
        position=_text(group, codes.POSITION),
        scale=_text(group, codes.SCALE),
        prior_value=_number(number, codes.PRIOR_VALUE),
        key=ImageKey(image.ReferencedSOPInstanceUID, frame and int(frame)),
        points=points[:-1] if is_closed and is_area else points,
    )


def _named(parent: Dataset, name: Code) -> Iterator[Dataset]:
    for item in parent.get("ContentSequence", ()):
        concept = item.ConceptNameCodeSequence[0]
        if (_code_value(concept), concept.CodingSchemeDesignator) == name[:2]:
            yield item


def _code_value(concept: Dataset) -> str:
    return str(concept.get("CodeValue") or concept.LongCodeValue)


def _texts(parent: Dataset, name: Code) -> tuple[str, ...]:
    return tuple(item.TextValue for item in _named(parent, name))


def _text(parent: Dataset, name: Code) -> str | None:
    return next(iter(_texts(parent, name)), None)


def _number(parent: Dataset, name: Code) -> float | None:
    values = (item.MeasuredValueSequence[0].FloatingPointValue for item in _named(parent, name))
    return next(values, None)
