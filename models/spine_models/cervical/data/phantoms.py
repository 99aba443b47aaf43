"""Drawn necks as cases."""

from collections.abc import Iterable

import numpy as np

from spine_models.cervical.data.case import Case
from spine_models.cervical.drawing import draw_neck

FIRST_TRAINING_SEED = 1_000_000  # smaller seeds are never trained on
SPACING_MM = 0.4


def phantom_cases(seeds: Iterable[int]) -> list[Case]:
    """From healthy necks to worn ones."""
    return [_case(seed) for seed in seeds]


def _case(seed: int) -> Case:
    drawing = draw_neck(seed, SPACING_MM, wear=seed % 4 / 3)
    return Case(
        name=f"phantom {seed}",
        patient=f"phantom {seed}",
        source="phantoms",
        image=drawing.pixels,
        spacing_mm=(SPACING_MM, SPACING_MM),
        corners=drawing.corners,
        visible=np.ones(drawing.corners.shape[:2]),
    )
