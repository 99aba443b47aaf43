"""A source image with its marks. Text stands in margins beside the image, never on it."""

from collections.abc import Iterable
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from dicom_node.images.sources import Sources
from dicom_node.results.marks import Colour, Marks, Pen, marks, spread
from dicom_node.results.pictures.blocks import AMBER, BLACK, GREY, WHITE, Block, column, line, row
from dicom_node.results.pictures.viewport import Viewport, fit
from spine_models.findings import Findings, View
from spine_models.inputs import Floats

_SHIFT = 4  # OpenCV draws at sixteenths of a pixel
_LABEL_SIZE = 24
_Canvas = NDArray[np.uint8]


class Figure:
    def __init__(
        self, findings: Findings, sources: Sources, view: View, *, every_line: bool = True
    ) -> None:
        self.view = view
        self.marks: Marks = marks(findings, view.key, every_line=every_line)
        self._pixels = partial(sources.pixels, view.key)  # a sheet of films must not hold them all
        self._plane = sources.plane(view.key)

    def viewport(
        self, size: tuple[int, int], zoom: float | None = None, *, close_up: bool = False
    ) -> Viewport:
        """A `close_up` is of what the headline values were measured on."""
        subject = self.marks.headline if close_up and len(self.marks.headline) else None
        return fit(self.view, self._plane, self.marks, self._pixels().shape, size, zoom, subject)

    def image(self, viewport: Viewport) -> Image.Image:
        """The image and its lines, with no text."""
        greys = viewport.show(self._pixels())
        canvas = np.asarray(cv2.cvtColor(greys, cv2.COLOR_GRAY2RGB), np.uint8)
        large = min(viewport.size) > 300
        for stroke in self.marks.strokes:
            _stroke(
                canvas, viewport.place(stroke.points), stroke.pen, large=large and bool(stroke.name)
            )
        for point in viewport.place(self.marks.flagged):
            _circle(canvas, point, 20, AMBER, 2)
        for point in viewport.place(self.marks.dots):
            _circle(canvas, point, 4.2, BLACK, -1)
            _circle(canvas, point, 2.8, Pen.CORNER.colour, -1)
        return Image.fromarray(canvas)

    def labelled(self, size: tuple[int, int]) -> Block:
        """The figure in `size`, with level names in a gutter; below it, sides and a scale bar."""
        names = [line(label.text, _LABEL_SIZE, bold=True) for label in self.marks.labels]
        gutter = max((name.width + 22 for name in names), default=0)
        viewport = self.viewport((size[0] - gutter, size[1]))
        paints = Block.of(self.image(viewport)).at(gutter, 0)
        wanted = np.array([viewport.place(tag.points)[:, 1].mean() for tag in self.marks.labels])
        pitch = 1.25 * _LABEL_SIZE
        heights = spread(wanted, pitch, pitch / 2, size[1] - pitch / 2)
        for name, y in zip(names, heights, strict=True):
            pointer = row([name, Block(12, 2).on(GREY)], gap=6, align=0.5)
            paints += pointer.at(gutter - 4 - pointer.width, round(y - pointer.height / 2))
        below = row([Block(gutter, 1), self._ruler(viewport)])
        return column([Block(*size, tuple(paints)), below], gap=4)

    def _ruler(self, viewport: Viewport) -> Block:
        width, scale = viewport.size[0], Block(0, 0)
        if self.view.spacing_mm:
            length_mm = 10 if viewport.zoom > 4 else 20
            bar = Block(round(length_mm * viewport.zoom), 3).on(GREY)
            scale = row([bar, line(f"{length_mm} mm", 18, GREY)], gap=8, align=0.5)
        left, right = (line(side, 18, GREY, bold=True) for side in viewport.sides or ("", ""))
        return row([left, scale.boxed(width - left.width - right.width, 0), right])


def legend(figures: Iterable[Figure]) -> list[Block]:
    pens = {s.name: s.pen for figure in figures for s in figure.marks.strokes if s.name}
    entries = []
    for name, pen in sorted(pens.items(), key=lambda entry: entry[1].style != "solid"):
        sample = np.zeros((10, 40, 3), np.uint8)
        _stroke(sample, np.array([(1.0, 5.5), (39.0, 5.5)]), pen, large=True)
        block = Block.of(Image.fromarray(sample))
        entries.append(row([block, line(name, 18, WHITE)], gap=8, align=0.5))
    return entries


def _stroke(canvas: _Canvas, points: Floats, pen: Pen, *, large: bool) -> None:
    pieces = _dashes(points, 7 if large else 4) if pen.style == "dashed" else [points]
    width = 2 if large else 1
    lines = [_fixed(piece) for piece in pieces]
    if pen is Pen.KEY:  # a dark edge keeps it visible on bright bone
        cv2.polylines(canvas, lines, False, BLACK, width + 2, cv2.LINE_AA, _SHIFT)
    cv2.polylines(canvas, lines, False, pen.colour, width, cv2.LINE_AA, _SHIFT)


def _dashes(points: Floats, length: float) -> list[Floats]:
    along = np.concatenate([[0], np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()])
    starts = np.arange(0, along[-1], 2 * length)
    stops = starts[:, None] + np.linspace(0, length, 3)
    return list(np.stack([np.interp(stops, along, axis) for axis in points.T], axis=-1))


def _circle(canvas: _Canvas, centre: Floats, radius: float, colour: Colour, width: int) -> None:
    x, y = _fixed(centre).tolist()
    cv2.circle(canvas, (x, y), round(radius * 2**_SHIFT), colour, width, cv2.LINE_AA, _SHIFT)


def _fixed(points: Floats) -> NDArray[np.int32]:
    """OpenCV puts whole coordinates at pixel centres; ours are at pixel corners."""
    fixed: NDArray[np.int32] = np.round((points - 0.5) * 2**_SHIFT).astype(np.int32)
    return fixed
