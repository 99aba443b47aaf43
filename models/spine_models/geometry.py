"""Plane geometry on (n, 2) points in millimetres, and resampling in the points' convention."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from spine_models.findings import Point
from spine_models.inputs import Floats, Pixels


def as_points(points: ArrayLike) -> tuple[Point, ...]:
    """An (n, 2) array as `Findings` holds it, to a thousandth of a pixel."""
    return tuple((x, y) for x, y in np.round(np.asarray(points, np.float64), 3).tolist())


def cross(a: Floats, b: Floats) -> Floats:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def area(polygon: Floats) -> float:
    return abs(float(cross(polygon, np.roll(polygon, -1, axis=0)).sum())) / 2


def centroid(polygon: Floats) -> Floats:
    following = np.roll(polygon, -1, axis=0)
    weights = cross(polygon, following)
    centre: Floats = weights @ (polygon + following) / (3 * weights.sum())
    return centre


def angle_deg(a: Floats, b: Floats) -> float:
    """The signed angle that turns direction `a` into `b`: clockwise on screen is positive."""
    return float(np.degrees(np.arctan2(cross(a, b), a @ b)))


def transform(matrix: Floats, points: ArrayLike) -> Floats:
    """Apply a 2×3 affine matrix to (..., 2) points."""
    return np.asarray(points, np.float64) @ matrix[:, :2].T + matrix[:, 2]


def resample(pixels: Pixels, to_source: Floats, size: tuple[int, int]) -> Pixels:
    """Cut a (width, height) patch whose point p shows the source at `transform(to_source, p)`.

    Outside the source it is zero. Shrinking averages first, so that it does not alias.
    """
    steps = np.linalg.norm(to_source[:, :2], axis=1)
    if steps.max() > 1.25:
        width, height = size
        corners = transform(to_source, [(0, 0), (width, 0), (0, height), (width, height)])
        limit = np.array(pixels.shape[::-1])
        start = np.clip(corners.min(axis=0) - 2 * steps, 0, limit - 1).astype(int)
        stop = np.clip(corners.max(axis=0) + 2 * steps, start + 1, limit).astype(int)
        shrunk = np.ceil((stop - start) / np.maximum(steps, 1)).astype(int)
        region = pixels[start[1] : stop[1], start[0] : stop[0]]
        pixels = np.asarray(cv2.resize(region, shrunk.tolist(), interpolation=cv2.INTER_AREA))
        moved = np.column_stack([to_source[:, :2], to_source[:, 2] - start])
        to_source = moved * (shrunk / (stop - start))[:, None]
    # OpenCV puts whole coordinates at pixel centres; ours are at pixel corners.
    matrix = np.column_stack([to_source[:, :2], transform(to_source, (0.5, 0.5)) - 0.5])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(pixels, matrix, size, flags=flags), np.float32)
