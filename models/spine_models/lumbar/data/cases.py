"""One labelled image, whichever form it was read from."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from spine_models.findings import Contrast, Declined, Point
from spine_models.inputs import Plane, Slice, Stack
from spine_models.lumbar.column import Blob, find_blobs
from spine_models.lumbar.contours import trace
from spine_models.lumbar.framing import upright
from spine_models.lumbar.indices import Indices, Section
from spine_models.training.jobs import TrainingError

Mask = NDArray[np.uint8]
DISC, SAC = 1, 2  # in an axial mask; everything else is zero
VERTEBRA, CANAL = 2, 3  # in a sagittal mask, with DISC


@dataclass(frozen=True, kw_only=True, eq=False)
class AxialCase:
    """A mid-disc slice with the front at the top. It has a mask, or else its four indices."""

    patient: str
    name: str
    pixels: NDArray[Any]
    spacing_mm: Point
    contrast: Contrast
    mask: Mask | None = None
    given: Indices | None = None

    def __post_init__(self) -> None:
        if self.mask is not None and not ((self.mask == DISC).any() and (self.mask == SAC).any()):
            raise TrainingError(f"The mask of {self.name} lacks a disc or a dural sac.")

    @cached_property
    def section(self) -> Section | None:
        if self.mask is None:
            return None
        disc, sac = trace(self.mask == DISC), trace(self.mask == SAC)
        return None if disc is None or sac is None else Section(disc, sac)

    @cached_property
    def indices(self) -> Indices:
        if self.given is not None:
            return self.given
        assert self.section is not None, "a case has a mask or its indices"
        return self.section.indices(self.spacing_mm)

    def as_slice(self) -> Slice:
        plane = Plane((0, 0, 0), (1, 0, 0), (0, 1, 0), self.spacing_mm)
        return _slice(self.name, self.pixels, plane)

    def as_slab(self) -> Stack:
        return Stack(slices=(self.as_slice(),), contrast=self.contrast, series=self.name)


@dataclass(frozen=True, kw_only=True, eq=False)
class SagittalCase:
    """A patient's slices across the canal, with the head at the top and the front on the left."""

    patient: str
    images: tuple[NDArray[Any], ...]
    masks: tuple[Mask, ...]
    positions_mm: tuple[float, ...]
    pixel_mm: float

    @cached_property
    def discs(self) -> list[Blob]:
        """The labelled discs, from L5-S1 up: the sacrum and its residual discs have no labels."""
        anywhere = np.any([mask == DISC for mask in self.masks], axis=0).astype(np.float32)
        return find_blobs(anywhere, anywhere, self.pixel_mm)

    def as_stack(self) -> Stack:
        spacing = (self.pixel_mm, self.pixel_mm)
        slices = tuple(
            _slice(
                f"{self.patient} {x:g}", pixels, Plane((x, 0, 0), (0, 1, 0), (0, 0, -1), spacing)
            )
            for x, pixels in zip(self.positions_mm, self.images, strict=True)
        )
        return Stack(slices=slices, contrast=Contrast.T2, series=self.patient)


def _slice(uid: str, pixels: NDArray[Any], plane: Plane) -> Slice:
    shape = (pixels.shape[0], pixels.shape[1])
    return Slice(uid=uid, shape=shape, plane=plane, decode=lambda: pixels.astype(np.float32))


def case_of_slice(
    image: Slice, patient: str, name: str, *, mask: Mask | None = None, given: Indices | None = None
) -> AxialCase:
    """A DICOM slice with its front turned to the top, by flips that resample nothing."""
    try:
        pixels = image.pixels
    except Declined as damage:
        raise TrainingError(f"{name}: {damage.reason}") from damage
    (right, down), spacing_mm = upright(image, (0, 0), (0, 0), 1)[:, :2].T, image.plane.spacing_mm
    sideways = abs(right[0]) < abs(right[1])
    if sideways:
        right, down, spacing_mm = right[::-1], down[::-1], spacing_mm[::-1]

    def turn(array: NDArray[Any]) -> NDArray[Any]:
        rows = array.T if sideways else array
        return np.ascontiguousarray(rows[:: int(np.sign(down[1])), :: int(np.sign(right[0]))])

    return AxialCase(
        patient=patient,
        name=name,
        pixels=turn(pixels),
        spacing_mm=spacing_mm,
        contrast=Contrast.UNKNOWN,
        mask=None if mask is None else turn(mask),
        given=given,
    )


def read_picture(file: Path) -> NDArray[Any]:
    """An 8- or 16-bit picture, in grey."""
    if not file.is_file():
        raise TrainingError(f"The image {file} is missing.")
    content = np.fromfile(file, np.uint8)
    pixels = cv2.imdecode(content, cv2.IMREAD_ANYDEPTH) if content.size else None
    if pixels is None:
        raise TrainingError(f"{file} is not a readable image.")
    return pixels


def as_mask(
    labels: NDArray[Any], classes: dict[int, int], shape: tuple[int, ...], file: Path
) -> Mask:
    """Translate a file's labels to our classes, naming any that is unknown."""
    if labels.shape != shape:
        sizes = ["×".join(map(str, size[::-1])) for size in (labels.shape, shape)]
        raise TrainingError(f"The mask {file} is {sizes[0]} pixels, but its image is {sizes[1]}.")
    mask = np.full(shape, 255, np.uint8)
    for label, meaning in classes.items():
        mask[labels == label] = meaning
    if mask.max() == 255:
        known = ", ".join(map(str, classes))
        raise TrainingError(
            f"The mask {file} has the unknown label {labels[mask == 255][0]:g}; use only {known}."
        )
    return mask
