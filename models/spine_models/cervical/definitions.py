"""Each measurement on one film: the corners that it needs and its geometry, in millimetres."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spine_models.cervical.anatomy import (
    C2_LOWER,
    C7_LOWER,
    C7_UPPER,
    POSTERIOR,
    SIDES,
    VERTEBRAE,
)
from spine_models.findings import Quantity, Shape, Structure, Unit
from spine_models.geometry import angle_deg
from spine_models.inputs import Floats

WHOLE = "C2-C7"


class Drawn(NamedTuple):
    value: float
    points: Floats


@dataclass(frozen=True)
class Definition:
    name: str
    label: str
    level: str
    corners: tuple[int, ...]  # indices into LANDMARKS
    geometry: Callable[[Floats, int], Drawn]  # from those corners and the facing
    quantity: Quantity
    structure: Structure
    shape: Shape | None
    senses: tuple[str, str] | None = None  # of a positive and of a negative value
    standing: bool = False  # means something only on an upright, neutral film
    note: str | None = None

    @property
    def unit(self) -> Unit:
        return "deg" if self.shape is Shape.ANGLE else "mm"


def _angle(points: Floats, facing: int) -> Drawn:
    return Drawn(facing * angle_deg(points[1] - points[0], points[3] - points[2]), points)


def _slope(points: Floats, facing: int) -> Drawn:
    horizontal = points[0] + (facing * np.linalg.norm(points[1] - points[0]), 0)
    return _angle(np.array([points[0], horizontal, *points]), facing)


def _length(points: Floats, facing: int) -> Drawn:
    """Of one line, or the mean of two."""
    return Drawn(float(np.linalg.norm(points[1::2] - points[::2], axis=1).mean()), points)


def _listhesis(points: Floats, facing: int) -> Drawn:
    above, rear, front = points
    along = (front - rear) / np.linalg.norm(front - rear)
    offset = float((above - rear) @ along)
    return Drawn(offset, np.array([rear, rear + offset * along]))


def _axis(points: Floats, facing: int) -> Drawn:
    plumb, rear = points[:2, 0].mean(), points[2]
    return Drawn(float(facing * (plumb - rear[0])), np.array([rear, (plumb, rear[1])]))


def _ends(*endplates: int) -> tuple[int, ...]:
    return tuple(2 * endplate + side for endplate in endplates for side in (0, 1))


def _whole_neck() -> Iterator[Definition]:
    for name, label, last in (
        ("cobb_angle", "Cobb angle", C7_UPPER),
        ("cobb_angle_lower", "Cobb angle to the lower endplate", C7_LOWER),
    ):
        yield Definition(
            name,
            label,
            WHOLE,
            _ends(C2_LOWER, last),
            _angle,
            Quantity.COBB_ANGLE,
            Structure.SPINE,
            Shape.ANGLE,
            senses=("lordosis", "kyphosis"),
        )
    for level, endplate in (("C2", C2_LOWER), ("C7", C7_UPPER)):
        yield Definition(
            f"{level.lower()}_slope",
            "slope",
            level,
            _ends(endplate),
            _slope,
            Quantity.ANGLE,
            Structure.VERTEBRA,
            Shape.ANGLE,
            standing=True,
        )
    yield Definition(
        "sagittal_vertical_axis",
        "sagittal vertical axis",
        WHOLE,
        (*_ends(C2_LOWER), 2 * C7_UPPER + POSTERIOR),
        _axis,
        Quantity.DISTANCE,
        Structure.SPINE,
        Shape.LINE,
        standing=True,
        note="From the middle of C2's lower endplate, not its centroid.",
    )


def _heights(name: str, level: str, upper: int, structure: Structure) -> Iterator[Definition]:
    for side in SIDES[::-1]:
        corner = 2 * upper + SIDES.index(side)
        yield Definition(
            f"{name}_height_{side}",
            f"{side} {name} height",
            level,
            (corner, corner + 2),
            _length,
            Quantity.HEIGHT,
            structure,
            Shape.LINE,
        )


def _level(disc: int) -> Iterator[Definition]:
    """A disc, the unit round it and the vertebra below it."""
    level, above, below = "-".join(VERTEBRAE[disc : disc + 2]), 2 * disc, 2 * disc + 1
    yield Definition(
        "disc_angle",
        "disc angle",
        level,
        _ends(above, below),
        _angle,
        Quantity.ANGLE,
        Structure.DISC,
        Shape.ANGLE,
        senses=("lordosis", "kyphosis"),
    )
    yield from _heights("disc", level, above, Structure.DISC)
    yield Definition(
        "listhesis",
        "listhesis",
        level,
        (2 * above + POSTERIOR, *_ends(below)),
        _listhesis,
        Quantity.DISTANCE,
        Structure.DISC,
        Shape.LINE,
        senses=("forward", "backward"),
    )
    if disc:
        top, bottom = _ends(above - 1), _ends(below + 1)
        yield Definition(
            "fsu_height",
            "FSU height",
            level,
            (top[0], bottom[0], top[1], bottom[1]),
            _length,
            Quantity.HEIGHT,
            Structure.SPINE,
            None,
        )
    yield from _heights("vertebral", VERTEBRAE[disc + 1], below, Structure.VERTEBRA)


DEFINITIONS = (*_whole_neck(), *(d for disc in range(len(VERTEBRAE) - 1) for d in _level(disc)))
