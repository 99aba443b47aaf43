"""A model's thresholds for declining, and the widths of its intervals."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from spine_models.cervical.definitions import DEFINITIONS
from spine_models.cervical.motion import MOTIONS, pairs
from spine_models.cervical.shapes import ShapePrior
from spine_models.findings import ImageKey, Measurement, Quantity, Value
from spine_models.inputs import Floats

_CORNERS = {(d.name, d.level): list(d.corners) for d in DEFINITIONS}


class Calibration(Value):
    presence: float = 0.0  # the least logit of a lateral neck
    level_confidence: float = 0.55
    shapes: ShapePrior = ShapePrior()
    half_widths: dict[str, float] = {}  # of each name's 90% interval, for each unit of `doubt`

    def with_intervals(
        self, measurements: Sequence[Measurement], doubts: Mapping[ImageKey, "Doubt"]
    ) -> tuple[Measurement, ...]:
        def half_width(m: Measurement) -> float:
            return self.half_widths.get(m.name, math.nan) * doubts[m.key].of(m)

        moving = {
            (MOTIONS[extension.name], extension.level): math.hypot(
                half_width(extension), half_width(flexion)
            )
            for extension, flexion in pairs(measurements)
        }
        return tuple(
            _within(m, half_width(m) if m.position else moving[m.name, m.level])
            for m in measurements
        )


class Doubt:
    """The endplate network's expected error at each corner of one film."""

    def __init__(self, spread_mm: Floats, mm_per_nominal_mm: float) -> None:
        self.spread_mm = spread_mm.ravel()
        self.scale = mm_per_nominal_mm

    def of(self, measurement: Measurement) -> float:
        """The root mean square over a measurement's corners: in the film's mm for a length."""
        spread = self.spread_mm[_CORNERS[measurement.name, measurement.level or ""]]
        return float(np.sqrt(np.mean(spread**2))) * (self.scale if measurement.unit == "mm" else 1)


def _within(measurement: Measurement, half_width: float) -> Measurement:
    if math.isnan(half_width):
        return measurement
    low, high = measurement.value - half_width, measurement.value + half_width
    if measurement.quantity is Quantity.HEIGHT:
        low = max(low, 0.0)
    return measurement.model_copy(update={"interval": (low, high)})
