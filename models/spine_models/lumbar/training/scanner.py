"""Making a patch look as if another scanner took it."""

import cv2
import numpy as np

from spine_models.inputs import Floats, Pixels
from spine_models.lumbar.canvas import rotation


def blur(patch: Pixels, sigma: float) -> Pixels:
    return np.asarray(cv2.GaussianBlur(patch, (0, 0), sigma), np.float32)


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], pixels: float) -> Pixels:
    """A field of about unit spread that changes over so many pixels."""
    knots = rng.standard_normal([int(side / pixels) + 2 for side in shape], np.float32)
    return np.asarray(cv2.resize(knots, shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def random_pose(
    rng: np.random.Generator, *, turn_deg: float, zoom: float, stretch: float, mirror: bool
) -> Floats:
    """A 2×2 matrix near the identity. Each spread is that of a normal distribution."""
    scales = np.exp(rng.normal(0, zoom) + rng.normal(0, stretch, 2))
    if mirror and rng.random() < 0.5:
        scales[0] *= -1
    pose: Floats = scales[:, None] * rotation(rng.normal(0, turn_deg))
    return pose


def rescan(patch: Pixels, rng: np.random.Generator, strength: float = 1) -> Pixels:
    """Change the coil's shading, the sharpness, the noise and the greys of a unit-white patch."""
    shading = smooth_noise(rng, patch.shape, max(patch.shape) / rng.uniform(1, 2.5))
    patch = patch * np.exp(rng.uniform(0, 0.3) * strength * shading)
    chance = rng.random()
    if chance < 0.2:
        patch = blur(patch, rng.uniform(0.4, 1.0))
    elif chance < 0.4:
        patch = patch + rng.uniform(0.3, 1.2) * (patch - blur(patch, 1))
    if rng.random() < 0.3 * strength:
        noise = smooth_noise(rng, patch.shape, rng.uniform(1, 2))
        patch = np.abs(patch + rng.uniform(0, 0.04) * strength * noise)
    return np.asarray(patch.clip(0) ** np.exp(rng.normal(0, 0.15 * strength)), np.float32)


def limit_field(patch: Pixels, rng: np.random.Generator, margin: float) -> None:
    """Black out up to the share `margin` of each side, as beyond the edge of a small field."""
    for view in (patch, patch[::-1], patch.T, patch.T[::-1]):
        view[: int(max(0, rng.uniform(-margin / 2, margin)) * len(view))] = 0
