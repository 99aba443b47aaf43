"""What the networks see: patches in one orientation, pixel size and range of grey."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spine_models.inputs import Floats, Pixels, Plane, Slice

FIELD_PIXEL_MM = 2.75  # the whole axial field, to find the spine in
OUTLINE_PIXEL_MM = 0.6875
OUTLINE_SIDE = 112  # holds all but the widest discs
OSBP_FIELD_MM = 168 * 0.53  # the paper's crop
SAGITTAL_PIXEL_MM = 1.5

LEFT, BACK, FEET = np.array([[1.0, 0, 0], [0, 1, 0], [0, 0, -1]])


def upright(image: Slice, centre: ArrayLike, size: tuple[int, int], pixel_mm: float) -> Floats:
    """The matrix from a (width, height) patch to the slice, for `geometry.resample`.

    The patch is centred on the image point `centre`. However the slice is stored, an axial patch
    has the front at the top, and a sagittal one has the head at the top and the front on the left.
    """
    plane = image.plane
    steps = plane.to_image(plane.origin_mm + _axes(plane) * pixel_mm) - 0.5
    return np.column_stack([steps.T, np.asarray(centre) - np.array(size) / 2 @ steps])


def whole_field(
    image: Slice, pixel_mm: float, multiple: int, most_mm: float = 640
) -> tuple[Floats, tuple[int, int]]:
    """The matrix and the size of an upright patch that holds the slice."""
    rows, columns = image.shape
    corners = image.plane.to_patient([(0, 0), (columns, 0), (0, rows), (columns, rows)])
    extent_mm = np.minimum(np.ptp(corners @ _axes(image.plane).T, axis=0), most_mm)
    width, height = np.ceil(extent_mm / pixel_mm / multiple - 1e-3).clip(1).astype(int) * multiple
    size = (int(width), int(height))
    return upright(image, (columns / 2, rows / 2), size, pixel_mm), size


def _axes(plane: Plane) -> Floats:
    """The directions in the patient of an upright patch's rows and columns."""
    normal = plane.normal
    across, down = (BACK, FEET) if np.abs(normal).argmax() == 0 else (LEFT, BACK)
    across = across - normal * (across @ normal)
    across /= np.linalg.norm(across)
    other = np.cross(normal, across)
    return np.array([across, other if other @ down >= 0 else -other])


def above_black(pixels: NDArray[Any]) -> Pixels:
    """Put air at zero, which is also what a patch shows beyond the image's edge."""
    black = np.percentile(pixels[:: 1 + len(pixels) // 64, ::3], 0.5)
    return np.asarray(np.maximum(pixels.astype(np.float32) - np.float32(black), 0))


def white_of(patch: Pixels) -> float:
    """The grey of the patch's bright tissue, fat or fluid."""
    sample = patch[::2, ::2].ravel()
    rank = int(0.98 * len(sample))
    return float(np.partition(sample, rank)[rank] or patch.max() or 1)


def unit_white(patch: Pixels) -> Pixels:
    return np.asarray(patch / white_of(patch), np.float32)


def standardise(patch: Pixels) -> Pixels:
    """A network's input. The root spreads the dark greys, where disc meets muscle."""
    return np.asarray(3 * np.sqrt(unit_white(patch).clip(0, 2)) - 1.5, np.float32)


def holds(image: Slice, points: ArrayLike) -> bool:
    """Whether the image points are all within the slice's field."""
    places = np.asarray(points)
    return bool(((places >= 0) & (places <= image.shape[::-1])).all())
