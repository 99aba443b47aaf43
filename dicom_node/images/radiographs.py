"""Choosing a study's radiographs, and what their millimetres rest on."""

import math
from collections.abc import Iterator
from functools import partial

from pydicom import Dataset

from dicom_node.images.choice import Choice, PassedOver, series_name, usable
from dicom_node.images.frames import Frame
from dicom_node.images.header import FOR_PROCESSING, text
from dicom_node.images.limits import MAX_FRAME_PIXELS
from dicom_node.images.sources import Instance, Sources
from spine_models.findings import ImageKey, Point, Position, Scale
from spine_models.inputs import Radiograph, RadiographStudy

MAX_FILMS = 40
MAX_STUDY_PIXELS = 600_000_000
SPACING_MM = (0.02, 2.0)

# SNOMED CT and NCIt code values, and those of the retired SNOMED-RT that older devices send.
POSITION_CODES = {
    "9964006": Position.FLEXION,
    "F-10110": Position.FLEXION,
    "24154002": Position.EXTENSION,
    "F-10100": Position.EXTENSION,
}
UPRIGHT_CODES = {"C86043": True, "102538003": False, "F-10450": False}


def select_radiographs(sources: Sources) -> Choice[RadiographStudy]:
    """Every film goes to the model, which judges the view and body part from the pixels."""
    left = PassedOver()
    found = usable(sources, partial(_read, sources), MAX_FRAME_PIXELS, left)
    found.sort(key=lambda film: _taken(sources.dataset(film.uid)), reverse=True)
    raw = [film for film in found if sources.dataset(film.uid).SOPClassUID == FOR_PROCESSING]
    films = [film for film in found if film not in raw] or raw
    for film in found:
        if film not in films:
            reason = "The image is for processing, and the study has images for presentation."
            left.add(series_name(sources.instances[film.uid]), reason)
    uids = {film.uid for film in films}
    for film in [film for film in films if _made_from(sources.dataset(film.uid)) & uids]:
        if len(films) > 1:
            films.remove(film)
            left.add(series_name(sources.instances[film.uid]), "The image is a copy of another.")
    if not films:
        return Choice(None, left.main_reason, left.notes)
    if len(films) > MAX_FILMS or sum(math.prod(film.shape) for film in films) > MAX_STUDY_PIXELS:
        reason = f"The study has more than {MAX_FILMS} films or {MAX_STUDY_PIXELS:,} pixels."
        return Choice(None, reason, left.notes)
    return Choice(RadiographStudy(films=tuple(films)), notes=left.notes)


def scale_of(frame: Frame) -> tuple[Point, Scale] | tuple[None, None]:
    """The spacing to measure with, and its footing (PS3.3 10.7.1.1)."""
    patient, detector = _spacing(frame, "PixelSpacing"), _spacing(frame, "ImagerPixelSpacing")
    calibration = frame.text("PixelSpacingCalibrationType")
    if patient and calibration == "FIDUCIAL":
        return patient, Scale.CALIBRATED
    # Vendors round the two differently, which is no correction.
    differ = patient and detector and not math.isclose(patient[0], detector[0], rel_tol=0.005)
    if patient and (calibration == "GEOMETRY" or differ):
        return patient, Scale.CORRECTED
    factor = frame.number_of("EstimatedRadiographicMagnificationFactor") or 1
    if detector and 1 < factor <= 2:
        return (detector[0] / factor, detector[1] / factor), Scale.ESTIMATED
    if detector:
        return detector, Scale.DETECTOR
    return (patient, Scale.UNKNOWN) if patient else (None, None)


def _spacing(frame: Frame, keyword: str) -> Point | None:
    """Converters write exactly 1 mm where they know no spacing, and no detector is so coarse."""
    spacing = frame.spacing(keyword)
    if spacing is None or spacing == (1, 1):
        return None
    return spacing if SPACING_MM[0] <= min(spacing) <= max(spacing) <= SPACING_MM[1] else None


def _read(sources: Sources, instance: Instance) -> Iterator[Radiograph]:
    dataset = instance.dataset
    modifiers = [
        modifier
        for view in dataset.get("ViewCodeSequence") or ()
        for modifier in view.get("ViewModifierCodeSequence") or ()
    ]
    positions = [POSITION_CODES.get(text(code, "CodeValue")) for code in modifiers]
    postures = dataset.get("PatientOrientationCodeSequence") or [Dataset()]
    for frame in instance.frames:
        key = ImageKey(instance.header.sop_uid, frame.number)
        spacing_mm, scale = scale_of(frame)
        width, height = spacing_mm or frame.spacing("PixelAspectRatio") or (1, 1)
        yield Radiograph(
            uid=key.image_uid,
            frame=key.frame,
            shape=(dataset.Rows, dataset.Columns),
            decode=partial(sources.pixels, key),
            spacing_mm=spacing_mm,
            pixel_aspect=height / width,
            scale=scale,
            position=next(filter(None, positions), Position.UNKNOWN),
            upright=UPRIGHT_CODES.get(text(postures[0], "CodeValue")),
        )


def _made_from(dataset: Dataset) -> set[str]:
    sources = dataset.get("SourceImageSequence") or ()
    uids = {text(source, "ReferencedSOPInstanceUID") for source in sources}
    return uids - {text(dataset, "SOPInstanceUID")}


def _taken(dataset: Dataset) -> tuple[str, str, float, float]:
    frame = Frame(None, (dataset,))
    return (
        frame.text("AcquisitionDate", "ContentDate"),
        frame.text("AcquisitionTime", "ContentTime"),
        frame.number_of("SeriesNumber") or 0,
        frame.number_of("InstanceNumber") or 0,
    )
