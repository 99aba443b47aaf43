"""The Structured Report: TID 1500 for values, and a text report (TID 2000) for a note."""

import math
import re
import uuid
from collections.abc import Iterator, Sequence

import highdicom as hd
from highdicom.sr import RelationshipTypeValues as Relationship
from pydicom import Dataset
from pydicom.sr.codedict import codes as standard
from pydicom.sr.coding import Code
from pydicom.uid import ComprehensiveSRStorage

from dicom_node.results import codes, content
from dicom_node.results.filing import PRODUCT, Filing, new_uid
from dicom_node.results.groups import measurement_group
from dicom_node.results.objects import ObjectKind, Predecessor
from spine_models.findings import Findings
from spine_models.sections import sections
from spine_models.summary import has_values, plain, provenance, remarks, summarise

_DEVICE_UID = f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, PRODUCT).int}"


def structured_report(
    filing: Filing, predecessors: Sequence[Predecessor], *, editable: bool
) -> Dataset:
    findings = filing.findings
    if has_values(findings):
        root = hd.sr.ContainerContentItem(standard.DCM.ImagingMeasurementReport, template_id="1500")
        body = list(_measurements(filing, editable=editable and _has_square_pixels(findings)))
        body.append(_remarks(codes.QUALITATIVE_EVALUATIONS, findings))
    else:
        # OHIF shows a report's text only when it is not a measurement report.
        root = hd.sr.ContainerContentItem(standard.LN.DiagnosticImagingReport, template_id="2000")
        body = [_remarks(standard.LN.Findings, findings)]
    root.ContentSequence = _context(findings)
    images = dict.fromkeys(view.image_uid for view in findings.views)
    evidence = [filing.stand_in(uid) for uid in images] or [filing.stand_in()]
    document = hd.sr.ComprehensiveSR(
        evidence=evidence,
        content=root,
        is_complete=True,
        previous_versions=[_reference(report, findings) for report in predecessors] or None,
        coding_schemes=[
            hd.coding_schemes.CodingSchemeIdentificationItem(codes.SCHEME, name=PRODUCT)
        ],
        **filing.instance(ObjectKind.SR, new_uid()),
    )
    if not evidence[0].SeriesInstanceUID:  # so the image cannot be referred to
        del document.CurrentRequestedProcedureEvidenceSequence
    content.extend(document, body)
    return document


def _has_square_pixels(findings: Findings) -> bool:
    """OHIF 3.13 swaps a report's two pixel spacings, and would recompute wrong values from that."""
    measured = (view for view in findings.views if view.role != "overview")
    spacings = (view.spacing_mm or (1, view.pixel_aspect) for view in measured)
    return all(math.isclose(*spacing, rel_tol=0.002) for spacing in spacings)


def _context(findings: Findings) -> hd.sr.ContentSequence:
    """The language, who observed, and what was done: the first rows of both templates."""
    items = hd.sr.ContentSequence()
    items.extend(hd.sr.LanguageOfContentItemAndDescendants(hd.sr.templates.DEFAULT_LANGUAGE))
    device = hd.sr.DeviceObserverIdentifyingAttributes(uid=_DEVICE_UID, name=PRODUCT)
    items.extend(hd.sr.ObserverContext(standard.DCM.Device, device))
    if findings.review:
        name = re.sub(r"[\\^=]", " ", plain(findings.review.reader)).encode()[:63]
        person = hd.sr.PersonObserverIdentifyingAttributes(name.decode(errors="ignore") + "^")
        items.extend(hd.sr.ObserverContext(standard.DCM.Person, person))
    procedure = standard.DCM.ProcedureReported, standard.SCT.ImagingProcedure
    items.append(hd.sr.CodeContentItem(*procedure, Relationship.HAS_CONCEPT_MOD))
    return items


def _measurements(filing: Filing, *, editable: bool) -> Iterator[content.Item]:
    """One group without coordinates stops OHIF drawing any, so those are kept apart."""
    drawn: list[content.Item] = []
    undrawn: list[content.Item] = []
    for section in sections(filing.findings):
        for measurement in section.measurements:
            group = measurement_group(measurement, section, filing, editable=editable)
            (drawn if measurement.points else undrawn).append(group)
    algorithm = list(_algorithm(filing.findings))
    yield content.container(standard.DCM.ImagingMeasurements, algorithm + drawn)
    if undrawn:
        yield content.container(standard.DCM.DerivedImagingMeasurements, algorithm + undrawn)


def _algorithm(findings: Findings) -> Iterator[content.Item]:
    """TID 4019."""
    if algorithm := findings.algorithm:
        modifier = Relationship.HAS_CONCEPT_MOD
        yield content.text(modifier, standard.DCM.AlgorithmName, algorithm.name)
        yield content.text(modifier, standard.DCM.AlgorithmVersion, algorithm.version)
        yield content.text(modifier, standard.DCM.AlgorithmParameters, f"model {algorithm.digest}")


def _remarks(heading: Code, findings: Findings) -> content.Item:
    texts = [
        (standard.DCM.Summary, summarise(findings)),
        *((codes.NOTE, note) for note in remarks(findings)),
        *((codes.SELECTION, choice) for choice in findings.selection),
        (codes.PROVENANCE, provenance(findings)),
    ]
    items = (content.text(Relationship.CONTAINS, name, plain(text)) for name, text in texts)
    return content.container(heading, items)


def _reference(report: Predecessor, findings: Findings) -> Dataset:
    reference = Dataset()
    reference.StudyInstanceUID = findings.study_uid
    reference.SeriesInstanceUID = report.series_uid
    reference.SOPClassUID = ComprehensiveSRStorage
    reference.SOPInstanceUID = report.sop_uid
    return reference
