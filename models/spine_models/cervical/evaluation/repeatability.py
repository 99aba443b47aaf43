"""How far the Cobb angle moves when only the picture changes. This needs no labels."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np
from scipy import ndimage

from spine_models.cervical.evaluation.outcome import Outcome, as_film
from spine_models.cervical.model import CervicalModel
from spine_models.findings import Declined, Measurement
from spine_models.inputs import Pixels, RadiographStudy
from spine_models.training.jobs import Figure
from spine_models.training.statistics import mean_figure, share_figure

CHANGES: dict[str, Callable[[Pixels], Pixels]] = {
    "mirrored": lambda pixels: pixels[:, ::-1].copy(),
    "turned 10°": lambda pixels: ndimage.rotate(pixels, 10, order=1),
    "turned −10°": lambda pixels: ndimage.rotate(pixels, -10, order=1),
    "rescaled": lambda pixels: np.asarray(
        cv2.resize(pixels, None, fx=1.7, fy=1.7, interpolation=cv2.INTER_CUBIC)
    ),
    "windowed": lambda pixels: np.clip(pixels * 1.1 - 0.1, 0, 1) ** 1.5,
}


def repeatability(
    group: str, model: CervicalModel, outcomes: Sequence[Outcome]
) -> Iterator[Figure]:
    moves: dict[str, list[tuple[float, str]]] = defaultdict(list)
    again = []
    for outcome in outcomes:
        if not outcome.neck or (first := _cobb(model.report([outcome.neck]).measurements)) is None:
            continue
        for name, change in CHANGES.items():
            study = RadiographStudy(films=(as_film(outcome.case, change(outcome.case.pixels())),))
            try:
                second = _cobb(model.assess(study).measurements)
            except Declined:
                second = None
            again.append(second is not None)
            if second is not None:
                for key in ("any change", name):
                    moves[key].append((abs(second - first), outcome.case.patient))
    for name, found in moves.items():
        sizes, patients = zip(*found, strict=True)
        yield mean_figure(group, f"Cobb angle moves, {name}", "deg", sizes, patients)
    if moves:
        within = [size <= 1.5 for size, _ in moves["any change"]]
        yield share_figure(group, "Cobb angle repeats within 1.5°", within)
        yield share_figure(group, "Cobb angle given again", again)


def _cobb(measurements: Sequence[Measurement]) -> float | None:
    return next((m.value for m in measurements if m.name == "cobb_angle"), None)
