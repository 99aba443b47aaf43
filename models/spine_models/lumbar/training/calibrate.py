"""Setting the intervals and the readers' tolerance from validation patients."""

from collections.abc import Sequence

import numpy as np

from spine_models.findings import Contrast
from spine_models.lumbar.assessment import Measured
from spine_models.lumbar.calibration import Calibration, Limits, doubt
from spine_models.lumbar.data.cases import AxialCase
from spine_models.lumbar.data.dataset import Dataset
from spine_models.lumbar.evaluation.numbering import check_numbering
from spine_models.lumbar.indices import Indices
from spine_models.lumbar.levels import middle_of
from spine_models.lumbar.model import Networks
from spine_models.lumbar.training.axial_samples import painted_case
from spine_models.training.jobs import TrainingError
from spine_models.training.statistics import conformal_half_width

FEWEST_CASES = 19  # with fewer, a 90% interval would rest on the single worst one
FEWEST_DISCS = 9
AGREEMENT = 0.98
UNSEEN_T2 = 2.0  # painted slices flatter the model, so without real ones the limits are widened


def calibrate(networks: Networks, data: Dataset, base: Calibration | None) -> Calibration:
    """Whatever has too few validation cases keeps the base model's calibration."""
    cases = data.axial("validation")
    t1_cases = [case for case in cases if case.contrast is Contrast.T1]
    t1 = _limits(networks, t1_cases)
    t2 = _limits(networks, [case for case in cases if case.contrast is not Contrast.T1])
    if t1 and not t2:
        painted = _limits(networks, [painted_case(case) for case in t1_cases]) or t1
        t2 = Limits(
            interval=Indices(*UNSEEN_T2 * np.maximum(t1.interval, painted.interval)),
            agreement=Indices(*np.maximum(t1.agreement, painted.agreement) * UNSEEN_T2**0.5),
            slices=0,
        )
    checked = [check_numbering(networks.discs, case) for case in data.sagittal("validation")]
    turns = [disc.turn_deg for discs in checked for disc in discs if disc.turn_deg is not None]
    tilt_deg = conformal_half_width(turns) if len(turns) >= FEWEST_DISCS else None
    if base:
        return Calibration(t1=t1 or base.t1, t2=t2 or base.t2, tilt_deg=tilt_deg or base.tilt_deg)
    if not (t1 and t2 and tilt_deg):
        raise TrainingError(
            f"Calibrating needs {FEWEST_CASES} axial slices and {FEWEST_DISCS} numbered discs."
        )
    return Calibration(t1=t1, t2=t2, tilt_deg=tilt_deg)


def _limits(networks: Networks, cases: Sequence[AxialCase]) -> Limits | None:
    errors, differences = [], []
    for case in cases:
        (answer,) = networks.read([middle_of(case.as_slab())])
        if isinstance(answer, Measured):
            drawn = np.array(answer.middle.indices)
            errors.append((drawn - case.indices) / doubt(answer.middle))
            differences.append(drawn - answer.second)
    if len(errors) < FEWEST_CASES:
        return None
    return Limits(
        interval=Indices(*map(conformal_half_width, np.transpose(errors))),
        agreement=Indices(*(conformal_half_width(d, AGREEMENT) for d in np.transpose(differences))),
        slices=len(errors),
    )
