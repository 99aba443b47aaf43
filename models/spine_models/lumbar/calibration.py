"""How far each value can be trusted, as measured on patients that the networks did not learn."""

import numpy as np

from spine_models.findings import Contrast, Value
from spine_models.lumbar.axial import Drawing
from spine_models.lumbar.indices import Indices


class Limits(Value):
    interval: Indices  # the half-width of the 90% interval, in units of `doubt`
    agreement: Indices  # the largest difference between the two readers that counts as agreeing
    slices: int  # real slices of this contrast that it rests on


class Calibration(Value):
    t1: Limits
    t2: Limits
    tilt_deg: float  # the half-width of the tilt's 90% interval

    def of(self, contrast: Contrast | None) -> Limits:
        """An unknown contrast gets the wider limits, T2's."""
        return self.t1 if contrast is Contrast.T1 else self.t2


def doubt(drawing: Drawing) -> Indices:
    """What each error grows with: the undecided band, and for an area the outline's size too."""
    sac, disc, indices = drawing.sac_doubt_mm, drawing.disc_doubt_mm, drawing.indices
    return Indices(
        dural_sac_diameter=sac,
        dural_sac_area=sac * float(np.sqrt(indices.dural_sac_area)),
        disc_diameter=disc,
        disc_area=disc * float(np.sqrt(indices.disc_area)),
    )
