"""Choosing the axial slice that each disc is measured on. Geometry alone: no pixel is decoded."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spine_models.findings import Contrast
from spine_models.inputs import Floats, Slice, Stack
from spine_models.lumbar.framing import holds

SLAB_MM = 28  # a longer stack reaches the next disc, so that its middle may be a vertebra
LEVEL_MM = 10  # the slices this near the measured one belong to its level
WITHIN_DISC_MM = (2.6, 5.0)  # from mid-disc: half its height, within these bounds
ALIGNED_DEG = 10
STEEPEST_DEG = 50  # beyond this a slice cuts across a disc rather than along it


@dataclass(frozen=True, eq=False)
class Disc:
    centre_mm: Floats
    up: Floats  # the unit normal of its plane, as the sagittal slice shows it
    height_mm: float
    level: str | None


@dataclass(frozen=True, eq=False)
class Column:
    stack: Stack
    overview: Slice
    discs: tuple[Disc, ...]  # from the head down

    @property
    def numbered(self) -> bool:
        return self.discs[-1].level is not None

    def shares_frame(self, stack: Stack) -> bool:
        frame = stack.frame_of_reference
        return frame is not None and frame == self.stack.frame_of_reference

    def spans(self, stack: Stack) -> bool:
        """Whether the column says what the stack's slices go through, be it disc or vertebra."""
        top, bottom = self.discs[0], self.discs[-1]
        # Past a numbered end lies what is known not to be lumbar; past another, nothing is known.
        above = 150 if any(disc.level == "L1-L2" for disc in self.discs) else 20
        below = 80 if self.numbered else 20
        ends = (top.centre_mm + above * top.up, bottom.centre_mm - below * bottom.up)
        line = np.array([ends[0], *(disc.centre_mm for disc in self.discs), ends[1]])
        return self.shares_frame(stack) and any(_crosses(line, image) for image in stack.slices)


def _crosses(line: Floats, image: Slice) -> bool:
    heights = image.plane.distance_mm(line)
    for n in np.flatnonzero((heights[:-1] > 0) != (heights[1:] > 0)):
        point = line[n] + (line[n + 1] - line[n]) * heights[n] / (heights[n] - heights[n + 1])
        if holds(image, image.plane.to_image(point)):
            return True
    return False


@dataclass(frozen=True, eq=False)
class Cut:
    """A slice to measure. Without a disc, it is taken on trust to be the middle of one."""

    stack: Stack
    image: Slice
    disc: Disc | None = None
    tilt_deg: float | None = None

    @property
    def level(self) -> str | None:
        return self.disc.level if self.disc else None

    @property
    def neighbours(self) -> list[Slice]:
        """The level's other slices, two on each side at most."""
        near = [image for image in self.stack.slices if 0.1 < self._distance_mm(image) <= LEVEL_MM]
        return near if len(near) <= 4 else _spread(near, self.image)

    def _distance_mm(self, image: Slice) -> float:
        return abs(float(self.image.plane.distance_mm(image.centre_mm)))


def _spread(slices: list[Slice], middle: Slice) -> list[Slice]:
    heights = middle.plane.distance_mm([image.centre_mm for image in slices])
    wanted = np.array([-0.8, -0.4, 0.4, 0.8]) * LEVEL_MM
    return [slices[n] for n in sorted({int(np.abs(heights - each).argmin()) for each in wanted})]


def cuts_through(disc: Disc, column: Column, stacks: Sequence[Stack]) -> list[Cut]:
    """Each stack's slice nearest mid-disc, if that is within the disc, the best first.

    T2 comes before other contrasts, and then a slice along the disc before a tilted one.
    """
    cuts = []
    for stack in filter(column.shares_frame, stacks):
        offsets = [abs(float(image.plane.distance_mm(disc.centre_mm))) for image in stack.slices]
        image = stack.slices[int(np.argmin(offsets))]
        tilt_deg = _tilt_deg(disc, image, column.overview)
        reach_mm = np.clip(disc.height_mm / 2, *WITHIN_DISC_MM)
        inside = holds(image, image.plane.to_image(disc.centre_mm))
        if inside and min(offsets) <= reach_mm and tilt_deg <= STEEPEST_DEG:
            cuts.append(Cut(stack, image, disc, tilt_deg))
    return sorted(
        cuts,
        key=lambda cut: (
            cut.stack.contrast is not Contrast.T2,
            max(cut.tilt_deg or 0, ALIGNED_DEG),
        ),
    )


def _tilt_deg(disc: Disc, image: Slice, sagittal: Slice) -> float:
    """The angle between the disc and the slice's trace on the sagittal image."""
    sideways, normal = sagittal.plane.normal, image.plane.normal
    seen = normal - sideways * (normal @ sideways)
    cosine = float(abs(seen @ disc.up) / np.linalg.norm(seen))
    return float(np.degrees(np.arccos(min(cosine, 1.0))))


def is_slab(stack: Stack) -> bool:
    first, last = stack.slices[0], stack.slices[-1]
    return bool(abs(first.plane.distance_mm(last.centre_mm)) <= SLAB_MM)


def middle_of(slab: Stack) -> Cut:
    return Cut(slab, slab.slices[len(slab.slices) // 2])
