"""Which part of a source image a figure shows: upright, with square pixels, around the anatomy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dicom_node.results.marks import Marks
from spine_models.findings import View
from spine_models.geometry import resample, transform
from spine_models.inputs import Floats, Pixels, Plane

# The view's size over the anatomy's. A film shows more, for the bones that the count starts from.
_SLICE_MARGIN, _FILM_MARGIN = 1.36, 1.6
_LEAST_FILM_MM = 90
# An overview's landmarks are the discs' centres. It has to show the canal and the sacrum too.
_AROUND_DISCS_MM = np.array([(-22, -10), (45, 35)])
# The patient's axes that point right and down on screen, and the sides at its left and right.
_CONVENTIONS = {
    "sagittal": (((0, 1, 0), (0, 0, -1)), "AP"),
    "coronal": (((1, 0, 0), (0, 0, -1)), "RL"),
    "axial": (((1, 0, 0), (0, 1, 0)), "RL"),
}


@dataclass(frozen=True)
class Viewport:
    to_screen: Floats  # 2×3, from the source's points
    size: tuple[int, int]
    zoom: float  # screen pixels to a millimetre, where the view has a spacing
    focus: Floats  # two opposite corners of the part that sets the window
    sides: str | None  # the patient's directions at the left and right edges

    def place(self, points: ArrayLike) -> Floats:
        return transform(self.to_screen, points)

    def show(self, pixels: Pixels) -> NDArray[np.uint8]:
        """The grey picture, windowed on the anatomy."""
        to_source = np.linalg.inv(np.vstack([self.to_screen, (0, 0, 1)]))[:2]
        shown = resample(pixels, to_source, self.size)
        # Sampled from the source, so that the black around it sets no window.
        (left, top), (right, bottom) = self.focus
        grid = np.mgrid[left:right:64j, top:bottom:64j].reshape(2, -1).T
        x, y = np.clip(transform(to_source, grid), 0, np.array(pixels.shape[::-1]) - 1).T
        low, high = np.percentile(pixels[y.astype(int), x.astype(int)], (0.5, 99.7))
        low -= 0.04 * (high - low)
        shown -= low
        shown *= 240 / max(high - low, 1e-6)
        grey: NDArray[np.uint8] = shown.clip(0, 255, out=shown).astype(np.uint8)
        return grey


def fit(
    view: View,
    plane: Plane | None,
    marks: Marks,
    shape: tuple[int, ...],
    size: tuple[int, int],
    zoom: float | None = None,
    subject: Floats | None = None,
) -> Viewport:
    """Fit the anatomy, or `subject`, into `size`; or centre it at a `zoom` that figures share."""
    turn, sides = _upright(plane, marks)
    axes = turn * (view.spacing_mm or (1, view.pixel_aspect))
    corners = np.array([(0, 0), shape[::-1]]) @ axes.T
    start, stop = corners.min(axis=0), corners.max(axis=0)
    anatomy = marks.anatomy @ axes.T if len(marks.anatomy) > 1 else corners
    shown = anatomy if subject is None else subject @ axes.T
    if view.role == "overview":
        shown = np.array([shown.min(axis=0), shown.max(axis=0)]) + _AROUND_DISCS_MM
    room = 1.05 if view.role == "overview" else _SLICE_MARGIN if plane else _FILM_MARGIN
    extent = np.maximum(np.ptp(shown, axis=0), 1e-6) * room
    if view.spacing_mm and not plane:
        extent = np.maximum(extent, (0, _LEAST_FILM_MM))
    zoom = zoom or float((size / np.minimum(extent, stop - start)).min())
    half = np.minimum(np.array(size) / zoom, stop - start) / 2
    centre = np.clip((shown.min(axis=0) + shown.max(axis=0)) / 2, start + half, stop - half)
    offset = np.array(size) / 2 - centre * zoom
    margin = (0.2 if plane else 0.1) * np.ptp(anatomy, axis=0).max()
    focus = np.array([anatomy.min(axis=0) - margin, anatomy.max(axis=0) + margin]) * zoom + offset
    return Viewport(np.column_stack([axes * zoom, offset]), size, zoom, focus, sides)


def _upright(plane: Plane | None, marks: Marks) -> tuple[Floats, str | None]:
    """The quarter turns and flips that show a slice as usual, or a film with the head on top."""
    if plane:
        axes, sides = _CONVENTIONS[plane.orientation]
        cosines = np.array(axes) @ np.array([plane.right, plane.down]).T
        straight = np.abs(np.diag(cosines)).sum() >= np.abs(cosines).sum() / 2
        return np.sign(cosines) * (np.eye(2) if straight else 1 - np.eye(2)), sides
    if len(marks.labels) < 2:
        return np.eye(2), None
    labels = sorted(marks.labels, key=lambda label: label.text)
    down = labels[-1].points.mean(axis=0) - labels[0].points.mean(axis=0)
    if down[1] > 0.5 * abs(down[0]):  # a neck in flexion leans far
        return np.eye(2), None
    x, y = np.sign(down) * (np.arange(2) == np.abs(down).argmax())
    return np.array([(y, -x), (x, y)]), None
