"""The names and order of the corners.

Corners are arrays of (endplate, side, xy), from C2's lower endplate down, posterior side first.
Disc d lies between endplates 2d and 2d + 1. A corner that is not known is NaN.
"""

import numpy as np
from numpy.typing import NDArray

from spine_models.inputs import Floats

VERTEBRAE = ("C2", "C3", "C4", "C5", "C6", "C7")
SIDES = ("posterior", "anterior")
POSTERIOR, ANTERIOR = 0, 1
ENDPLATES = tuple(f"{name} {end}" for name in VERTEBRAE for end in ("upper", "lower"))[1:]
LANDMARKS = tuple(f"{endplate} {side}" for endplate in ENDPLATES for side in SIDES)
C2_LOWER, C7_UPPER, C7_LOWER = 0, 9, 10
PAPER_CORNERS = 20  # the paper stops at the upper endplate of C7

NECK_MM = 80.0
"""Nominal millimetres from the middle of C2's lower endplate to the middle of C7's upper one."""
PITCH_MM = 19.0  # from one disc to the next, on that scale
DISC_MM = 4.5
DEPTH_MM = 16.5  # of a vertebral body, from front to back


def whole(corners: Floats) -> NDArray[np.bool_]:
    """For each endplate, whether both its corners are known."""
    return np.asarray(np.isfinite(corners).all(axis=(-2, -1)))


def typical_corners() -> Floats:
    """A straight neck that faces right, in nominal mm from the middle of C2's lower endplate."""
    index = np.arange(len(ENDPLATES))
    heights = index // 2 * (NECK_MM - DISC_MM) / 4 + index % 2 * DISC_MM
    return np.array([[(-DEPTH_MM / 2, y - 1.5), (DEPTH_MM / 2, y + 1.5)] for y in heights])
