"""Phantom studies of the sizes that scanners send, and of seeds that nothing was tuned on."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from pydicom import Dataset, uid

from spine_models.findings import Contrast
from spine_models.inputs import MRStudy, Radiograph, RadiographStudy, Slice, Stack
from tests.support.studies import phantom, to_datasets, write

SEED = 41


def lumbar(images: int = 100, seed: int = SEED) -> MRStudy:
    """Five T2 slabs and a sagittal series at 384², and T1 repeats of them to make up the number."""
    study = phantom("lumbar", seed).study

    def series(stacks: tuple[Stack, ...], repeat: int) -> list[Stack]:
        return [
            replace(
                stack,
                slices=tuple(_enlarged_slice(image) for image in stack.slices),
                contrast=Contrast.T1 if repeat else Contrast.T2,
                series=f"{stack.series}, repeat {repeat}",
            )
            for stack in stacks
        ]

    repeats = range(images // sum(len(s.slices) for s in (*study.axial, *study.sagittal)))
    return MRStudy(
        axial=tuple(stack for repeat in repeats for stack in series(study.axial, repeat)),
        sagittal=tuple(stack for repeat in repeats for stack in series(study.sagittal, repeat)),
    )


def cervical(films: int = 1, side: int = 2800, seed: int = SEED) -> RadiographStudy:
    drawn = (phantom("cervical", seed + number).study.films[0] for number in range(films))
    return RadiographStudy(films=tuple(_enlarged_film(film, side) for film in drawn))


def datasets(study: MRStudy | RadiographStudy, *, jpeg_2000: bool = False) -> list[Dataset]:
    made = to_datasets(study)
    for dataset in made if jpeg_2000 else ():
        dataset.compress(uid.JPEG2000Lossless)
    return made


def write_anew(study: list[Dataset], folder: Path) -> list[Path]:
    """The same images as another patient's study."""
    study_uid = uid.generate_uid()
    for dataset in study:
        dataset.StudyInstanceUID, dataset.PatientID = study_uid, study_uid[-20:]
        dataset.SOPInstanceUID = uid.generate_uid()
    return write(study, folder)


def _enlarged_slice(image: Slice, side: int = 384) -> Slice:
    factors = side / np.array(image.shape[::-1])
    plane = replace(
        image.plane,
        origin_mm=tuple(image.plane.to_patient(0.5 / factors)),
        spacing_mm=tuple(image.plane.spacing_mm / factors),
    )
    pixels = cv2.resize(image.pixels, (side, side), interpolation=cv2.INTER_CUBIC)
    return replace(
        image, uid=uid.generate_uid(), shape=pixels.shape, plane=plane, decode=lambda: pixels
    )


def _enlarged_film(film: Radiograph, side: int) -> Radiograph:
    """Padded to a square, as a detector is larger than a neck."""
    rows, columns = film.shape
    longer = max(film.shape)
    square = np.pad(film.pixels, ((0, longer - rows), (0, longer - columns)), mode="edge")
    pixels = cv2.resize(square, (side, side), interpolation=cv2.INTER_CUBIC)
    spacing_mm = (film.spacing_mm[0] * longer / side,) * 2
    return replace(
        film,
        uid=uid.generate_uid(),
        shape=pixels.shape,
        spacing_mm=spacing_mm,
        decode=lambda: pixels,
    )
