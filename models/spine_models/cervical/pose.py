"""Where a neck lies on a film, and the upright, right-facing crops that the networks see."""

from dataclasses import dataclass

import cv2
import numpy as np

from spine_models.cervical.anatomy import (
    ANTERIOR,
    C2_LOWER,
    C7_UPPER,
    DISC_MM,
    ENDPLATES,
    NECK_MM,
    POSTERIOR,
    typical_corners,
    whole,
)
from spine_models.geometry import cross
from spine_models.inputs import Floats, Pixels

CONTRAST_REACH_MM = 14.0


@dataclass(frozen=True, eq=False)
class Frame:
    """Axes on a film: x runs to the patient's front and y to the feet, in nominal millimetres."""

    origin: Floats
    forward: Floats  # the film's pixels for one millimetre
    down: Floats

    @classmethod
    def between(cls, top: Floats, bottom: Floats, facing: float) -> "Frame":
        """The neck's frame, from the middles of C2's lower endplate and C7's upper one."""
        down = (bottom - top) / NECK_MM
        return cls((top + bottom) / 2, facing * np.array([down[1], -down[0]]), down)

    @classmethod
    def of_neck(cls, corners: Floats) -> "Frame":
        """Where C2 or C7 is missing, a typical neck is fitted to the corners that are there."""
        corners = corners[: len(ENDPLATES)]
        known = whole(corners)
        middles = corners.mean(axis=1)
        if not known[[C2_LOWER, C7_UPPER]].all():
            along = typical_corners()[known, :, 1].mean(axis=1) / NECK_MM
            step, start = np.polyfit(along, middles[known], 1)
            middles[[C2_LOWER, C7_UPPER]] = start, start + step
        top, bottom = middles[[C2_LOWER, C7_UPPER]]
        forward = (corners[known, ANTERIOR] - corners[known, POSTERIOR]).sum(axis=0)
        return cls.between(top, bottom, 1 if cross(forward, bottom - top) > 0 else -1)

    @property
    def pixels_per_mm(self) -> float:
        return float(np.linalg.norm(self.down))

    @property
    def facing(self) -> int:
        """1 where an upright patient faces right, -1 for its mirror image."""
        return 1 if cross(self.forward, self.down) > 0 else -1

    def of_disc(self, endplates: Floats) -> "Frame":
        """This frame, moved to a disc and turned along it. The second endplate may be missing."""
        along = np.nansum(endplates[:, ANTERIOR] - endplates[:, POSTERIOR], axis=0)
        forward = along * self.pixels_per_mm / max(float(np.linalg.norm(along)), 1e-6)
        down = self.facing * np.array([-forward[1], forward[0]])
        if len(endplates) == 2 and np.isfinite(endplates).all():
            return Frame(endplates.mean(axis=(0, 1)), forward, down)
        return Frame(endplates[0].mean(axis=0) + down * DISC_MM / 2, forward, down)

    def moved(self, x: float = 0, y: float = 0, degrees: float = 0, zoom: float = 1) -> "Frame":
        cos, sin = zoom * np.cos(np.radians(degrees)), zoom * np.sin(np.radians(degrees))
        return Frame(
            self.origin + x * self.forward + y * self.down,
            cos * self.forward + sin * self.down,
            cos * self.down - sin * self.forward,
        )

    def to_mm(self, points: Floats) -> Floats:
        return (points - self.origin) @ np.linalg.inv(np.array([self.forward, self.down]))


@dataclass(frozen=True)
class Window:
    """What a network sees of a frame."""

    size: tuple[int, int]  # (width, height) in pixels
    mm_per_pixel: float
    middle_mm: tuple[float, float] = (0, 0)

    def to_film(self, frame: Frame) -> Floats:
        """The 2×3 matrix from the crop's points to the film's."""
        axes = np.column_stack([frame.forward, frame.down])
        corner_mm = np.array(self.middle_mm) - np.array(self.size) / 2 * self.mm_per_pixel
        return np.column_stack([axes * self.mm_per_pixel, frame.origin + axes @ corner_mm])

    def place(self, frame: Frame, points: Floats) -> Floats:
        """Where the film's points fall on the crop."""
        offsets = (frame.to_mm(points) - self.middle_mm) / self.mm_per_pixel
        return np.asarray(offsets + np.array(self.size) / 2)

    def normalise(self, pixels: Pixels) -> Pixels:
        """Local contrast, which is much the same under any exposure, window or processing."""
        side = int(CONTRAST_REACH_MM / self.mm_per_pixel) | 1
        box = (side, side)
        detail = pixels - cv2.blur(cv2.blur(pixels, box), box)
        size = np.abs(detail)
        floor = 0.15 * size.mean() + 0.002 * np.ptp(pixels) + 1e-12
        contrast = detail / (cv2.blur(cv2.blur(size, box), box) + floor)
        return np.asarray(3 * np.tanh(contrast / 3), np.float32)


SEARCH = Window((96, 96), 2.0)
NECK = Window((96, 176), 1.0, (-10, -10))
DISC = Window((80, 64), 0.5)
