"""A film at every halving of its size, so that crops of any scale are quick and do not alias."""

import cv2
import numpy as np

from spine_models.cervical.pose import Frame, Window
from spine_models.geometry import resample
from spine_models.inputs import Pixels, Radiograph


def pixel_aspect(film: Radiograph) -> float:
    return film.spacing_mm[1] / film.spacing_mm[0] if film.spacing_mm else film.pixel_aspect


class Pyramid:
    """Its points are the film's, with y multiplied by `pixel_aspect` so that pixels are square."""

    def __init__(
        self, pixels: Pixels, pixel_aspect: float = 1, most_pixels: float = np.inf
    ) -> None:
        if pixel_aspect != 1:
            pixels = np.asarray(cv2.resize(pixels, None, fx=1, fy=pixel_aspect))
        self.size = np.array(pixels.shape[::-1], np.float64)
        self.levels = {1: pixels}
        factor = 1
        while min(pixels.shape) >= 32:
            if pixels.size > most_pixels:
                del self.levels[factor]
            even = pixels[: pixels.shape[0] // 2 * 2, : pixels.shape[1] // 2 * 2]
            half = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            factor *= 2
            self.levels[factor] = pixels = np.asarray(half)
        # Beyond its edge a film counts as black, so its darkest part must be zero.
        darkest = pixels.min()
        if darkest:
            self.levels = {factor: level - darkest for factor, level in self.levels.items()}

    def factor(self, frame: Frame, window: Window) -> int:
        """The level whose pixels are nearest in size to the window's."""
        step = frame.pixels_per_mm * window.mm_per_pixel
        return min(self.levels, key=lambda factor: abs(np.log(1.1 * factor / step)))

    def crop(self, frame: Frame, window: Window) -> Pixels:
        """What a network takes."""
        factor = self.factor(frame, window)
        matrix = window.to_film(frame) / factor
        return window.normalise(resample(self.levels[factor], matrix, window.size))
