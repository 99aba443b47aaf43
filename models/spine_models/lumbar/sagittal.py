"""Finding and numbering the discs on a sagittal stack."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from spine_models.geometry import resample, transform
from spine_models.inputs import Floats, Pixels, Slice, Stack
from spine_models.lumbar import column
from spine_models.lumbar.column import CANAL_MAP, DISC_MAP, LUMBOSACRAL_MAP, Blob
from spine_models.lumbar.framing import (
    SAGITTAL_PIXEL_MM,
    above_black,
    holds,
    standardise,
    whole_field,
)
from spine_models.lumbar.levels import Column, Disc
from spine_models.lumbar.parts import as_array, logits
from spine_models.networks.unet import UNet

APART_MM = 3.0  # of thinner slices, only some are decoded
MOST_SLICES = 21
FEWEST_DISCS = 3


@dataclass(frozen=True)
class _Seen:
    image: Slice
    maps: Pixels

    @property
    def canal(self) -> Floats:
        """How much canal each row shows."""
        rows: Floats = uniform_filter1d(self.maps[CANAL_MAP].sum(axis=1, dtype=np.float64), 21)
        return rows


def find_column(network: UNet, stack: Stack) -> Column | None:
    """The discs, or none where the stack shows no spine."""
    slices = _thinned(stack.slices)
    middle = slices[len(slices) // 2]
    matrix, size = whole_field(middle, SAGITTAL_PIXEL_MM, network.multiple)

    def look(images: Sequence[Slice]) -> list[_Seen]:
        patches = [
            standardise(resample(above_black(image.pixels), _onto(image, middle, matrix), size))
            for image in images
        ]
        return list(map(_Seen, images, as_array(logits(network, patches).sigmoid())))

    # Decoding costs more than the network does, so go outwards only while the canal is that way.
    start = max(0, len(slices) // 2 - 2)
    seen = look(slices[start : start + 5])
    while start > 0 and _leads_on(seen[0], seen):
        start -= 1
        seen = look(slices[start : start + 1]) + seen
    while (stop := start + len(seen)) < len(slices) and _leads_on(seen[-1], seen):
        seen += look(slices[stop : stop + 1])

    # A scoliotic spine is on another slice at each height, and some discs are on only one.
    weights, maps = np.array([each.canal for each in seen]) + 2, np.array([s.maps for s in seen])
    fused = (np.einsum("nr,nmrc->mrc", weights / weights.sum(axis=0), maps) + maps.max(axis=0)) / 2
    blobs = column.find_blobs(fused[DISC_MAP], fused[LUMBOSACRAL_MAP], SAGITTAL_PIXEL_MM)
    blobs = column.without_residual(blobs)
    if len(blobs) < FEWEST_DISCS:
        return None
    best = max(seen, key=lambda each: each.canal.sum()).image
    to_best = _onto(best, middle, matrix)

    def in_patient(points_mm: Floats) -> Floats:
        return best.plane.to_patient(transform(to_best, points_mm / SAGITTAL_PIXEL_MM))

    lowest = blobs[0]
    sacrum = best.plane.to_image(in_patient(lowest.centre - column.SACRUM_MM * lowest.up))
    if lowest.lumbosacral > column.LUMBOSACRAL and holds(best, sacrum):
        blobs = column.number(blobs)

    def disc(blob: Blob) -> Disc:
        centre, above = in_patient(np.array([blob.centre, blob.centre + blob.up]))
        return Disc(centre, above - centre, blob.height_mm, blob.level)

    return Column(stack, best, tuple(map(disc, blobs[::-1])))


def _thinned(slices: Sequence[Slice]) -> list[Slice]:
    kept = [slices[0]]
    for image in slices[1:]:
        if abs(kept[-1].plane.distance_mm(image.centre_mm)) >= APART_MM:
            kept.append(image)
    spare = max(0, len(kept) - MOST_SLICES) // 2
    return kept[spare : len(kept) - spare]


def _onto(image: Slice, reference: Slice, matrix: Floats) -> Floats:
    """The matrix that cuts from `image` the patch that `matrix` cuts from a parallel slice."""
    corners = reference.plane.to_patient(transform(matrix, [(0, 0), (1, 0), (0, 1)]))
    origin, right, down = image.plane.to_image(corners)
    return np.column_stack([right - origin, down - origin, origin])


def _leads_on(outer: _Seen, seen: list[_Seen]) -> bool:
    """Whether the canal has yet to be found, or 60 mm of it are best seen on the outer slice."""
    others = np.max([each.canal for each in seen if each is not outer] or [0 * outer.canal], axis=0)
    lost = max(each.canal.sum() for each in seen) * SAGITTAL_PIXEL_MM**2 < 600
    return bool(lost or (outer.canal > 1.1 * others + 1).sum() * SAGITTAL_PIXEL_MM > 60)
