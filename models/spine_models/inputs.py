"""What the models take: pixels with their geometry. Pixel and patient coordinates meet here."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spine_models.findings import Contrast, ImageKey, Point, Position, Scale, View

Pixels = NDArray[np.float32]
Floats = NDArray[np.float64]
Vector = tuple[float, float, float]
Orientation = Literal["axial", "sagittal", "coronal"]

STEEPEST_AXIAL = 0.42  # cos 65°: a slab along L5-S1 can be nearer coronal than transverse


@dataclass(frozen=True)
class Plane:
    """Where a slice lies in the patient: x to the left, y to the back, z to the head, in mm."""

    origin_mm: Vector  # the centre of the first pixel (PS3.3 C.7.6.2.1.1)
    right: Vector  # unit vector along a row
    down: Vector  # unit vector down a column
    spacing_mm: Point  # (between columns, between rows)

    @cached_property
    def normal(self) -> Floats:
        """The unit normal: to the head for any axial slice, else its largest part positive."""
        normal = np.cross(self.right, self.down).astype(np.float64)
        axis = 2 if abs(normal[2]) > STEEPEST_AXIAL else np.abs(normal).argmax()
        unit: Floats = normal / np.linalg.norm(normal) * np.sign(normal[axis])
        return unit

    @property
    def orientation(self) -> Orientation:
        sideways, _, upwards = np.abs(self.normal)
        if sideways > np.sqrt(0.5):
            return "sagittal"
        return "axial" if upwards > STEEPEST_AXIAL else "coronal"

    @cached_property
    def _steps_mm(self) -> Floats:
        steps: Floats = np.array([self.right, self.down]) * np.array(self.spacing_mm)[:, None]
        return steps

    def to_patient(self, points: ArrayLike) -> Floats:
        """(..., 2) image points, in the convention of `Findings`, to (..., 3) millimetres."""
        return (np.asarray(points, np.float64) - 0.5) @ self._steps_mm + self.origin_mm

    def to_image(self, points_mm: ArrayLike) -> Floats:
        """(..., 3) millimetres to the (..., 2) image points that they project onto."""
        offsets = np.asarray(points_mm, np.float64) - self.origin_mm
        points: Floats = offsets @ np.linalg.pinv(self._steps_mm) + 0.5
        return points

    def distance_mm(self, points_mm: ArrayLike) -> Floats:
        """Signed distance from the plane, along its normal."""
        return (np.asarray(points_mm, np.float64) - self.origin_mm) @ self.normal


@dataclass(frozen=True, kw_only=True, eq=False)
class Image:
    """One frame, decoded when its pixels are first asked for."""

    uid: str
    frame: int | None = None
    shape: tuple[int, int]  # (rows, columns)
    decode: Callable[[], Pixels] = field(repr=False)

    @cached_property
    def pixels(self) -> Pixels:
        """Values in any range, higher where brighter. Raises `Declined` for a damaged image."""
        return self.decode()

    @property
    def key(self) -> ImageKey:
        return ImageKey(self.uid, self.frame)


@dataclass(frozen=True, kw_only=True, eq=False)
class Slice(Image):
    plane: Plane
    thickness_mm: float | None = None

    @property
    def centre_mm(self) -> Floats:
        return self.plane.to_patient((self.shape[1] / 2, self.shape[0] / 2))


@dataclass(frozen=True, kw_only=True)
class Stack:
    """Parallel, adjacent slices of one contrast, in order along their normal.

    A short one is a slab. A series of several angled slabs makes several stacks.
    """

    slices: tuple[Slice, ...]
    contrast: Contrast
    series: str  # for people: "series 4"
    frame_of_reference: str | None = None


@dataclass(frozen=True, kw_only=True)
class MRStudy:
    """The stacks worth measuring, the preferred first. Axial ones may cover the same disc."""

    axial: tuple[Stack, ...]
    sagittal: tuple[Stack, ...] = ()

    def views(self) -> tuple[View, ...]:
        """The images that a reader may draw on, from the head down in each stack."""
        return tuple(
            View(
                image_uid=image.uid,
                frame=image.frame,
                title=f"{stack.series}, z = {image.centre_mm[2]:.0f} mm".capitalize(),
                spacing_mm=image.plane.spacing_mm,
                contrast=stack.contrast,
            )
            for stack in self.axial
            for image in reversed(stack.slices)
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Radiograph(Image):
    """A film with bone bright, of any view or body part: headers are not trusted on that."""

    spacing_mm: Point | None = None  # (between columns, between rows)
    pixel_aspect: float = 1.0  # a pixel's height over its width
    scale: Scale | None = None
    position: Position = Position.UNKNOWN  # from a coded view modifier
    upright: bool | None = None


@dataclass(frozen=True, kw_only=True)
class RadiographStudy:
    films: tuple[Radiograph, ...]  # the latest first

    def views(self) -> tuple[View, ...]:
        """The images that a reader may draw on."""
        return tuple(
            View(
                image_uid=film.uid,
                frame=film.frame,
                title=f"Film {number}",
                spacing_mm=film.spacing_mm,
                pixel_aspect=film.pixel_aspect,
                position=film.position,
                upright=film.upright,
                scale=film.scale,
            )
            for number, film in enumerate(reversed(self.films), start=1)
        )
