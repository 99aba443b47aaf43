"""Painting other contrasts into axial T1 slices, which are all that the public labels come with.

A painted edge that lay exactly on the label would teach the network to follow paint. So the edges
wander, and they lie inside the label as real ones do: the label runs round the dura, which is as
dark as fluid on T1 but not bright with it on T2.
"""

import cv2
import numpy as np

from spine_models.inputs import Pixels
from spine_models.lumbar.training.scanner import blur, smooth_noise

DURA_MM = (-0.05, 0.55)  # how far inside the label the bright fluid ends


def paint(
    t1: Pixels, disc: Pixels, sac: Pixels, pixel_mm: float, rng: np.random.Generator
) -> Pixels:
    """A unit-white T1 patch as T2, or now and then as PD or with the fat suppressed."""
    if min(disc.sum(), sac.sum()) < 1:
        return t1
    disc_grey, sac_grey = ((t1 * mask).sum() / mask.sum() + 1e-3 for mask in (disc, sac))
    lean = min(1.25 * max(disc_grey, sac_grey), 0.55)
    fat = np.clip((t1 - lean) / (0.75 - lean), 0, 1).astype(np.float32)
    style = rng.random()
    if style < 0.1:
        knots = (0, *rng.uniform((0.15, 0.08, 0.03), (0.35, 0.35, 0.35)))
        image = np.interp(t1, (0, lean, (1 + lean) / 2, 1), knots).astype(np.float32)
    else:
        image = t1 ** rng.uniform(0.9, 1.55) * (1 + rng.uniform(0, 0.1) * _grain(t1, 3, rng))
    image = _paint_disc(image, disc, fat, pixel_mm, rng)
    fluid = rng.uniform(0.3, 0.7) if style > 0.88 else rng.uniform(0.65, 1.7)
    image += _strays(disc, sac, pixel_mm, rng) * (1 - fat) * fluid
    inside = _depth_mm(sac, pixel_mm, rng) - rng.uniform(*DURA_MM)
    cover = np.clip(0.5 + inside / max(pixel_mm, rng.uniform(0.7, 1.6)), 0, 1)
    # Roots are brighter than fluid on T1, so the slice's own texture says where some of them are.
    texture = np.clip(1 - rng.uniform(0, 0.7) * (blur(t1, 0.7) / sac_grey - 1), 0.4, 1.15)
    flow = 1 + rng.uniform(0, 0.14) * _grain(t1, 5 / pixel_mm, rng)
    contents = fluid * texture * flow * (1 - rng.uniform(0.5, 0.85) * _roots(sac, pixel_mm, rng))
    return np.asarray((image + cover * (contents - image)).clip(0), np.float32)


def _paint_disc(
    image: Pixels, disc: Pixels, fat: Pixels, pixel_mm: float, rng: np.random.Generator
) -> Pixels:
    """A dark annulus, round a nucleus that is anything from bright to dry."""
    inside = _depth_mm(disc, pixel_mm, rng) - rng.uniform(-0.3, 1.2)
    annulus = np.clip(0.5 + inside / rng.uniform(1, 3.5), 0, 1) * (1 - fat)
    darkened = image * (1 - rng.uniform(0, 0.65) * annulus)
    depth = cv2.distanceTransform((disc > 0.5).astype(np.uint8), cv2.DIST_L2, 3) * pixel_mm
    depth += rng.uniform(0.3, 2) * _grain(image, 9 / pixel_mm, rng)
    nucleus = np.clip((depth - rng.uniform(1, 8)) / rng.uniform(2, 9), 0, 1) * annulus
    mottle = 1 + rng.uniform(0, 0.3) * _grain(image, rng.uniform(2, 8) / pixel_mm, rng)
    return np.asarray(darkened + 0.75 * rng.random() ** 1.7 * nucleus * mottle, np.float32)


def _depth_mm(mask: Pixels, pixel_mm: float, rng: np.random.Generator) -> Pixels:
    """The distance inside the mask's edge, where that is near, give or take a quarter of a mm."""
    level = blur(mask, 1).clip(1e-4, 1 - 1e-4)
    depth = 0.6 * pixel_mm * np.log(level / (1 - level))
    return np.asarray(depth + rng.uniform(0.1, 0.35) * _grain(mask, 5 / pixel_mm, rng), np.float32)


def _roots(sac: Pixels, pixel_mm: float, rng: np.random.Generator) -> Pixels:
    """Nerve roots take the same room in any sac, so they fill a tight one. They sink backwards."""
    rows, columns = np.nonzero(sac > 0.5 * sac.max())
    back = (rows - rows.min()) / (np.ptp(rows) + 1)
    aside = np.abs(columns - columns.mean()) / (np.ptp(columns) + 1)
    weights = np.exp(rng.uniform(0, 4) * back + rng.uniform(0, 5) * aside)
    chosen = rng.choice(len(rows), rng.integers(6, 28), p=weights / weights.sum())
    dots = np.zeros_like(sac)
    np.add.at(dots, (rows[chosen], columns[chosen]), rng.uniform(0.8, 3.5, len(chosen)))
    return np.asarray(np.tanh(1.3 * blur(dots, rng.uniform(0.5, 0.85) / pixel_mm) / pixel_mm**2))


def _strays(disc: Pixels, sac: Pixels, pixel_mm: float, rng: np.random.Generator) -> Pixels:
    """Bright things that are not the sac: root sleeves, veins, and fluid in the facet joints."""
    rows, columns = np.nonzero(sac > 0.5 * sac.max())
    spots = np.zeros_like(sac)
    for side, edge in ((-1, columns.min()), (1, columns.max())):
        sleeve = (edge, rows.min()) + rng.uniform((1.5, -1), (5, 4)) * (side, 1) / pixel_mm
        others = (edge, rows.mean()) + rng.normal(0, 16, (2, 2)) / pixel_mm
        for x, y in (sleeve, *others):
            if rng.random() < 0.4:
                radii = np.round(rng.uniform((1, 0.4), (3, 2)) / pixel_mm).astype(int).tolist()
                shape = ((int(x), int(y)), radii, rng.uniform(0, 180), 0, 360)
                cv2.ellipse(spots, *shape, rng.uniform(0.3, 0.9), cv2.FILLED)
    clear = np.clip(1 - 5 * blur(sac, 1) - disc, 0, 1)
    return np.asarray(blur(spots, 0.7) * clear, np.float32)


def _grain(like: Pixels, pixels: float, rng: np.random.Generator) -> Pixels:
    return smooth_noise(rng, like.shape, max(pixels, 1))
