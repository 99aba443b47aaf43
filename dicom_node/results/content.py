"""SR content items (PS3.3 C.17.3), encoded as they are made.

A report has some twenty items a measurement, nearly all of them repeats. As highdicom's objects
they are copied, searched three times and written one element at a time, which takes seconds for a
study. Here pydicom encodes each distinct element once. A test holds the bytes to highdicom's.
"""

import struct
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain

from highdicom.sr import CodedConcept
from highdicom.sr import RelationshipTypeValues as Relationship
from pydicom import DataElement, Dataset, config
from pydicom.charset import convert_encodings
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element, write_sequence_item
from pydicom.sr.coding import Code
from pydicom.tag import BaseTag, Tag

from dicom_node.results.codes import SOURCE
from dicom_node.results.filing import UTF_8
from spine_models.findings import ImageKey, Point

Item = bytes  # one item of a sequence, in Explicit VR Little Endian and UTF-8
_Value = str | int | float | tuple[float, ...] | Code | list[Item] | None


def container(name: Code, children: Iterable[Item], *, template: str | None = None) -> Item:
    identified = [_item(MappingResource="DCMR", TemplateIdentifier=template)] if template else None
    return _content(
        Relationship.CONTAINS,
        "CONTAINER",
        name,
        children,
        ContinuityOfContent="CONTINUOUS",
        ContentTemplateSequence=identified,
    )


@lru_cache(maxsize=1024)
def text(relationship: Relationship, name: Code, value: str) -> Item:
    return _content(relationship, "TEXT", name, TextValue=value)


def code(relationship: Relationship, name: Code, value: Code) -> Item:
    return _content(relationship, "CODE", name, ConceptCodeSequence=value)


def uid(relationship: Relationship, name: Code, value: str) -> Item:
    return _content(relationship, "UIDREF", name, UID=value)


def number(
    relationship: Relationship, name: Code, value: float, unit: Code, children: Iterable[Item] = ()
) -> Item:
    """Viewers print the decimal string, so that is short; the exact value stands beside it."""
    measured = _item(
        MeasurementUnitsCodeSequence=unit,
        NumericValue=str(round(value, 2) + 0.0),
        FloatingPointValue=value,
    )
    return _content(relationship, "NUM", name, children, MeasuredValueSequence=[measured])


def image(relationship: Relationship, sop_class: str, key: ImageKey) -> Item:
    reference = _item(
        ReferencedSOPClassUID=sop_class,
        ReferencedSOPInstanceUID=key.image_uid,
        ReferencedFrameNumber=key.frame,
    )
    return _content(relationship, "IMAGE", SOURCE, ReferencedSOPSequence=[reference])


def coordinates(graphic_type: str, points: Sequence[Point], sop_class: str, key: ImageKey) -> Item:
    return _content(
        Relationship.INFERRED_FROM,
        "SCOORD",
        SOURCE,
        [image(Relationship.SELECTED_FROM, sop_class, key)],
        GraphicType=graphic_type,
        GraphicData=tuple(chain.from_iterable(points)),
    )


def extend(document: Dataset, items: Iterable[Item]) -> None:
    """Add items after those that highdicom put at the document's root."""
    value = b"".join([*map(encoded, document.ContentSequence), *items])
    tag = Tag("ContentSequence")
    document[tag] = RawDataElement(tag, "SQ", len(value), value, 0, False, True)
    # Otherwise pydicom would parse the bytes, only to encode them again.
    document.set_original_encoding(False, True, convert_encodings(UTF_8))


def encoded(dataset: Dataset) -> Item:
    buffer = _buffer()
    write_sequence_item(buffer, dataset, [UTF_8])
    return buffer.getvalue()


def _content(
    relationship: Relationship,
    value_type: str,
    name: Code,
    children: Iterable[Item] = (),
    **values: _Value,
) -> Item:
    return _item(
        RelationshipType=relationship.value,
        ValueType=value_type,
        ConceptNameCodeSequence=name,
        ContentSequence=list(children) or None,
        **values,
    )


def _item(**values: _Value) -> Item:
    elements = []
    for keyword in sorted(values, key=_tag):
        value = values[keyword]
        if isinstance(value, Code):
            value = [_concept(*value[:3])]
        if isinstance(value, list):
            tag, items = _tag(keyword), b"".join(value)
            elements += [struct.pack("<HH2sHL", *divmod(tag, 1 << 16), b"SQ", 0, len(items)), items]
        elif value is not None:
            elements.append(_element(keyword, value))
    body = b"".join(elements)
    return struct.pack("<HHL", 0xFFFE, 0xE000, len(body)) + body  # PS3.5 7.5


@lru_cache
def _tag(keyword: str) -> int:
    return int(Tag(keyword))


@lru_cache(maxsize=1024)
def _concept(value: str, scheme: str, meaning: str) -> Item:
    return encoded(CodedConcept(value, scheme, meaning))


@lru_cache(maxsize=1024)
def _element(keyword: str, value: str | int | float | tuple[float, ...]) -> bytes:
    tag, buffer = BaseTag(_tag(keyword)), _buffer()
    held = list(value) if isinstance(value, tuple) else value
    element = DataElement(tag, dictionary_VR(tag), held, validation_mode=config.IGNORE)
    write_data_element(buffer, element, [UTF_8])
    return buffer.getvalue()


def _buffer() -> DicomBytesIO:
    buffer = DicomBytesIO()
    buffer.is_implicit_VR, buffer.is_little_endian = False, True
    return buffer
