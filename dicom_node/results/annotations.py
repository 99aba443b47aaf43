"""One image's marks as a presentation state's graphics, with its text clear of the anatomy."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import highdicom as hd
import numpy as np
from pydicom import Dataset

from dicom_node.results.filing import Filing
from dicom_node.results.marks import Marks, Pen, marks, spread
from dicom_node.results.tables import footing
from spine_models.findings import View
from spine_models.inputs import Floats, Pixels
from spine_models.sections import sections
from spine_models.summary import provenance, with_flags

_COLOURS = {pen.name: pen.colour for pen in Pen} | {"LABELS": (255, 230, 0)}
LAYERS = {
    name: hd.pr.GraphicLayer(name, order, display_color=hd.color.CIELabColor.from_rgb(*colour))
    for order, (name, colour) in enumerate(_COLOURS.items(), start=1)
}
_MOST_LINES, _LONGEST_LINE = 8, 76  # a text object holds 1,024 characters


def annotations(filing: Filing, view: View, image: Dataset) -> Iterator[hd.pr.GraphicAnnotation]:
    drawn = marks(filing.findings, view.key)
    size = np.array([image.Columns, image.Rows], float)
    graphics = defaultdict(list)
    for stroke in drawn.strokes:
        points = _within(stroke.points, size)
        graphics[stroke.pen.name].append(hd.pr.GraphicObject("POLYLINE", points, "PIXEL"))
    radius = max(float(np.ptp(drawn.anatomy, axis=0).max()) / 160, 1.0)
    for dot in drawn.dots:  # viewers draw a POINT as one pixel, which nobody sees
        circle = np.clip([dot, dot + np.array([radius, 0])], 0, size)
        graphics[Pen.CORNER.name].append(hd.pr.GraphicObject("CIRCLE", circle, "PIXEL"))
    for name, objects in graphics.items():
        yield hd.pr.GraphicAnnotation([image], LAYERS[name], view.frame, graphic_objects=objects)
    texts = list(_texts(drawn, _caption(filing, view), filing.sources.pixels(view.key)))
    yield hd.pr.GraphicAnnotation([image], LAYERS["LABELS"], view.frame, text_objects=texts)


def in_ascii(text: str) -> str:
    """A presentation state keeps its source's character set, of which only ASCII is certain."""
    spelt = unicodedata.normalize("NFKD", text.replace("°", " deg").replace("\\", "/"))
    letters = "".join(c for c in spelt if not unicodedata.combining(c))
    return letters.encode("ascii", "replace").decode()


def _caption(filing: Filing, view: View) -> str:
    values = [
        m
        for section in sections(filing.findings)
        for m in section.measurements
        if m.key == view.key and (section.is_cross_section or m.headline or m.flags)
    ]
    values.sort(key=lambda m: (not m.headline, not m.flags))
    lines = [f"{m.title}: {with_flags(m)}" for m in values[:_MOST_LINES]]
    if len(values) > _MOST_LINES:
        lines.append(f"and {len(values) - _MOST_LINES} more in the report")
    lines += [footing(values), *provenance(filing.findings).replace(". ", ".\n").splitlines()]
    return "\r\n".join(in_ascii(line)[:_LONGEST_LINE] for line in lines if line)


def _texts(drawn: Marks, caption: str, pixels: Pixels) -> Iterator[hd.pr.TextObject]:
    """Names in a band along the spine, and the caption in a strip that is left."""
    size, extent = np.array(pixels.shape[::-1], float), np.ptp(drawn.anatomy, axis=0)
    margin = np.full(2, max(0.08 * extent.max(), 0.03 * size.max()))
    if drawn.labels:  # clear of the spinous processes too, which have no landmarks
        margin[extent.argmin()] = max(0.45 * extent.max(), margin[0])
    start = np.maximum(drawn.anatomy.min(axis=0) - margin, 0)
    stop = np.minimum(drawn.anatomy.max(axis=0) + margin, size)
    if drawn.labels:
        across = int(extent.argmin())
        along = 1 - across
        box = np.array([0.07, 0.03]) * size.max()
        box[along] = min(box[along], size[along] / len(drawn.labels))
        before = start[across] >= size[across] - stop[across]
        edge = start[across] - box[across] if before else stop[across]
        edge = np.clip(edge, 0, max(size[across] - box[across], 0))
        wanted = np.array([label.points[:, along].mean() for label in drawn.labels])
        places = spread(wanted - box[along] / 2, box[along], 0, size[along] - box[along])
        for label, place in zip(drawn.labels, places, strict=True):
            corner = np.array((edge, place) if along else (place, edge))
            start, stop = np.minimum(start, corner), np.maximum(stop, corner + box)
            yield _text(label.text, np.array([corner, corner + box]), size, "CENTER")
    strips = np.array(
        [
            [(0, 0), (size[0], start[1])],
            [(0, stop[1]), size],
            [(0, start[1]), (start[0], stop[1])],
            [(stop[0], start[1]), (size[0], stop[1])],
        ]
    )
    needed = np.array([0.36, 0.024 * len(caption.splitlines())]) * size.max()
    yield _text(caption, _darkest(strips, needed, pixels), size, "LEFT")


def _darkest(strips: Floats, needed: Floats, pixels: Pixels) -> Floats:
    """A box in the strips that come nearest to fitting it, where it is most likely over air."""
    rooms = strips[:, 1] - strips[:, 0]
    fits = np.minimum(rooms / needed, 1).min(axis=1)
    boxes = []
    for (start, _), room in zip(strips[fits == fits.max()], rooms[fits == fits.max()], strict=True):
        box = np.minimum(needed, room)
        corners = (start + (room - box) * at for at in product((0.1, 0.5, 0.9), repeat=2))
        boxes += [np.array([corner, corner + box]) for corner in corners]

    def brightness(box: Floats) -> float:
        x, y = np.clip(np.linspace(box[0], box[1], 16), 0, np.array(pixels.shape[::-1]) - 1).T
        return float(pixels[np.ix_(y.astype(int), x.astype(int))].mean())

    return min(boxes, key=brightness)


def _text(text: str, box: Floats, size: Floats, justification: str) -> hd.pr.TextObject:
    left, top = np.clip(box[0], 0, size - 1).tolist()
    right, bottom = np.clip(box[1], (left + 1, top + 1), size).tolist()
    return hd.pr.TextObject(text, "PIXEL", (left, top, right, bottom), None, justification)


def _within(points: Floats, size: Floats) -> Floats:
    """A line that leaves the image is cut short, keeping its direction."""
    if len(points) == 2:
        middle = points.mean(axis=0)
        reach = points - middle
        room = np.where(reach > 0, size - middle, middle).clip(0)
        points = (
            middle + reach * (room / np.maximum(np.abs(reach), 1e-9)).min(1, initial=1)[:, None]
        )
    return np.clip(points, 0, size)
