"""Typed inputs written as DICOM, for phantoms: the inverse of the selectors."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.valuerep import format_number_as_ds

from dicom_node.images.radiographs import POSITION_CODES
from spine_models.findings import Contrast, Scale
from spine_models.inputs import Image, MRStudy, Radiograph, RadiographStudy, Slice, Stack

# Echo, repetition and inversion times in ms.
_TIMINGS = {
    Contrast.T2: (100, 3500, None),
    Contrast.T1: (10, 600, None),
    Contrast.PD: (25, 2500, None),
    Contrast.STIR: (50, 4000, 170),
    Contrast.UNKNOWN: (None, None, None),
}


def to_datasets(study: MRStudy | RadiographStudy, **attributes: object) -> list[Dataset]:
    """One new study, with these DICOM attributes on every image.

    An image keeps its `uid` where that is a valid UID, and gets a new one otherwise.
    """
    now = datetime.now()
    common = {
        "PatientName": "PHANTOM^SPINE",
        "PatientID": "PHANTOM",
        "StudyInstanceUID": uid.generate_uid(None),
        "StudyDate": f"{now:%Y%m%d}",
        "StudyTime": f"{now:%H%M%S}",
        "StudyID": "1",
        "Manufacturer": "spinenode",
        "ManufacturerModelName": "phantom",
        **dict.fromkeys(("PatientBirthDate", "PatientSex", "AccessionNumber"), ""),
        "ReferringPhysicianName": "",
    }
    datasets = _mr(study) if isinstance(study, MRStudy) else _films(study)
    for number, dataset in enumerate(datasets, start=1):
        dataset.InstanceNumber = number
        for keyword, value in (common | attributes).items():
            setattr(dataset, keyword, value)
    return datasets


def write(datasets: Iterable[Dataset], folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for dataset in datasets:
        paths.append(folder / f"{dataset.SOPInstanceUID}.dcm")
        dataset.save_as(paths[-1], enforce_file_format=True)
    return paths


def _mr(study: MRStudy) -> list[Dataset]:
    stacks = (*study.sagittal, *study.axial)
    names = list(dict.fromkeys(stack.series for stack in stacks))
    series_uids = {name: uid.generate_uid(None) for name in names}
    references = {stack.frame_of_reference: uid.generate_uid(None) for stack in stacks}
    datasets = []
    for stack in stacks:
        for image in stack.slices:
            dataset = _slice(image, stack)
            dataset.SeriesInstanceUID = series_uids[stack.series]
            dataset.SeriesNumber = names.index(stack.series) + 1
            dataset.FrameOfReferenceUID = references[stack.frame_of_reference]
            datasets.append(dataset)
    return datasets


def _slice(image: Slice, stack: Stack) -> Dataset:
    dataset = _image(image, uid.MRImageStorage, "MR", "LSPINE")
    dataset.ImageType = ["ORIGINAL", "PRIMARY", "OTHER"]
    dataset.EchoTime, dataset.RepetitionTime, inversion_ms = _TIMINGS[stack.contrast]
    dataset.ScanningSequence = ["SE", "IR"] if inversion_ms else "SE"
    if inversion_ms:
        dataset.InversionTime = inversion_ms
    dataset.SequenceVariant, dataset.ScanOptions, dataset.MRAcquisitionType = "NONE", "", "2D"
    dataset.EchoTrainLength = None
    dataset.PatientPosition, dataset.PositionReferenceIndicator = "HFS", ""
    dataset.SliceThickness = image.thickness_mm
    dataset.ImagePositionPatient = _decimals(image.plane.origin_mm)
    dataset.ImageOrientationPatient = _decimals((*image.plane.right, *image.plane.down))
    dataset.PixelSpacing = _decimals(image.plane.spacing_mm[::-1])
    return dataset


def _films(study: RadiographStudy) -> list[Dataset]:
    datasets = [_film(film) for film in reversed(study.films)]
    for number, dataset in enumerate(datasets, start=1):
        dataset.SeriesInstanceUID, dataset.SeriesNumber = uid.generate_uid(None), number
    return datasets


def _film(film: Radiograph) -> Dataset:
    dataset = _image(film, uid.ComputedRadiographyImageStorage, "CR", "CSPINE")
    dataset.ViewPosition, dataset.PatientOrientation = "LL", ""
    if film.spacing_mm and film.scale is Scale.DETECTOR:
        dataset.ImagerPixelSpacing = _decimals(film.spacing_mm[::-1])
    elif film.spacing_mm:
        dataset.PixelSpacing = _decimals(film.spacing_mm[::-1])
        if film.scale in (Scale.CALIBRATED, Scale.CORRECTED):
            fiducial = film.scale is Scale.CALIBRATED
            dataset.PixelSpacingCalibrationType = "FIDUCIAL" if fiducial else "GEOMETRY"
            dataset.PixelSpacingCalibrationDescription = "Drawn to scale"
    if values := [value for value, position in POSITION_CODES.items() if position is film.position]:
        view = _code("49370004", "lateral")
        view.ViewModifierCodeSequence = [_code(values[0], film.position.value)]
        dataset.ViewCodeSequence = [view]
    return dataset


def _image(image: Image, sop_class: uid.UID, modality: str, body_part: str) -> Dataset:
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.SOPClassUID, dataset.Modality, dataset.BodyPartExamined = sop_class, modality, body_part
    valid = len(image.uid) <= 64 and uid.RE_VALID_UID.match(image.uid)
    dataset.SOPInstanceUID = image.uid if valid else uid.generate_uid(None)
    dataset.file_meta.MediaStorageSOPClassUID = sop_class
    dataset.file_meta.MediaStorageSOPInstanceUID = dataset.SOPInstanceUID
    stored = (image.pixels - image.pixels.min()) * (4095 / (np.ptp(image.pixels) or 1))
    dataset.set_pixel_data(
        stored.round().astype(np.uint16), "MONOCHROME2", 12, generate_instance_uid=False
    )
    dataset.WindowCenter, dataset.WindowWidth = 2048, 4096
    return dataset


def _code(value: str, meaning: str) -> Dataset:
    code = Dataset()
    code.CodeValue, code.CodingSchemeDesignator, code.CodeMeaning = value, "SCT", meaning
    return code


def _decimals(values: Iterable[float]) -> list[str]:
    return [format_number_as_ds(round(float(value), 7)) for value in values]
