"""Finding the spine on axial slices, and outlining its disc and dural sac."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from spine_models.geometry import area, centroid, resample, transform
from spine_models.inputs import Floats, Pixels, Slice
from spine_models.lumbar.contours import simplify, trace
from spine_models.lumbar.framing import (
    FIELD_PIXEL_MM,
    OUTLINE_PIXEL_MM,
    OUTLINE_SIDE,
    above_black,
    standardise,
    upright,
    whole_field,
)
from spine_models.lumbar.indices import Indices, Section, crosses_itself
from spine_models.lumbar.parts import as_array, logits
from spine_models.networks.unet import UNet

CORNERS = 64
GLANCES = ((-1, -2, 1), (2, -1, -1), (1, 2, 1), (-2, 1, -1))  # shifts in pixels; -1 mirrors
MARGIN = 2
ROOMY_SIDE = 144


@dataclass(frozen=True)
class Spot:
    """Where the spine is on a slice, and how much it looks like a lumbar one, from 0 to 1."""

    image: Slice
    centre: Floats
    likeness: float

    def patch(self, size: tuple[int, int], pixel_mm: float) -> tuple[Pixels, Floats]:
        """A network's input round the spine, and the matrix from it to the slice."""
        matrix = upright(self.image, self.centre, size, pixel_mm)
        pixels, to_pixels = above_black(self.image.pixels), matrix
        coarseness = np.maximum(np.array(self.image.plane.spacing_mm) / OUTLINE_PIXEL_MM, 1)
        if coarseness.max() > 1.1:  # enlarging bilinearly would blur what is blurred already
            finer = np.round(coarseness * pixels.shape[::-1]).astype(int)
            to_pixels = matrix * (finer / pixels.shape[::-1])[:, None]
            pixels = np.asarray(
                cv2.resize(pixels, finer.tolist(), interpolation=cv2.INTER_LANCZOS4)
            )
        return standardise(resample(pixels, to_pixels, size)), matrix

    def on(self, neighbour: Slice) -> "Spot":
        """The same place on a nearby slice."""
        centre = neighbour.plane.to_image(self.image.plane.to_patient(self.centre))
        return Spot(neighbour, centre, self.likeness)


@dataclass(frozen=True)
class Drawing:
    image: Slice
    section: Section  # in the slice's points
    indices: Indices
    disc_doubt_mm: float  # how wide the band is, along the outline, where the network wavers
    sac_doubt_mm: float
    turn_deg: float  # of the mid-sagittal line from the patient's own


def locate(network: UNet, images: Sequence[Slice]) -> list[Spot]:
    """Fields of one size go through the network together."""
    fields = [whole_field(image, FIELD_PIXEL_MM, network.multiple) for image in images]
    spots: dict[int, Spot] = {}
    for size in {size for _, size in fields}:
        matrices = {n: matrix for n, (matrix, other) in enumerate(fields) if other == size}
        patches = [
            standardise(resample(above_black(images[n].pixels), matrix, size))
            for n, matrix in matrices.items()
        ]
        heats = as_array(logits(network, patches).sigmoid())[:, 0]
        for (n, matrix), heat in zip(matrices.items(), heats, strict=True):
            spots[n] = Spot(images[n], transform(matrix, _peak(heat)), float(heat.max()))
    return [spots[n] for n in range(len(images))]


def _peak(heat: Pixels) -> Floats:
    row, column = np.unravel_index(heat.argmax(), heat.shape)
    rows, columns = np.mgrid[: heat.shape[0], : heat.shape[1]]
    near = np.hypot(rows - row, columns - column) < 5
    weights = (heat[near] - 0.3 * heat.max()).clip(1e-12)
    peak: Floats = np.average([columns[near], rows[near]], axis=1, weights=weights) + 0.5
    return peak


def draw(network: UNet, spots: Sequence[Spot], glances: int = len(GLANCES)) -> list[Drawing | None]:
    """Outline each slice, from the mean of the network's answers for shifted and mirrored patches.

    The network is most exact at the size it was trained on, so only what overflows gets more room.
    """
    drawings = []
    for spot, (maps, matrix) in zip(
        spots, _maps(network, spots, OUTLINE_SIDE, glances), strict=True
    ):
        inner = maps[:, 2 * MARGIN + 1 : -2 * MARGIN - 1, 2 * MARGIN + 1 : -2 * MARGIN - 1]
        if (maps > 0.5).sum() > (inner > 0.5).sum():
            ((maps, matrix),) = _maps(network, [spot], ROOMY_SIDE, glances)
        drawings.append(_drawing(spot.image, maps[0], maps[1], matrix))
    return drawings


def _maps(
    network: UNet, spots: Sequence[Spot], side: int, glances: int
) -> list[tuple[Pixels, Floats]]:
    """Each spot's probabilities of disc and of sac, with the matrix from them to its slice."""
    if not spots:
        return []
    size = (side + 2 * MARGIN, side + 2 * MARGIN)

    def window(pixels: Pixels, glance: int) -> Pixels:
        x, y, mirror = GLANCES[glance]
        return pixels[..., MARGIN + y :, MARGIN + x :][..., :side, :side][..., ::mirror]

    patches, matrices = zip(*(spot.patch(size, OUTLINE_PIXEL_MM) for spot in spots), strict=True)
    windows = [window(patch, glance) for glance in range(glances) for patch in patches]
    answers = np.split(as_array(logits(network, windows).softmax(1))[:, 1:], glances)
    maps = np.zeros((len(spots), 2, *size), np.float32)
    for glance, answer in enumerate(answers):
        window(maps, glance)[:] += answer / glances
    return list(zip(maps, matrices, strict=True))


def _drawing(image: Slice, disc_map: Pixels, sac_map: Pixels, matrix: Floats) -> Drawing | None:
    disc, sac = trace(disc_map), trace(sac_map)
    if disc is None or sac is None or min(area(disc), area(sac)) < 8:
        return None
    section = Section(*(transform(matrix, simplify(line, CORNERS)) for line in (disc, sac)))
    if any(map(crosses_itself, section)):
        return None
    across, back = centroid(sac) - centroid(disc)
    return Drawing(
        image=image,
        section=section,
        indices=section.indices(image.plane.spacing_mm),
        disc_doubt_mm=_doubt_mm(disc_map, disc),
        sac_doubt_mm=_doubt_mm(sac_map, sac),
        turn_deg=float(np.degrees(np.arctan2(across, back))),
    )


def _doubt_mm(probability: Pixels, outline: Floats) -> float:
    """The undecided area, spread along the outline. A second candidate counts as undecided."""
    undecided = (2 * probability * (1 - probability)).sum()
    stray = max(0.0, (probability > 0.5).sum() - area(outline) - 10)
    length = np.linalg.norm(outline - np.roll(outline, 1, axis=0), axis=1).sum()
    return float((undecided + stray / 2) / length * OUTLINE_PIXEL_MM)
