"""Builders of DICOM studies: phantoms, real images wrapped as DICOM, and their other forms."""

import copy
from functools import cache

import cv2
import numpy as np
from pydicom import Dataset, uid

from dicom_node.images.synthetic import to_datasets, write
from spine_models.findings import Contrast, Scale
from spine_models.inputs import MRStudy, Plane, Radiograph, RadiographStudy, Slice, Stack
from tests.support.environment import real_images

__all__ = ["to_datasets", "write"]

REAL_SPACING_MM = 0.6875


@cache
def phantom(kind, seed=0):
    """The phantom of the kind called "lumbar" or "cervical"."""
    from spine_workers.kinds import KINDS

    return KINDS[kind].phantom(seed)


def phantom_study(kind, seed=0, **attributes):
    """The phantom as a new study of new instances."""
    datasets = to_datasets(phantom(kind, seed).study, **attributes)
    for dataset in datasets:
        dataset.SOPInstanceUID = dataset.file_meta.MediaStorageSOPInstanceUID = uid.generate_uid()
    return datasets


def texture(shape=(48, 48), seed=0):
    return np.random.default_rng(seed).random(shape, np.float32)


def mr_slice(
    pixels, z_mm=0.0, *, spacing_mm=REAL_SPACING_MM, right=(1, 0, 0), down=(0, 1, 0), centre_mm=None
):
    """A slice centred on the scanner's axis at height `z_mm`; axial by default."""
    spacing = np.broadcast_to(spacing_mm, 2).astype(float)
    half = (np.array(pixels.shape[::-1]) - 1) / 2 * spacing
    origin = np.array((0, 0, z_mm) if centre_mm is None else centre_mm) - half @ np.array(
        [right, down]
    )
    return Slice(
        uid=uid.generate_uid(),
        shape=pixels.shape,
        decode=lambda: pixels.astype(np.float32),
        plane=Plane(tuple(origin), tuple(right), tuple(down), tuple(spacing)),
        thickness_mm=4,
    )


def mr_study(slices, contrast=Contrast.T2, **attributes):
    """These slices as one series."""
    stack = Stack(slices=tuple(slices), contrast=contrast, series="only")
    return to_datasets(MRStudy(axial=(stack,)), **attributes)


def film_study(pixels, spacing_mm=None, **attributes):
    film = Radiograph(
        uid=uid.generate_uid(),
        shape=pixels.shape,
        decode=lambda: pixels.astype(np.float32),
        spacing_mm=spacing_mm and (spacing_mm, spacing_mm),
        scale=spacing_mm and Scale.DETECTOR,
    )
    return to_datasets(RadiographStudy(films=(film,)), **attributes)


def real_pixels(name):
    """A real image, by its path in the folder of real images."""
    return cv2.imread(str(real_images() / name), cv2.IMREAD_GRAYSCALE)


def enhanced(datasets):
    """One series of classic MR images as one Enhanced MR image."""

    def macro(**attributes):
        item = Dataset()
        item.update(attributes)
        return [item]

    result = copy.deepcopy(datasets[0])
    result.SOPClassUID = result.file_meta.MediaStorageSOPClassUID = uid.EnhancedMRImageStorage
    result.SOPInstanceUID = result.file_meta.MediaStorageSOPInstanceUID = uid.generate_uid()
    result.NumberOfFrames = len(datasets)
    result.PixelData = b"".join(dataset.PixelData for dataset in datasets)
    result.EchoPulseSequence = "SPIN"
    result.SharedFunctionalGroupsSequence = macro(
        PixelMeasuresSequence=macro(
            PixelSpacing=result.PixelSpacing, SliceThickness=result.SliceThickness
        ),
        MRTimingAndRelatedParametersSequence=macro(RepetitionTime=result.RepetitionTime),
    )
    result.PerFrameFunctionalGroupsSequence = [
        macro(
            PlanePositionSequence=macro(ImagePositionPatient=dataset.ImagePositionPatient),
            PlaneOrientationSequence=macro(ImageOrientationPatient=dataset.ImageOrientationPatient),
            MREchoSequence=macro(EffectiveEchoTime=float(dataset.EchoTime)),
        )[0]
        for dataset in datasets
    ]
    for keyword in (
        *("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "SliceThickness"),
        *("EchoTime", "RepetitionTime", "ScanningSequence"),
    ):
        delattr(result, keyword)
    return result
