"""Random training examples for each network."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from spine_models.cervical.anatomy import (
    DEPTH_MM,
    ENDPLATES,
    PITCH_MM,
)
from spine_models.cervical.data.case import Case, Source
from spine_models.cervical.pose import DISC, NECK, SEARCH, Frame, Window
from spine_models.cervical.training.artefacts import Exposure
from spine_models.cervical.training.warp import Warp, cut, pyramid
from spine_models.inputs import Floats, Pixels
from spine_models.training.jobs import TrainingError

NO_CORNERS = np.full((len(ENDPLATES), 2, 2), np.nan)
DISCS = (0, 0, 1, 2, 3, 4, 4, 5)  # the two that the Cobb angle rests on are drawn twice as often


class Sample(NamedTuple):
    pixels: Pixels
    points: Floats  # (n, 2), NaN where there is none
    visible: Floats  # (n,), NaN where that is not known


class Sampler:
    """Draws cases by the recipe's shares of each source that the data has."""

    def __init__(self, cases: Sequence[Case], shares: Mapping[Source, float]) -> None:
        usable = [case for case in cases if case.corners is not None or _is_other(case)]
        groups = {source: [c for c in usable if c.source == source] for source in shares}
        self.groups = {
            source: group for source, group in groups.items() if group and shares[source]
        }
        if not self.groups.keys() - {"other views"}:
            raise TrainingError("There are no labelled lateral necks to train on.")
        weights = np.array([shares[source] for source in self.groups])
        self.chances = weights / weights.sum()

    def case(self, rng: Generator) -> Case:
        group = list(self.groups.values())[rng.choice(len(self.groups), p=self.chances)]
        return group[rng.integers(len(group))]

    def search(self, rng: Generator) -> list[Sample]:
        """A right-facing neck within about 55° of upright, or anything else."""
        case = self.case(rng)
        if case.corners is None or rng.random() < 0.2:
            return [self._absent(case, SEARCH, 2, rng)]
        x, y = rng.uniform(-45, 45, 2)
        frame = Frame.of_neck(case.corners).moved(
            x, y, np.clip(rng.normal(0, 27), -60, 60), np.exp(rng.uniform(-0.42, 0.42))
        )
        pixels, corners, _ = self._expose(case, frame, SEARCH, _bending(rng), rng, shoulders=0.3)
        whole = Frame.of_neck(corners)
        ends = np.array([whole.moved(y=-40).origin, whole.moved(y=40).origin])
        return [Sample(pixels, ends, np.full(2, np.nan))]

    def neck(self, rng: Generator) -> list[Sample]:
        """A neck placed up to a vertebra too high or too low, or anything else."""
        case = self.case(rng)
        if case.corners is None or rng.random() < 0.07:
            return [self._absent(case, NECK, 2 * len(ENDPLATES), rng)]
        frame = Frame.of_neck(case.corners).moved(
            rng.normal(0, 5),
            rng.uniform(-1.15, 1.15) * PITCH_MM,
            rng.normal(0, 8),
            np.exp(rng.uniform(-0.24, 0.26)),
        )
        pixels, corners, visible = self._expose(
            case, frame, NECK, _bending(rng), rng, shoulders=0.35
        )
        count = len(ENDPLATES)
        return [Sample(pixels, corners[:count].reshape(-1, 2), visible[:count].ravel())]

    def discs(self, rng: Generator) -> list[Sample]:
        """Two views of one disc of any level, roughly upright."""
        while True:
            case = self.case(rng)
            if case.corners is None:
                return [self._absent(case, DISC, 4, rng) for _ in range(2)]
            discs = (len(case.corners) + 1) // 2
            # The upper chest is left out: its corners cannot be seen through the arms.
            lower_spine = discs > 16 and rng.random() < 0.1
            disc = rng.integers(15, discs - 1) if lower_spine else rng.choice(DISCS)
            span = slice(2 * disc, 2 * disc + 2)
            if np.isfinite(case.corners[2 * disc]).all():
                break
        frame = Frame.of_neck(case.corners).of_disc(case.corners[span])
        if lower_spine:
            depth = np.linalg.norm(np.diff(case.corners[2 * disc], axis=0))
            frame = frame.moved(zoom=float(depth) / DEPTH_MM / frame.pixels_per_mm)
        return [self._disc(case, frame, span, rng) for _ in range(2)]

    def _disc(self, case: Case, frame: Frame, span: slice, rng: Generator) -> Sample:
        """Now and then the middle of a vertebra, where there is no disc to see."""
        between = rng.random() < 0.05
        x, y = np.clip(rng.normal(0, 1.6, 2), -4.5, 4.5)
        y = rng.choice([-1, 1]) * rng.uniform(7.5, 9.5) if between else y
        frame = frame.moved(x, y, rng.normal(0, 8), np.exp(rng.normal(0, 0.1)))
        warp = Warp(rng.normal(0, 0.004), rng.normal(0, 0.06), rng.normal(-0.04, 0.09))
        pixels, corners, visible = self._expose(case, frame, DISC, warp, rng, shoulders=0.15)
        points, seen = np.full((4, 2), np.nan), np.full(4, np.nan)
        if between:
            return Sample(pixels, points, np.zeros(4))
        count = visible[span].size
        points[:count], seen[:count] = corners[span].reshape(-1, 2), visible[span].ravel()
        points[seen == 0] = np.nan
        return Sample(pixels, points, seen)

    def _absent(self, case: Case, window: Window, points: int, rng: Generator) -> Sample:
        """Another body part, or a neck that is mirrored, turned over or out of the crop."""
        size = pyramid(case).size
        if case.corners is None:
            down = np.array([0, size.max() / 80 * np.exp(rng.uniform(-1.9, -0.5))])
            origin = size * np.clip(rng.normal(0.5, 0.13, 2), 0.1, 0.9)
            turn = rng.normal(0, 15) + 90 * rng.choice(4, p=[0.7, 0.1, 0.1, 0.1])
            frame = Frame(origin, down[::-1] * rng.choice([-1, 1]), down).moved(degrees=turn)
        else:
            neck = Frame.of_neck(case.corners)
            frame = neck.moved(*rng.normal(0, (8, 8, 15))).moved(zoom=rng.lognormal(0, 0.2))
            if len(case.corners) > 2 * len(ENDPLATES) and rng.random() < 0.5:
                lower = case.corners[rng.integers(18, len(case.corners)), 0]
                origin = lower if np.isfinite(lower).all() else size * (0.5, 0.9)
                frame = Frame(origin, frame.forward, frame.down).moved(zoom=rng.uniform(1, 1.8))
            elif rng.random() < 0.35:
                return self._oblique(case, frame, window, points, rng)
            elif rng.random() < 0.6:
                frame = Frame(frame.origin, -frame.forward, frame.down)
            else:
                frame = Frame(frame.origin, frame.forward * rng.choice([-1, 1]), frame.down)
                frame = frame.moved(degrees=rng.uniform(115, 245))
        pixels, _, _ = self._expose(case, frame, window, Warp(), rng, shoulders=0.15)
        return Sample(pixels, np.full((points, 2), np.nan), np.zeros(points))

    def _oblique(
        self, case: Case, frame: Frame, window: Window, points: int, rng: Generator
    ) -> Sample:
        pixels, corners = cut(case, frame, window, Warp())
        assert corners is not None
        exposure = Exposure(pixels, corners, corners[..., 0], window.mm_per_pixel, rng)
        exposure.turn_oblique()
        pixels = window.normalise(exposure.degrade(pixels[::-1].copy(), shoulders=0.2))
        return Sample(pixels, np.full((points, 2), np.nan), np.zeros(points))

    def _expose(
        self, case: Case, frame: Frame, window: Window, warp: Warp, rng: Generator, shoulders: float
    ) -> tuple[Pixels, Floats, Floats]:
        pixels, corners = cut(case, frame, window, warp)
        corners = NO_CORNERS if corners is None else corners
        visible = NO_CORNERS[..., 0] if case.visible is None else case.visible
        exposure = Exposure(pixels, corners, visible, window.mm_per_pixel, rng)
        clutter, _ = cut(case, frame.moved(-40, 110, rng.uniform(40, 140)), window, Warp())
        pixels = exposure.degrade(clutter, shoulders)
        return window.normalise(pixels), corners, exposure.visible


def _is_other(case: Case) -> bool:
    return case.source == "other views"


def _bending(rng: Generator) -> Warp:
    return Warp(
        bend=np.clip(rng.normal(0, 0.004), -0.008, 0.008),
        shear=rng.normal(0, 0.07),
        widen=rng.normal(-0.02, 0.11),
        ripple_mm=rng.uniform(0, 2),
        wavelength_mm=rng.uniform(70, 160),
        phase=rng.uniform(0, 2 * np.pi),
    )
