"""Outlines from maps of probability, finer than a pixel."""

from typing import cast

import numpy as np
from contourpy import contour_generator
from numpy.typing import ArrayLike

from spine_models.geometry import area, centroid
from spine_models.inputs import Floats


def trace(probability: ArrayLike) -> Floats | None:
    """The largest line of probability one half, in image points; none if there is no such line.

    On a mask its area is the count of pixels, less half a pixel. A line through the centres of a
    mask's edge pixels would lose half a pixel all the way round: a tenth of a dural sac.
    """
    padded = np.pad(np.asarray(probability, np.float64), 1)
    lines = cast(list[Floats], contour_generator(z=padded, line_type="Separate").lines(0.5))
    return max(lines, key=area)[:-1] - 0.5 if lines else None


def simplify(polygon: Floats, corners: int) -> Floats:
    """A polygon of the same area with so many evenly spaced corners, few enough to edit."""
    closed = np.vstack([polygon, polygon[:1]])
    along = np.concatenate([[0], np.linalg.norm(np.diff(closed, axis=0), axis=1).cumsum()])
    stations = np.linspace(0, along[-1], corners, endpoint=False)
    few = np.column_stack([np.interp(stations, along, axis) for axis in closed.T])
    centre = centroid(few)
    grown: Floats = centre + (few - centre) * np.sqrt(area(polygon) / area(few))
    return grown
