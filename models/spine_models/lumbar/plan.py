"""Which slices of a study to measure, and which stacks to pass over."""

from dataclasses import dataclass

import numpy as np

from spine_models.inputs import MRStudy, Stack
from spine_models.lumbar.levels import Column, Cut, cuts_through, is_slab, middle_of
from spine_models.lumbar.measurements import LEVELS

SAME_DISC_MM = 10
SAME_DISC_DEG = 15
MOST_SLABS = 24


@dataclass(frozen=True)
class Plan:
    discs: tuple[list[Cut], ...]  # from the head down; for each, the slices to try in turn
    missed: tuple[str, ...]  # the numbered levels that no slice goes through
    off_disc: tuple[Stack, ...]  # stacks that the sagittal series shows to miss every lumbar disc
    unplaced: tuple[Stack, ...]  # stacks in which the discs cannot be told from the vertebrae


def plan_study(study: MRStudy, column: Column | None) -> Plan:
    placed: list[list[Cut]] = []
    missed: list[str] = []
    off_disc: list[Stack] = []
    if column:
        for disc in column.discs[-len(LEVELS) :] if column.numbered else column.discs:
            if cuts := cuts_through(disc, column, study.axial):
                placed.append(cuts)
            elif disc.level:
                missed.append(disc.level)
    rest = [s for s in study.axial if all(cut.stack is not s for cuts in placed for cut in cuts)]
    if column:
        off_disc = [stack for stack in rest if column.spans(stack)]
    rest = [stack for stack in rest if stack not in off_disc]
    # Beside placed discs, a slab that cannot be placed may be one of them over again.
    slabs = [] if placed else [stack for stack in rest if is_slab(stack)]
    return Plan(
        discs=tuple(placed or _by_place(slabs[:MOST_SLABS])),
        missed=tuple(missed) if placed else (),
        off_disc=tuple(off_disc),
        unplaced=tuple(stack for stack in rest if stack not in slabs[:MOST_SLABS]),
    )


def _by_place(slabs: list[Stack]) -> list[list[Cut]]:
    places: list[list[Cut]] = []
    for cut in map(middle_of, slabs):
        place = next((place for place in places if _same_disc(place[0], cut)), None)
        if place is None:
            places.append([cut])
        else:
            place.append(cut)
    return sorted(places, key=lambda place: -place[0].image.centre_mm[2])


def _same_disc(a: Cut, b: Cut) -> bool:
    """The planes of two discs can meet behind the spine, but then they are far from parallel."""
    if a.image.plane.normal @ b.image.plane.normal < np.cos(np.radians(SAME_DISC_DEG)):
        return False
    pairs = ((a.image, b.image), (b.image, a.image))
    return all(abs(one.plane.distance_mm(other.centre_mm)) < SAME_DISC_MM for one, other in pairs)
