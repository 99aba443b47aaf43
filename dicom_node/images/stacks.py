"""Slices to stacks, by position and orientation alone: instance numbers may be in any order."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from spine_models.inputs import Slice, Stack

PARALLEL = np.cos(np.radians(0.5))
SAME_PLACE_MM = 0.1
WIDEST_STEP_MM = 12  # slices further apart than this are slabs of their own


def split(slices: Sequence[Slice]) -> list[tuple[Slice, ...]]:
    """Runs of parallel, adjacent slices. Of two slices in one place, the later one stays."""
    groups: list[list[Slice]] = []
    for image in slices:
        group = next((group for group in groups if _alike(group[0], image)), None)
        if group is None:
            groups.append([image])
        else:
            group.append(image)
    return [run for group in groups for run in _runs(group)]


def has_gaps(stack: Stack) -> bool:
    """Whether slices seem to be missing: uneven steps, or only every other slice so far."""
    steps = np.diff(_heights_mm(stack.slices))
    if not steps.size:
        return False
    thickness_mm = stack.slices[0].thickness_mm or np.inf
    return bool(steps.max() > 1.5 * steps.min() or steps.min() > 2.05 * thickness_mm)


def repeats(stack: Stack, other: Stack) -> bool:
    """Whether `other` shows the same anatomy in the same plane, at much the same length."""
    normal = stack.slices[0].plane.normal
    offset = _centre_mm(stack) - _centre_mm(other)
    length_mm, other_mm = np.ptp(_heights_mm(stack.slices)), np.ptp(_heights_mm(other.slices))
    return bool(
        normal @ other.slices[0].plane.normal > np.cos(np.radians(5))
        and abs(offset @ normal) < max(5, length_mm / 8)
        and np.linalg.norm(offset) < 60
        and 0.75 * length_mm - 10 <= other_mm <= 1.5 * length_mm + 10
    )


def _alike(a: Slice, b: Slice) -> bool:
    return (
        a.shape == b.shape
        and np.dot(a.plane.right, b.plane.right) > PARALLEL
        and np.dot(a.plane.down, b.plane.down) > PARALLEL
    )


def _heights_mm(slices: Sequence[Slice]) -> list[float]:
    return [float(image.centre_mm @ slices[0].plane.normal) for image in slices]


def _centre_mm(stack: Stack) -> np.ndarray:
    return (stack.slices[0].centre_mm + stack.slices[-1].centre_mm) / 2


def _runs(group: list[Slice]) -> list[tuple[Slice, ...]]:
    heights = np.array(_heights_mm(group))
    order = np.argsort(heights)
    places = np.split(order, np.flatnonzero(np.diff(heights[order]) > SAME_PLACE_MM) + 1)
    kept = [int(place.max()) for place in places]
    steps = np.diff(heights[kept])
    near = np.sort(steps[steps <= WIDEST_STEP_MM])
    step = near[(near.size - 1) // 2] if near.size else 0
    cuts = [int(cut) + 1 for cut in np.flatnonzero(steps > 1.5 * step)]
    if step:
        # A straight stack that lacks slices must not pass for slabs, whose middles are taken for
        # discs. Its gaps are whole steps, and its pieces are seldom of one length.
        even = len({stop - start for start, stop in pairwise([0, *cuts, len(kept)])}) == 1
        cuts = [cut for cut in cuts if not _lacks_slices(steps[cut - 1] / step, even)]
    bounds = pairwise([0, *cuts, len(kept)])
    return [tuple(group[index] for index in kept[start:stop]) for start, stop in bounds]


def _lacks_slices(gap_in_steps: float, even_pieces: bool) -> bool:
    whole = round(gap_in_steps)
    return abs(gap_in_steps - whole) < 0.02 and (whole == 2 or not even_pieces)
