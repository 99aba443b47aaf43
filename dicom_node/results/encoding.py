"""Findings to DICOM objects, filed in the source study."""

from collections.abc import Collection, Iterable, Sequence

from pydicom import Dataset

from dicom_node.images.sources import Sources
from dicom_node.results.capture import secondary_captures
from dicom_node.results.document import encapsulated_pdf
from dicom_node.results.filing import Filing
from dicom_node.results.objects import ObjectKind, Predecessor, ResultObject
from dicom_node.results.pictures.sheets import overlay_picture, summary_picture
from dicom_node.results.presentation import presentation_states
from dicom_node.results.report import structured_report
from dicom_node.results.segmentation import segmentations
from spine_models.findings import Findings
from spine_models.sections import on_show, sections
from spine_models.summary import has_values

__all__ = ["ObjectKind", "Predecessor", "ResultObject", "encode"]


def encode(
    findings: Findings,
    sources: Sources,
    *,
    kinds: Collection[str] = tuple(ObjectKind),
    revision: int = 1,
    predecessors: Sequence[Predecessor] = (),
    editable: bool = False,
) -> list[ResultObject]:
    """The objects of these kinds, the report first. Each call makes new UIDs.

    Findings without values give a note. A study that is not of the spine gives nothing, and nor
    does one with no readable image, since a note has to be filed under a patient.
    """
    if not (findings.of_spine and sources.instances):
        return []
    wanted = {ObjectKind(kind) if has_values(findings) else ObjectKind(kind).note for kind in kinds}
    findings = on_show(findings)
    filing = Filing(findings, sources, revision)

    def datasets(kind: ObjectKind) -> Iterable[Dataset]:
        match kind:
            case ObjectKind.SR:
                return [structured_report(filing, predecessors, editable=editable)]
            case ObjectKind.PICTURE:
                overlays = [
                    overlay_picture(findings, sources, section, revision)
                    for section in sections(findings)
                ]
                return secondary_captures(filing, kind, overlays)
            case ObjectKind.SUMMARY:
                summary = summary_picture(findings, sources, revision)
                return secondary_captures(filing, kind, [summary])
            case ObjectKind.GSPS:
                return presentation_states(filing)
            case ObjectKind.SEG:
                return segmentations(filing)
            case ObjectKind.PDF:
                return [encapsulated_pdf(filing)]

    return [
        filing.file(kind, dataset)
        for kind in ObjectKind
        if kind in wanted
        for dataset in datasets(kind)
    ]
