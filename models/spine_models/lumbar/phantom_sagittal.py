"""A drawn sagittal T2 slice of a lumbar spine. x runs to the back and y to the feet, in mm."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from spine_models.inputs import Floats, Pixels
from spine_models.lumbar.canvas import Canvas, Oval, rotation


@dataclass(frozen=True)
class SagittalPhantom:
    discs: tuple[Oval, ...]  # from L5-S1 upwards
    residual: Oval  # the small S1-S2 disc, which is not a level

    @classmethod
    def random(cls, rng: np.random.Generator) -> "SagittalPhantom":
        """Seven discs on a lordotic curve."""
        angles = np.array([-27, -14, -4, 4, 9, 11, 11]) * rng.uniform(0.7, 1.2) + rng.normal(0, 2)
        size = rng.uniform(0.94, 1.06)
        centre, discs = np.array([2.0, 72.0]), []
        for n, angle in enumerate(angles):
            radii = (size * (19.5 - 0.5 * n), rng.uniform(4, 5.5))
            discs.append(Oval(centre, radii, angle, 3))
            centre = centre + rotation(angle + 4) @ (0, -size * (35 - 0.5 * n))
        below = discs[0].centre + rotation(angles[0] - 10) @ (3, 32)
        return cls(tuple(discs), Oval(below, (rng.uniform(7, 12), 1.8), angles[0] - 18))

    @property
    def vertebrae(self) -> list[Oval]:
        return [_between(*pair) for pair in pairwise(self.discs)]

    @property
    def canal(self) -> list[Oval]:
        return [
            Oval(_behind(oval, 8.5), (6.5, 19), oval.angle_deg, 4)
            for oval in (*self.discs, *self.vertebrae)
        ]

    def draw(self, canvas: Canvas, rng: np.random.Generator, aside_mm: float = 0) -> Pixels:
        """The slice `aside_mm` from the midline, where the canal narrows and then ends."""
        fat, muscle, bone = rng.uniform((0.45, 0.14, 0.3), (0.7, 0.24, 0.42))
        canvas.fill(Oval((0, 0), (98, 400), power=6), fat)
        canvas.fill(Oval((-12, 0), (90, 400), power=6), muscle)
        first = _between(self.residual, self.discs[0])
        below = self.residual.centre + rotation(self.residual.angle_deg - 5) @ (1, 24)
        sacrum = [first, Oval(below, (11, 25), self.residual.angle_deg - 5, 3)]
        for body in (*sacrum, *self.vertebrae):
            canvas.fill(body, bone)
        for body in self.vertebrae:
            canvas.fill(Oval(_behind(body, 36), (15, 7), body.angle_deg + 20), bone)
        share = np.sqrt(max(0, 1 - (aside_mm / 9) ** 2))
        end = Oval(_behind(first, 8), (5, 18), first.angle_deg)
        for part in (*self.canal, end) if share else ():
            canvas.fill(Oval(part.centre, (part.radii[0] * share, 19), part.angle_deg, 4), 1)
        for disc in self.discs:
            canvas.fill(disc, 0.08)
            nucleus = (0.62 * disc.radii[0], 0.55 * disc.radii[1])
            canvas.fill(Oval(disc.centre, nucleus, disc.angle_deg), rng.uniform(0.2, 0.6))
        canvas.fill(self.residual, 0.08)
        noise = rng.standard_normal(canvas.pixels.shape, np.float32)
        return np.abs(canvas.pixels + 0.012 * noise)


def _between(lower: Oval, upper: Oval) -> Oval:
    ends = np.array([lower.centre, upper.centre], np.float64)
    radii = (
        (lower.radii[0] + upper.radii[0]) / 2 - 1,
        float(np.linalg.norm(ends[1] - ends[0])) / 2 - 2,
    )
    return Oval(ends.mean(axis=0), radii, (lower.angle_deg + upper.angle_deg) / 2, 6)


def _behind(oval: Oval, gap_mm: float) -> Floats:
    point: Floats = rotation(oval.angle_deg) @ (oval.radii[0] + gap_mm, 0) + oval.centre
    return point
