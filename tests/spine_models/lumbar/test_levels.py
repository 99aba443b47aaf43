import numpy as np
import pytest

from spine_models.findings import Contrast
from spine_models.inputs import MRStudy, Stack
from spine_models.lumbar.canvas import Canvas, Oval
from spine_models.lumbar.column import find_blobs, number, without_residual
from spine_models.lumbar.levels import Column, Disc
from spine_models.lumbar.measurements import LEVELS
from spine_models.lumbar.plan import plan_study
from tests.support.studies import mr_slice

BLANK = np.zeros((200, 200))
HEIGHTS = dict(zip(("T12-L1", *LEVELS), range(175, -1, -35), strict=True))


def stack(heights, tilt_deg=0, contrast=Contrast.T2, frame="1"):
    down = (0, np.cos(np.radians(tilt_deg)), np.sin(np.radians(tilt_deg)))
    slices = tuple(mr_slice(BLANK, z, down=down) for z in heights)
    return Stack(slices=slices, contrast=contrast, series="axial", frame_of_reference=frame)


def plan(*stacks):
    overview = mr_slice(BLANK, right=(0, 1, 0), down=(0, 0, -1))
    sagittal = Stack(slices=(overview,), contrast=Contrast.T2, series="", frame_of_reference="1")
    discs = tuple(
        Disc(np.array([0.0, 0, z]), np.array([0.0, 0, 1]), 9, level if level in LEVELS else None)
        for level, z in HEIGHTS.items()
    )
    return plan_study(MRStudy(axial=stacks), Column(sagittal, overview, discs))


def chosen(plan):
    return [(cuts[0].level, round(cuts[0].image.centre_mm[2])) for cuts in plan.discs]


def test_a_straight_stack_is_cut_at_each_lumbar_disc_that_it_reaches():
    result = plan(stack(range(29, 200, 5)))
    assert chosen(result) == [("L1-L2", 139), ("L2-L3", 104), ("L3-L4", 69), ("L4-L5", 34)]
    assert result.missed == ("L5-S1",)


@pytest.mark.parametrize("heights", [(48, 52, 56), (171, 175, 179), (-34, -30, -26)])
def test_a_slab_through_a_vertebra_or_beyond_the_lumbar_discs_is_never_measured(heights):
    slab = stack(heights)
    assert (plan(slab).discs, plan(slab).off_disc) == ((), (slab,))


def test_the_slice_nearest_mid_disc_is_measured_and_not_the_middle_of_the_slab():
    assert chosen(plan(stack((34, 38, 42)))) == [("L4-L5", 34)]


def test_t2_is_preferred_and_then_a_slice_along_the_disc():
    t1, tilted, along = stack([35], 0, Contrast.T1), stack([35], 18), stack([35], 3)
    (cuts,) = plan(t1, tilted, along).discs
    assert [cut.stack for cut in cuts] == [along, tilted, t1]
    assert [cut.tilt_deg for cut in cuts] == pytest.approx([3, 18, 0])


@pytest.mark.parametrize("slab", [stack((48, 52, 56), frame="2"), stack((48, 52, 56), frame=None)])
def test_a_slab_in_another_frame_of_reference_is_measured_in_its_middle_without_a_number(slab):
    assert chosen(plan(slab)) == [(None, 52)]


def test_without_a_column_slabs_of_one_place_are_one_disc_and_a_long_stack_is_passed_over():
    long = stack(range(0, 120, 5))
    result = plan_study(MRStudy(axial=(stack([0]), stack([35]), stack([37]), long)), None)
    assert chosen(result) == [(None, 35), (None, 0)]
    assert result.unplaced == (long,)


def test_a_level_of_a_thin_stack_has_only_a_few_slices_outlined():
    (cuts,) = plan(stack(range(20, 51))).discs
    assert [round(image.centre_mm[2]) for image in cuts[0].neighbours] == [27, 31, 39, 43]


def levels_of(discs, lumbosacral):
    """The level of each (height on the picture, half length) disc, from the lowest up."""
    maps = Canvas((80, 200), 1.5), Canvas((80, 200), 1.5)
    for y, half_length in discs:
        for canvas in maps[: 1 + (y == lumbosacral)]:
            canvas.fill(Oval((0, y), (half_length, 4)), 1)
    blobs = number(without_residual(find_blobs(maps[0].pixels, maps[1].pixels, 1.5)))
    return [(round(blob.centre[1] - 150), blob.level) for blob in blobs]


def test_a_residual_s1_s2_disc_is_not_counted():
    found = levels_of([(120, 11), (90, 19), (54, 19), (18, 19)], lumbosacral=90)
    assert found == [(90, "L5-S1"), (54, "L4-L5"), (18, "L3-L4")]


def test_counting_stops_where_a_disc_was_missed():
    found = levels_of([(y, 19) for y in (90, 54, -18, -54, -90)], lumbosacral=90)
    assert [level for _, level in found] == ["L5-S1", "L4-L5", None, None, None]


def test_slabs_whose_planes_meet_behind_the_spine_are_two_discs():
    def slab(disc_height, tilt_deg):
        back = np.array([0, np.cos(np.radians(tilt_deg)), np.sin(np.radians(tilt_deg))])
        image = mr_slice(BLANK, down=back, centre_mm=(0, 0, disc_height) + 50 * back)
        return Stack(slices=(image,), contrast=Contrast.T2, series="axial")

    found = plan_study(MRStudy(axial=(slab(32, 10), slab(0, 40), slab(1, 36))), None)
    assert [len(cuts) for cuts in found.discs] == [1, 2]
