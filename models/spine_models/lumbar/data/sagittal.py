"""Sagittal slices from SPIDER: `lumbar-sagittal/{images,labels}/<patient>_<slice number>.png`."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from spine_models.lumbar.data.cases import (
    CANAL,
    DISC,
    VERTEBRA,
    SagittalCase,
    as_mask,
    read_picture,
)
from spine_models.training.jobs import TrainingError

PIXEL_MM = 0.47
SLICE_MM = 0.9
CLASSES = {0: 0, 29: DISC, 76: VERTEBRA, 150: CANAL}


def read_sagittal(root: Path) -> Iterator[SagittalCase]:
    folder = root if root.name == "lumbar-sagittal" else root / "lumbar-sagittal"
    files = sorted((folder / "labels").glob("*.png"), key=_place)
    for patient, group in groupby(files, key=lambda file: _place(file)[0]):
        labels = list(group)
        images = tuple(read_picture(folder / "images" / file.name) for file in labels)
        yield SagittalCase(
            patient=patient,
            images=images,
            masks=tuple(
                as_mask(read_picture(file), CLASSES, images[0].shape, file) for file in labels
            ),
            positions_mm=tuple(_place(file)[1] * SLICE_MM for file in labels),
            pixel_mm=PIXEL_MM,
        )


def _place(file: Path) -> tuple[str, int]:
    patient, _, number = file.stem.rpartition("_")
    if not (patient and number.isdecimal()):
        raise TrainingError(f"{file} is not named <patient>_<slice number>.png.")
    return patient, int(number)
