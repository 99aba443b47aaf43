"""Outlines as Segmentations, one for each set of parallel slices."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import highdicom as hd
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.sr.codedict import codes as standard
from pydicom.uid import MRImageStorage, SecondaryCaptureImageStorage
from pydicom.valuerep import format_number_as_ds

from dicom_node.results import codes
from dicom_node.results.filing import PRODUCT, VERSION, Filing, names_of, new_uid
from dicom_node.results.marks import STRUCTURE_PENS
from dicom_node.results.objects import ObjectKind
from spine_models.findings import Findings, ImageKey, Point, Structure
from spine_models.inputs import Plane
from spine_models.summary import provenance

_SAME_COSINE = 1e-4  # moves no pixel of a 1,000-pixel slice by over a tenth of itself
_Slab = dict[ImageKey, Plane]


def segmentations(filing: Filing) -> Iterator[Dataset]:
    """A series for each source series, since a series has one frame of reference."""
    series: dict[str, dict[ImageKey, Plane]] = defaultdict(dict)
    for outline in filing.findings.outlines:
        if plane := filing.sources.plane(outline.key):
            series[filing.sources.dataset(outline.image_uid).SeriesInstanceUID][outline.key] = plane
    for planes in series.values():
        series_uid = new_uid()
        # OHIF opens the last of a series, and can draw only the slab of the source's first image.
        slabs = sorted(_slabs(filing, planes), key=lambda slab: _first(filing, slab), reverse=True)
        for number, slab in enumerate(slabs, start=1):
            yield _segmentation(filing, slab, series_uid, number)


def rasterise(points: Sequence[Point], shape: tuple[int, int]) -> NDArray[np.bool_]:
    """The pixels whose centres lie inside the polygon."""
    start = np.array(points)
    stop = np.roll(start, -1, axis=0)
    centres = np.arange(shape[0])[:, None] + 0.5
    row, edge = np.nonzero((start[:, 1] <= centres) != (stop[:, 1] <= centres))
    step = (stop - start)[edge]
    x = start[edge, 0] + (row + 0.5 - start[edge, 1]) * step[:, 0] / step[:, 1]
    crossings = np.zeros((shape[0], shape[1] + 1), bool)
    np.logical_xor.at(crossings, (row, np.ceil(x - 0.5).clip(0, shape[1]).astype(int)), True)
    return np.logical_xor.accumulate(crossings, axis=1)[:, :-1]


def _slabs(filing: Filing, planes: _Slab) -> list[_Slab]:
    def size(key: ImageKey) -> tuple[int, int]:
        source = filing.sources.dataset(key.image_uid)
        return source.Rows, source.Columns

    def fits(key: ImageKey, slab: _Slab) -> bool:
        first = next(iter(slab))
        a, b = planes[key], planes[first]
        reference = filing.sources.frame(key).reference
        return (
            bool(reference)  # without one, positions on two images cannot be compared
            and reference == filing.sources.frame(first).reference
            and size(key) == size(first)
            and np.allclose([*a.right, *a.down], [*b.right, *b.down], rtol=0, atol=_SAME_COSINE)
            and np.allclose(a.spacing_mm, b.spacing_mm, rtol=_SAME_COSINE, atol=0)
            and all(abs(other.distance_mm(a.origin_mm)) > 0.01 for other in slab.values())
        )

    slabs: list[_Slab] = []
    for key, plane in planes.items():
        if slab := next((slab for slab in slabs if fits(key, slab)), None):
            slab[key] = plane
        else:
            slabs.append({key: plane})
    return slabs


def _first(filing: Filing, slab: _Slab) -> float:
    frames = map(filing.sources.frame, slab)
    return min(frame.number or frame.number_of("InstanceNumber") or 0 for frame in frames)


def _segmentation(filing: Filing, slab: _Slab, series_uid: str, number: int) -> Dataset:
    findings, keys = filing.findings, list(slab)
    outlines = [outline for outline in findings.outlines if outline.key in slab]
    structures = [s for s in Structure if any(outline.structure is s for outline in outlines)]
    images = [_stand_in(filing, key, slab) for key in keys]
    shape = images[0].Rows, images[0].Columns
    masks = np.zeros((len(structures), len(keys), *shape), np.uint8)
    for outline in outlines:
        where = structures.index(outline.structure), keys.index(outline.key)
        masks[where] |= rasterise(outline.points, shape)
    segmentation = hd.seg.Segmentation(
        source_images=images,
        pixel_array=np.moveaxis(masks, 0, -1),
        # Where one-bit frames end inside a byte, OHIF over Orthanc draws them garbled.
        segmentation_type="FRACTIONAL" if shape[0] * shape[1] % 8 else "BINARY",
        fractional_type="OCCUPANCY",
        segment_descriptions=[_segment(findings, *entry) for entry in enumerate(structures, 1)],
        content_label="SPINE",
        content_description=names_of(view for view in findings.views if view.key in slab),
        **filing.instance(ObjectKind.SEG, series_uid, number),
    )
    segmentation.ImageComments = provenance(findings)
    if "FrameOfReferenceUID" not in segmentation:
        segmentation.PatientOrientation = None  # Type 2 where there are no direction cosines
    filing.name_body_part(segmentation)
    real = {image.SOPInstanceUID: key for image, key in zip(images, keys, strict=True)}
    _refer_to_sources(segmentation, filing, real)
    return segmentation


def _stand_in(filing: Filing, key: ImageKey, slab: _Slab) -> Dataset:
    """A slice or frame as a classic image, in its slab's orientation to the last digit."""
    image, frame = filing.image_stand_in(key.image_uid), filing.sources.frame(key)
    shared = next(iter(slab.values()))
    # Secondary Capture is a class in which highdicom does without a frame of reference.
    image.SOPClassUID, image.SOPInstanceUID = SecondaryCaptureImageStorage, new_uid()
    if reference := frame.reference:
        image.SOPClassUID, image.FrameOfReferenceUID = MRImageStorage, reference
    image.ImagePositionPatient = _decimals(slab[key].origin_mm)
    image.ImageOrientationPatient = _decimals((*shared.right, *shared.down))
    image.PixelSpacing = _decimals(shared.spacing_mm[::-1])
    image.SliceThickness = _decimals([abs(frame.number_of("SliceThickness") or 1.0)])
    if frame.text("LossyImageCompression") == "01":
        image.LossyImageCompression = "01"
    return image


