"""Cutting a bent and stretched crop from a film, with its corners."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from spine_models.cervical.data.case import Case
from spine_models.cervical.pose import Frame, Window
from spine_models.cervical.pyramid import Pyramid
from spine_models.geometry import transform
from spine_models.inputs import Floats, Pixels

CACHED_FILMS = 512
LARGEST_PIXELS = 4e6  # finer levels than this are never sampled, so they are not kept


@lru_cache(CACHED_FILMS)
def pyramid(case: Case) -> Pyramid:
    return Pyramid(case.pixels(), case.pixel_aspect, LARGEST_PIXELS)


@dataclass(frozen=True)
class Warp:
    """A smooth displacement of a crop, in millimetres from its middle."""

    bend: float = 0  # radians of flexion for each millimetre down
    shear: float = 0
    widen: float = 0
    ripple_mm: float = 0  # uneven vertebral heights, so that levels must be counted
    wavelength_mm: float = 100
    phase: float = 0

    def displacement(self, points_mm: Floats) -> Floats:
        x, y = points_mm[..., 0], points_mm[..., 1]
        held = np.clip(y, -50, 50)  # the head and the chest turn as rigid bodies
        ripple = self.ripple_mm * np.sin(2 * np.pi * y / self.wavelength_mm + self.phase)
        across = self.widen * x + self.bend * held * (y - held / 2)
        return np.stack([across, (self.shear - self.bend * held) * x + ripple], axis=-1)


def cut(case: Case, frame: Frame, window: Window, warp: Warp) -> tuple[Pixels, Floats | None]:
    """The crop, and the case's corners on it."""
    width, height = window.size
    middle, mm = np.array(window.size) / 2, window.mm_per_pixel
    to_film = window.to_film(frame)
    film = pyramid(case)
    factor = film.factor(frame, window)
    # The map is smooth, so it is worked out on every eighth pixel, with a margin of one step.
    grid = np.mgrid[-4 : height + 8 : 8, -4 : width + 8 : 8][::-1].transpose(1, 2, 0)
    places = transform(to_film, grid + warp.displacement((grid - middle) * mm) / mm) / factor - 0.5
    dense = cv2.resize(places.astype(np.float32), None, fx=8, fy=8)[8 : 8 + height, 8 : 8 + width]
    sampled = cv2.remap(film.levels[factor], dense[..., 0], dense[..., 1], cv2.INTER_LINEAR)
    pixels = np.asarray(sampled, np.float32)
    if case.corners is None:
        return pixels, None
    target = frame.to_mm(case.corners) - window.middle_mm
    corners = target
    for _ in range(10):
        corners = target - warp.displacement(corners)
    return pixels, corners / mm + middle
