"""One measurement as a measurement group (TID 1501), in the form that viewers draw."""

from collections.abc import Iterator

from highdicom.sr import RelationshipTypeValues as Relationship
from pydicom.sr.codedict import codes as standard

from dicom_node.results import codes, content
from dicom_node.results.filing import Filing, new_uid
from spine_models.findings import Measurement, Shape
from spine_models.sections import Section
from spine_models.summary import change_text, plain, second_reading_text

# OHIF edits a shape whose tracking identifier names one of its tools. A derived value gets the
# tool that computes nothing.
_OHIF = "Cornerstone3DTools@^0.1.0:"
_OHIF_TOOLS = {
    Shape.LINE: "Length",
    Shape.OUTLINE: "PlanarFreehandROI",
    Shape.ANGLE: "CobbAngle",
    None: "ArrowAnnotate",
}

_CONTAINS, _CONTEXT = Relationship.CONTAINS, Relationship.HAS_OBS_CONTEXT
_MODIFIER, _PROPERTY = Relationship.HAS_CONCEPT_MOD, Relationship.HAS_PROPERTIES


def measurement_group(
    measurement: Measurement, section: Section, filing: Filing, *, editable: bool
) -> content.Item:
    title = section.title_of(measurement)
    identifier = _OHIF + _OHIF_TOOLS[measurement.shape] if editable else title
    # OHIF computes the value of a drawn shape; a derived one has to bring its own.
    label = f"{title}: {measurement.text}" if editable and not measurement.shape else title
    value = content.number(
        _CONTAINS,
        codes.QUANTITIES[measurement.quantity],
        measurement.value,
        codes.UNITS[measurement.unit],
        [*_properties(measurement), _source(measurement, filing)],
    )
    items = [
        content.text(_CONTEXT, standard.DCM.TrackingIdentifier, identifier),
        content.uid(_CONTEXT, standard.DCM.TrackingUniqueIdentifier, new_uid()),
        content.code(_CONTAINS, standard.DCM.Finding, codes.STRUCTURES[measurement.structure]),
        content.code(_MODIFIER, standard.SCT.MeasurementMethod, codes.method(measurement)),
        content.code(
            _MODIFIER, standard.SCT.FindingSite, codes.site(measurement.level, filing.findings)
        ),
        value,
        content.text(_CONTAINS, standard.DCM.Comment, label),
        *_evaluations(measurement),
    ]
    return content.container(standard.DCM.MeasurementGroup, items, template="1501")


def _source(measurement: Measurement, filing: Filing) -> content.Item:
    """Exactly one SCOORD: a second one, even for an angle's second line, breaks OHIF."""
    sop_class = filing.sources.dataset(measurement.image_uid).SOPClassUID
    points = measurement.points
    if not points:
        return content.image(Relationship.INFERRED_FROM, sop_class, measurement.key)
    if measurement.shape is Shape.OUTLINE:
        points += points[:1]
    loose = "MULTIPOINT" if len(points) > 1 else "POINT"
    graphic_type = "POLYLINE" if measurement.shape else loose
    return content.coordinates(graphic_type, points, sop_class, measurement.key)


def _properties(measurement: Measurement) -> Iterator[content.Item]:
    """The 90% interval, as distances from the value (TID 310), and the earlier value."""
    unit = codes.UNITS[measurement.unit]
    if measurement.interval:
        low, high = measurement.interval
        yield content.number(_PROPERTY, codes.UPPER_UNCERTAINTY, high - measurement.value, unit)
        yield content.number(_PROPERTY, codes.LOWER_UNCERTAINTY, measurement.value - low, unit)
    if change := measurement.change:
        yield content.number(_PROPERTY, codes.PRIOR_VALUE, change.prior_value, unit)
        yield content.uid(_PROPERTY, codes.PRIOR_STUDY, change.prior_study_uid)


def _evaluations(measurement: Measurement) -> Iterator[content.Item]:
    statements = [
        (codes.LEVEL, measurement.level),
        (codes.SENSE, measurement.sense),
        *((codes.FLAG, flag) for flag in measurement.flags),
        (codes.CHANGE, change_text(measurement)),
        (codes.SECOND_READING, second_reading_text(measurement)),
        (codes.CONTRAST, measurement.contrast),
        (codes.POSITION, measurement.position),
        (codes.SCALE, measurement.scale),
        *((codes.NOTE, note) for note in measurement.notes),
    ]
    return (content.text(_CONTAINS, name, plain(text)) for name, text in statements if text)