def _refer_to_sources(segmentation: Dataset, filing: Filing, real: dict[str, ImageKey]) -> None:
    """Replace the references to stand-ins with references to the images or frames themselves."""

    def reference(uid: str, frame: int | None = None) -> Dataset:
        item = Dataset()
        item.ReferencedSOPClassUID = filing.sources.dataset(uid).SOPClassUID
        item.ReferencedSOPInstanceUID = uid
        if frame:
            item.ReferencedFrameNumber = frame
        return item

    segmentation.SourceImageSequence = [reference(*key) for key in real.values()]
    uids = dict.fromkeys(key.image_uid for key in real.values())
    segmentation.ReferencedSeriesSequence[0].ReferencedInstanceSequence = [*map(reference, uids)]
    for groups in segmentation.PerFrameFunctionalGroupsSequence:
        item = groups.DerivationImageSequence[0].SourceImageSequence[0]
        if key := real.get(item.ReferencedSOPInstanceUID):  # a slice's segments share one item
            item.update(reference(*key))


def _segment(findings: Findings, number: int, structure: Structure) -> hd.seg.SegmentDescription:
    algorithm = findings.algorithm
    corrected = findings.review is not None and findings.review.verdict == "corrected"
    return hd.seg.SegmentDescription(
        segment_number=number,
        segment_label=codes.STRUCTURES[structure].meaning,
        segmented_property_category=standard.SCT.AnatomicalStructure,
        segmented_property_type=codes.STRUCTURES[structure],
        algorithm_type="SEMIAUTOMATIC" if corrected else "AUTOMATIC",
        algorithm_identification=hd.AlgorithmIdentificationSequence(
            name=algorithm.name[:64] if algorithm else PRODUCT,
            version=algorithm.version[:64] if algorithm else VERSION,
            family=standard.DCM.ArtificialIntelligence,
        ),
        display_color=hd.color.CIELabColor.from_rgb(*STRUCTURE_PENS[structure].colour),
    )


def _decimals(values: Sequence[float]) -> list[str]:
    return [format_number_as_ds(float(value)) for value in values]
