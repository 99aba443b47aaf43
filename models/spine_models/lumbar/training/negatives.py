"""Drawn sections that hold no lumbar disc, for the locator to learn to pass over."""

import numpy as np

from spine_models.inputs import Pixels
from spine_models.lumbar.canvas import Canvas, Oval
from spine_models.lumbar.training.scanner import smooth_noise


def draw_other(canvas: Canvas, rng: np.random.Generator) -> Pixels:
    """Noise, a head, a knee, a neck or scattered ovals."""
    drawings = (_noise, _head, _knee, _neck, _ovals)
    drawings[rng.integers(len(drawings))](canvas, rng)
    grain = smooth_noise(rng, canvas.pixels.shape, 1)
    return np.abs(canvas.pixels + rng.uniform(0, 0.05) * grain)


def add_chest(patch: Pixels, pixel_mm: float, zoom: float, rng: np.random.Generator) -> Pixels:
    """Put lungs beside the spine at the patch's centre, which is `zoom` times the lumbar size."""
    lungs = Canvas((patch.shape[1], patch.shape[0]), pixel_mm)
    for side in (-1, 1):
        radii = (rng.uniform(45, 60), rng.uniform(55, 80))
        centre = (side * (radii[0] + 27 * zoom + rng.uniform(0, 6)), rng.uniform(22, 40) - radii[1])
        lungs.fill(Oval(centre, radii, power=2.8), 1)
    air = rng.uniform(0.01, 0.06) * np.abs(smooth_noise(rng, patch.shape, 1))
    return np.asarray(patch + lungs.pixels * (air - patch), np.float32)


def _noise(canvas: Canvas, rng: np.random.Generator) -> None:
    for _ in range(rng.integers(1, 4)):
        canvas.pixels += smooth_noise(rng, canvas.pixels.shape, np.exp(rng.uniform(0, 3)))
    canvas.pixels += rng.uniform(0, 8)


def _limb(canvas: Canvas, rng: np.random.Generator, a: float, b: float, *greys: float) -> None:
    """Nested layers, from the skin inwards."""
    for grey in greys:
        canvas.fill(Oval((0, 0), (a, b)), grey)
        thickness = rng.uniform(3, 9)
        a, b = a - thickness, b - thickness


def _head(canvas: Canvas, rng: np.random.Generator) -> None:
    fluid, brain = rng.choice((0.1, 1.0)), rng.uniform(0.3, 0.6)
    _limb(canvas, rng, rng.uniform(62, 80), rng.uniform(78, 100), 0.9, 0.05, fluid, brain)
    folds = smooth_noise(rng, canvas.pixels.shape, 7 / canvas.pixel_mm).clip(0.5, 1.5) - 0.5
    canvas.pixels += (canvas.pixels == np.float32(brain)) * folds * rng.random() * (fluid - brain)
    apart, radii = rng.uniform(0, 14), (rng.uniform(3, 10), rng.uniform(8, 28))
    for side in (-1, 1):
        canvas.fill(Oval((side * apart, 0), radii, side * rng.uniform(-15, 15)), fluid)


def _knee(canvas: Canvas, rng: np.random.Generator) -> None:
    _limb(canvas, rng, rng.uniform(50, 70), rng.uniform(52, 72), 0.9, rng.uniform(0.15, 0.7))
    marrow = rng.uniform(0.1, 0.9)
    for x, y, a, b in ((0, -42, 20, 9), (0, -8, 34, 18), (-21, 10, 14, 22), (21, 10, 14, 22)):
        centre = rng.normal((x, y), 3)
        canvas.fill(Oval(centre, (a + 2, b + 2)), rng.choice((0.03, 0.9)))
        canvas.fill(Oval(centre, (a, b)), marrow)


def _neck(canvas: Canvas, rng: np.random.Generator) -> None:
    _limb(canvas, rng, rng.uniform(48, 70), rng.uniform(48, 65), 0.9, rng.uniform(0.15, 0.35))
    canvas.fill(Oval((0, -32), (rng.uniform(7, 14), 8)), 0.02)  # airway
    canvas.fill(Oval((0, -10), (rng.uniform(10, 15), rng.uniform(7, 10))), rng.uniform(0.1, 0.4))
    canvas.fill(Oval((0, 7), (rng.uniform(9, 12), 7)), rng.choice((0.1, 1.0)))
    canvas.fill(Oval((0, 7), (6.5, 4)), 0.35)  # cord


def _ovals(canvas: Canvas, rng: np.random.Generator) -> None:
    for size in np.sort(np.exp(rng.uniform(1.2, 4.6, rng.integers(1, 14))))[::-1]:
        radii = (size, size * rng.uniform(0.4, 1))
        oval = Oval(rng.normal(0, 28, 2), radii, rng.uniform(0, 180), rng.uniform(2, 4))
        canvas.fill(oval, rng.random())
