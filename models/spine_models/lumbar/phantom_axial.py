"""A drawn axial T2 slice through a lumbar disc."""

from dataclasses import dataclass

import numpy as np

from spine_models.inputs import Pixels
from spine_models.lumbar.canvas import Canvas, Oval


@dataclass(frozen=True)
class AxialPhantom:
    """The disc's centre is the origin; x runs to the left and y to the back."""

    disc_mm: tuple[float, float]  # across, and front to back
    sac_mm: tuple[float, float]
    gap_mm: float = 1.0  # between the disc and the sac
    squareness: float = 2.3
    roots: bool = True

    @property
    def disc(self) -> Oval:
        return Oval((0, 0), (self.disc_mm[0] / 2, self.disc_mm[1] / 2), power=self.squareness)

    @property
    def sac(self) -> Oval:
        behind = (self.disc_mm[1] + self.sac_mm[1]) / 2 + self.gap_mm
        return Oval((0, behind), (self.sac_mm[0] / 2, self.sac_mm[1] / 2))

    def draw(self, canvas: Canvas, rng: np.random.Generator, detail: float = 1) -> Pixels:
        """Each structure but the disc and the sac is drawn with the probability `detail`."""
        fat, muscle, bone = rng.uniform((0.45, 0.14, 0.3), (0.7, 0.26, 0.42))
        (a, b), (c, d) = self.disc.radii, self.sac.radii
        canal = b + self.gap_mm + d
        arch = canal + d
        canvas.fill(Oval((0, 8), (104, 84), power=2.6), fat if detail > 0.3 else muscle + 0.15)
        around = [(Oval((0, -62), (70, 16)), muscle)]
        for side in (-1, 1):
            around += [
                (Oval((side * (a + 19), 2), (16, 20), side * -15), muscle),  # psoas
                (Oval((side * 30, arch + 24), (28, 22), side * 10, 2.5), muscle),
                (Oval((side * 11, -b - 9), (6.5, 6)), 0.06),  # vessels
                (Oval((side * (c + 11), arch), (8, 7), side * 40), 0.05),  # facet joint
                (Oval((side * (c + 11), arch), (6.5, 5.5), side * 40), bone),
                (Oval((side * (c / 2 + 4), arch + 4), (c / 2 + 5, 3), side * -40), muscle),
            ]
        around += [
            (Oval((0, arch + 22), (3.5, 15)), bone),  # spinous process
            (Oval((0, canal), (c + 0.7, d + 0.7)), 0.1),  # dura
        ]
        for oval, grey in around:
            if rng.random() < detail:
                canvas.fill(oval, grey)
        canvas.fill(self.disc, rng.uniform(0.06, 0.12))
        if rng.random() < detail:
            canvas.fill(Oval((0, 1), (0.66 * a, 0.58 * b)), rng.uniform(0.2, 0.55))  # nucleus
        canvas.fill(self.sac, 1)
        if rng.random() < detail and self.roots:
            for turn in np.linspace(0.15, np.pi - 0.15, 7):  # nerve roots
                reach = rng.uniform(0.35, 0.68)
                centre = (reach * c * np.cos(turn), canal + reach * d * np.sin(turn))
                canvas.fill(Oval(centre, (0.8, 0.8)), 0.4)
        noise = rng.standard_normal(canvas.pixels.shape, np.float32)
        return np.abs(canvas.pixels + 0.012 * noise)
