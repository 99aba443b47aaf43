"""What is drawn on a source image, in its coordinates, by pictures and presentation states."""

from collections import defaultdict
from dataclasses import dataclass
from enum import Enum

import numpy as np

from spine_models.findings import Findings, ImageKey, Measurement, Shape, Structure
from spine_models.inputs import Floats

Colour = tuple[int, int, int]


class Pen(Enum):
    """A colour, and a second signal for grey screens and colour-blind readers."""

    SAC = (64, 208, 255), "solid"
    DISC = (150, 226, 130), "dashed"
    KEY = (255, 128, 210), "solid"  # a headline value on a film
    OTHER_KEY = (190, 170, 255), "dashed"
    FINE = (150, 226, 130), "solid"
    CORNER = (64, 208, 255), "dot"

    def __init__(self, colour: Colour, style: str) -> None:
        self.colour, self.style = colour, style


STRUCTURE_PENS = defaultdict(lambda: Pen.DISC, {Structure.DURAL_SAC: Pen.SAC})


@dataclass(frozen=True)
class Stroke:
    points: Floats  # a closed one repeats its first point
    pen: Pen
    name: str | None = None  # for the legend; strokes without one are drawn thin


@dataclass(frozen=True)
class Label:
    text: str
    points: Floats  # what it names


@dataclass(frozen=True)
class Marks:
    strokes: tuple[Stroke, ...]
    dots: Floats
    flagged: Floats  # where a film has a flagged value
    labels: tuple[Label, ...]
    anatomy: Floats  # every point that was placed on the image
    headline: Floats  # the points of the headline values


def marks(findings: Findings, key: ImageKey, *, every_line: bool = True) -> Marks:
    """Without `every_line`, a film with headline values gets their lines and flagged ones only."""
    outlines = [outline for outline in findings.outlines if outline.key == key]
    landmarks = [landmark for landmark in findings.landmarks if landmark.key == key]
    values = [m for m in findings.measurements if m.key == key]
    strokes = [
        Stroke(
            np.array([*outline.points, outline.points[0]]),
            STRUCTURE_PENS[outline.structure],
            outline.structure.replace("_", " "),
        )
        for outline in outlines
    ]
    keys = [m for m in values if m.shape and m.headline and not outlines]
    every_line = every_line or not keys
    for m in values:
        if m.shape is Shape.LINE and outlines:
            strokes.append(Stroke(np.array(m.points), STRUCTURE_PENS[m.structure]))
        elif m.shape in (Shape.LINE, Shape.ANGLE) and m not in keys and (every_line or m.flags):
            strokes += [Stroke(line, Pen.FINE) for line in _lines(m)]
    for m in reversed(keys):
        pen = Pen.KEY if m is keys[0] else Pen.OTHER_KEY
        strokes += [Stroke(line, pen, m.label) for line in _lines(m, extended=True)]
    named = defaultdict(list)
    for landmark in landmarks:
        named[landmark.name.split()[0]].append(landmark.point)
    dots = [landmark.point for landmark in landmarks]
    flagged = [np.mean(m.points, axis=0) for m in values if m.flags and m.points and not outlines]
    drawn = [p for o in outlines for p in o.points] or [p for m in values for p in m.points]
    return Marks(
        strokes=tuple(strokes),
        dots=np.reshape(dots, (-1, 2)),
        flagged=np.reshape(flagged, (-1, 2)),
        labels=tuple(Label(name, np.array(points)) for name, points in named.items()),
        headline=np.reshape([point for m in values if m.headline for point in m.points], (-1, 2)),
        anatomy=np.reshape(dots or drawn, (-1, 2)),
    )


def spread(wanted: Floats, pitch: float, low: float, high: float) -> Floats:
    """Positions near the wanted ones and in their order, `pitch` apart, from `low` to `high`."""
    order = np.argsort(wanted, kind="stable")
    steps = np.arange(len(wanted)) * pitch
    offsets = wanted[order] - steps
    pushed_down = np.maximum.accumulate(offsets)
    pushed_up = np.minimum.accumulate(offsets[::-1])[::-1]
    placed = np.empty(len(wanted))
    placed[order] = steps + np.clip((pushed_down + pushed_up) / 2, low, high - steps.max(initial=0))
    return placed


def _lines(measurement: Measurement, *, extended: bool = False) -> Floats:
    """An endplate is short, and an angle is easier to judge between longer lines."""
    lines: Floats = np.reshape(measurement.points, (-1, 2, 2))
    if extended and measurement.shape is Shape.ANGLE:
        lines = lines + 1.5 * (lines - lines[:, ::-1])
    return lines
