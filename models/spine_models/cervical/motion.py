"""Flexion and extension: which film is which, and what moved between them."""

from collections.abc import Iterator, Sequence

import numpy as np

from spine_models.cervical.anatomy import ANTERIOR, C7_UPPER, POSTERIOR, whole
from spine_models.findings import Measurement, Position, Quantity, round_value
from spine_models.geometry import angle_deg
from spine_models.inputs import Floats

DISTINCT_DEG = 10
LEAST_MOTION_DEG = 5
MOTIONS = {
    "cobb_angle": "range_of_motion",
    "disc_angle": "range_of_motion",
    "listhesis": "translation",
}


def positions(
    coded: Sequence[Position], corners: Sequence[Floats], facings: Sequence[int]
) -> list[Position]:
    """Name the films that no header names, by their lordosis over the span that all show."""
    named = list(coded)
    shared = np.flatnonzero(whole(np.sum(corners, axis=0))[: C7_UPPER + 1])
    if len(shared) < 2:
        return named
    forward = [film[shared, ANTERIOR] - film[shared, POSTERIOR] for film in corners]
    lordosis = np.array([angle_deg(lines[0], lines[-1]) for lines in forward]) * facings
    above_least = lordosis - lordosis.min() > DISTINCT_DEG
    below_most = lordosis.max() - lordosis > DISTINCT_DEG
    for position, films in (
        (Position.FLEXION, np.flatnonzero(below_most & (lordosis == lordosis.min()))),
        (Position.EXTENSION, np.flatnonzero(above_least & (lordosis == lordosis.max()))),
        (Position.NEUTRAL, np.flatnonzero(above_least & below_most)),
    ):
        if position not in named and len(films) and named[films[0]] is Position.UNKNOWN:
            named[films[0]] = position
    return named


def pairs(measurements: Sequence[Measurement]) -> Iterator[tuple[Measurement, Measurement]]:
    """What the first extension film and the first flexion film both give, on the same scale."""
    extended, flexed = (_on_first(measurements, p) for p in (Position.EXTENSION, Position.FLEXION))
    for key, extension in extended.items():
        if key[0] in MOTIONS and key in flexed and flexed[key].scale == extension.scale:
            yield extension, flexed[key]


def motion(measurements: Sequence[Measurement]) -> Iterator[Measurement]:
    """Extension minus flexion, placed on the extension film."""
    both = list(pairs(measurements))
    turned = {a.level: a.value - b.value for a, b in both if a.unit == "deg"}
    for extension, flexion in both:
        name, turn = MOTIONS[extension.name], turned.get(extension.level)
        still = turn is not None and abs(round_value(turn, "deg")) < LEAST_MOTION_DEG
        yield extension.model_copy(
            update={
                "name": name,
                "label": name.replace("_", " "),
                "value": extension.value - flexion.value,
                "quantity": Quantity.ANGLE if extension.unit == "deg" else Quantity.DISTANCE,
                "shape": None,
                "sense": None,
                "position": None,
                "notes": (f"Under {LEAST_MOTION_DEG}° is too little motion to judge.",) * still,
            }
        )


def _on_first(
    measurements: Sequence[Measurement], position: Position
) -> dict[tuple[str, str | None], Measurement]:
    found = [m for m in measurements if m.position is position]
    return {(m.name, m.level): m for m in found if m.key == found[0].key}
