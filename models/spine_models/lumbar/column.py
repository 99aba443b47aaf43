"""The column of discs, and their numbers, from maps of a sagittal slice. No torch."""

from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np

from spine_models.inputs import Floats, Pixels
from spine_models.lumbar.measurements import LEVELS

MAPS = DISC_MAP, VERTEBRA_MAP, CANAL_MAP, LUMBOSACRAL_MAP = range(4)
SAME_DISC_MM = 9  # fragments this close along the spine are one collapsed disc
STEP_MM = (15, 52)  # from one disc to the next
SKIPPED = 1.55  # a step this many times the usual one hides a disc
SACRAL_DEG = 36  # a disc that slopes more is L5-S1: L4-L5 seldom slopes by 30°
SACRUM_MM = 12  # of S1 must be in view
LUMBOSACRAL = 0.45  # the least belief that the lowest disc is L5-S1


@dataclass(frozen=True)
class Blob:
    """A disc on an upright sagittal patch, in mm from its top left corner."""

    points: Floats
    area_mm2: float
    lumbosacral: float  # the network's belief that this is L5-S1
    level: str | None = None

    @property
    def centre(self) -> Floats:
        """Midway between its ends. The centroid of a wedge lies forward of that."""
        middle = self.points.mean(axis=0)
        along = (self.points - middle) @ self.axis
        centre: Floats = middle + self.axis * (along.min() + along.max()) / 2
        return centre

    @property
    def axis(self) -> Floats:
        """The unit vector along the disc, to the back."""
        axis = np.linalg.eigh(np.cov(self.points.T))[1][:, 1]
        backwards: Floats = axis if axis[0] >= 0 else -axis
        return backwards

    @property
    def up(self) -> Floats:
        return np.array([self.axis[1], -self.axis[0]])

    @property
    def length_mm(self) -> float:
        return float(np.ptp(self.points @ self.axis))

    @property
    def height_mm(self) -> float:
        return self.area_mm2 / self.length_mm


def find_blobs(disc: Pixels, lumbosacral: Pixels, pixel_mm: float) -> list[Blob]:
    """The longest chain of discs in the map, from the lowest up."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats((disc > 0.45).astype(np.uint8))
    blobs: list[Blob] = []
    for label in sorted(range(1, count), key=lambda n: -stats[n, cv2.CC_STAT_AREA]):
        rows, columns = np.nonzero(labels == label)
        points = (np.column_stack([columns, rows]) + 0.5) * pixel_mm
        area_mm2 = float(disc[rows, columns].sum()) * pixel_mm**2
        for n, blob in enumerate(blobs):
            offset = points.mean(axis=0) - blob.centre
            if abs(offset @ blob.up) < SAME_DISC_MM and abs(offset @ blob.axis) < 30:
                joined = np.vstack([blob.points, points])
                blobs[n] = replace(blob, points=joined, area_mm2=blob.area_mm2 + area_mm2)
                break
        else:
            if area_mm2 > 15 and len(points) > 2:
                blobs.append(Blob(points, area_mm2, float(lumbosacral[rows, columns].mean())))
    chains: list[list[Blob]] = []
    for blob in sorted(blobs, key=lambda blob: -blob.centre[1]):
        if blob.length_mm > 12 and blob.area_mm2 > 30:
            before = (chain for chain in chains if _follows(chain[-1], blob))
            chains.append([*max(before, key=_weight, default=[]), blob])
    return max(chains, key=_weight, default=[])


def _follows(lower: Blob, upper: Blob) -> bool:
    """Whether `upper` is further up the same spine, with at most one disc missed between."""
    step = upper.centre - lower.centre
    distance = float(np.linalg.norm(step))
    straight = max(step @ lower.up, step @ upper.up) > 0.75 * distance
    return bool(straight and STEP_MM[0] < distance < 1.7 * STEP_MM[1])


def _weight(chain: list[Blob]) -> float:
    return sum(blob.area_mm2 for blob in chain)


def without_residual(blobs: list[Blob]) -> list[Blob]:
    """Drop an S1-S2 disc: a short one, below a disc that is likelier to be L5-S1."""
    if len(blobs) < 2:
        return blobs
    lowest, above = blobs[:2]
    steep = abs(above.axis[1]) > np.sin(np.radians(SACRAL_DEG))
    unlikely = above.lumbosacral > max(0.4, lowest.lumbosacral)
    if lowest.length_mm < 0.8 * above.length_mm and (steep or unlikely):
        return [replace(above, lumbosacral=max(above.lumbosacral, lowest.lumbosacral)), *blobs[2:]]
    return blobs


def number(blobs: list[Blob]) -> list[Blob]:
    """Count up from the lowest disc as L5-S1, stopping where a disc seems to have been missed."""
    steps = [float(np.linalg.norm(a.centre - b.centre)) for a, b in pairwise(blobs)]
    longest = min(STEP_MM[1], SKIPPED * float(np.median(steps[:5]))) if steps else 0
    counted = 1 + next((n for n, step in enumerate(steps) if step > longest), len(steps))
    levels = LEVELS[::-1][:counted]
    return [
        replace(blob, level=levels[n]) if n < len(levels) else blob for n, blob in enumerate(blobs)
    ]
