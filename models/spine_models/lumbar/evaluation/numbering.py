"""Checking the discs that are found on a sagittal series against its labels."""

from dataclasses import dataclass

import numpy as np

from spine_models.lumbar.data.cases import SagittalCase
from spine_models.lumbar.measurements import LEVELS
from spine_models.lumbar.sagittal import find_column
from spine_models.networks.unet import UNet

SAME_DISC_MM = 8  # along the spine; the next disc is 25 mm or more away


@dataclass(frozen=True)
class CheckedDisc:
    level: str
    offset_mm: float | None  # along the spine; none where this disc did not get this number
    turn_deg: float | None


def check_numbering(network: UNet, case: SagittalCase) -> list[CheckedDisc]:
    stack = case.as_stack()
    column = find_column(network, stack)
    found = {disc.level: disc for disc in column.discs} if column else {}
    plane = stack.slices[0].plane
    checked = []
    for level, label in zip(LEVELS[::-1], case.discs, strict=False):
        centre, above = plane.to_patient(
            np.array([label.centre, label.centre + label.up]) / case.pixel_mm
        )
        up, disc = above - centre, found.get(level)
        offset_mm = abs(float((disc.centre_mm - centre) @ up)) if disc else np.inf
        if disc and offset_mm < SAME_DISC_MM:
            turn_deg = float(np.degrees(np.arccos(min(1, disc.up @ up))))
            checked.append(CheckedDisc(level, offset_mm, turn_deg))
        else:
            checked.append(CheckedDisc(level, None, None))
    return checked
