"""What the networks saw on a film, and the rules that decide how much of it to report."""

from dataclasses import dataclass

import numpy as np

from spine_models.cervical.anatomy import PITCH_MM
from spine_models.cervical.calibration import Calibration
from spine_models.cervical.measure import facing_of
from spine_models.cervical.pose import Frame
from spine_models.findings import Declined
from spine_models.inputs import Floats

FEWEST_ENDPLATES = 4  # down to the top of C4
LEAST_PIXELS_PER_MM = 0.9
UNSURE = "The vertebrae cannot be numbered with confidence; check that C1 and C2 are in view."


@dataclass(frozen=True, kw_only=True, eq=False)
class Evidence:
    """Arrays run over the endplates, and lengths are nominal millimetres."""

    frame: Frame
    film_size: Floats
    presence: float  # the logit that this is a lateral neck, from the more doubtful network
    anchor: float  # the search network's chance that C2 is where the landmark network puts it
    named: Floats  # the heatmaps' mass at the chosen place, over shifted crops
    counted: Floats  # the same, given the discs above
    unobscured: Floats  # the chance that neither shoulder nor collimation hides it
    rough: Floats  # the heatmaps' corners
    regressed: Floats  # the offset branch's corners
    corners: Floats  # the endplate network's, which knows nothing of levels
    readable: Floats  # its chance that there is an endplate to see
    spread_mm: Floats  # the error to expect at each corner

    @property
    def level_confidence(self) -> float:
        """That the top of the neck is numbered rightly, by the more doubtful of two networks."""
        return min(self.anchor, float(self.named[:FEWEST_ENDPLATES].mean()))

    def apart_mm(self, other: Floats) -> Floats:
        """How far each endplate is from another reading of it, along the neck."""
        offsets = (self.corners - other).mean(axis=1)
        return np.asarray(np.abs(offsets @ self.frame.down) / self.frame.pixels_per_mm**2)


def reportable(evidence: Evidence, calibration: Calibration) -> Floats:
    """The corners to report, with NaN for the rest. Raises `Declined` if levels are unsure."""
    e = evidence
    if e.frame.pixels_per_mm < LEAST_PIXELS_PER_MM:
        raise Declined("The neck covers too few pixels to measure.", of_spine=True)
    on_film = ((e.corners > 0) & (e.corners < e.film_size)).all(axis=(1, 2))
    counted = np.logical_and.accumulate(
        on_film
        & (e.counted > 0.5)
        & (e.apart_mm(e.rough) < PITCH_MM / 4)
        & (e.apart_mm(e.regressed) < PITCH_MM / 2)
        & calibration.shapes.plausible(e.corners)
    )
    anchored = e.level_confidence >= calibration.level_confidence and e.unobscured[0] > 0.5
    if not anchored or counted.sum() < FEWEST_ENDPLATES:
        raise Declined(UNSURE, of_spine=True)
    seen = counted & (e.unobscured > 0.5) & (e.readable > 0.5)
    corners = np.where(seen[:, None, None], e.corners, np.nan)
    if seen.sum() < FEWEST_ENDPLATES or facing_of(corners) != e.frame.facing:
        raise Declined("Too few endplates can be seen clearly to measure.", of_spine=True)
    return corners
