"""The shipped model, on phantoms and on real test patients."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from spine_models.findings import Contrast, Declined
from spine_models.geometry import area, resample
from spine_models.inputs import MRStudy, Stack
from spine_models.lumbar.assessment import assemble
from spine_models.lumbar.canvas import Canvas, rotation
from spine_models.lumbar.data.dataset import Dataset
from spine_models.lumbar.evaluation import accuracy
from spine_models.lumbar.evaluation.numbering import check_numbering
from spine_models.lumbar.evaluation.robustness import STORAGE, restored
from spine_models.lumbar.indices import Indices
from spine_models.lumbar.kind import LUMBAR
from spine_models.lumbar.levels import Cut
from spine_models.lumbar.measurements import LEVELS
from spine_models.lumbar.phantom_axial import AxialPhantom
from spine_models.lumbar.plan import Plan
from spine_models.lumbar.sagittal import find_column
from spine_models.lumbar.training import negatives
from tests.support.environment import real_images
from tests.support.studies import mr_slice, phantom


@cache
def model(device="cpu"):
    return LUMBAR.load(LUMBAR.folder(), device)


@pytest.fixture(scope="module")
def data():
    return Dataset.read(real_images())


@pytest.fixture
def study():
    return phantom("lumbar").study


def alone(*slices):
    return MRStudy(axial=(Stack(slices=slices, contrast=Contrast.T2, series="series 1"),))


def indices(assessment):
    return {
        (m.level, m.name): m.value for m in assessment.measurements if m.name in Indices._fields
    }


def damaged(image):
    def decode():
        raise Declined("The image is cut short.")

    return replace(image, decode=decode)


def moved_aside(image):
    origin = tuple(np.add(image.plane.origin_mm, (60, 0, 0)))
    return replace(image, plane=replace(image.plane, origin_mm=origin))


def test_the_phantom_comes_back_within_three_percent_at_every_level(study):
    result = model().assess(study)
    assert indices(result) == pytest.approx(indices(phantom("lumbar").truth), rel=0.03)
    assert [mark.name for mark in result.landmarks] == list(LEVELS)
    level = ["measured", "supporting", "supporting"]
    assert [view.role for view in result.views] == [*level * 5, "overview"]
    assert all(m.interval[0] <= m.value < m.interval[1] for m in result.measurements)
    assert all(m.value < 4 for m in result.measurements if m.name == "slice_tilt")
    assert sum(m.second_reading is not None for m in result.measurements) == 20
    assert [m.value for m in LUMBAR.measure(result)] == [m.value for m in result.measurements]


@pytest.mark.parametrize("way", STORAGE)
def test_storage_does_not_change_the_values(study, way):
    image = study.axial[2].slices[1]
    expected = indices(model().assess(alone(image)))
    assert indices(model().assess(alone(STORAGE[way](image)))) == pytest.approx(expected, rel=0.03)


def test_the_spine_is_found_off_centre_in_a_turned_field_of_oblong_pixels(study):
    image = study.axial[2].slices[1]
    steps = rotation(130) * (0.8, 1.3)
    pixels = resample(image.pixels, np.c_[steps, (160, 160) - steps @ (420, 110)], (560, 330))
    right, down = np.c_[rotation(130).T, (0, 0)]
    moved = mr_slice(pixels, spacing_mm=(0.8 * 0.625, 1.3 * 0.625), right=right, down=down)
    expected = indices(model().assess(alone(image)))
    assert indices(model().assess(alone(moved))) == pytest.approx(expected, rel=0.03)


def test_a_disc_wider_than_the_usual_patch_is_outlined_whole():
    wide = AxialPhantom(disc_mm=(77, 51), sac_mm=(18, 13))
    pixels = wide.draw(Canvas((320, 320), 0.6875), np.random.default_rng(0))
    found = indices(model().assess(alone(mr_slice(pixels))))
    assert found[None, "disc_area"] == pytest.approx(area(wide.disc.polygon()), rel=0.03)


def test_the_smallest_sac_may_be_on_another_slice_of_the_level(study):
    first, middle, last = study.axial[2].slices
    result = model().assess(
        alone(replace(first, decode=study.axial[3].slices[1].decode), middle, last)
    )
    values = {m.name: m for m in result.measurements}
    assert values["dural_sac_min_area"].image_uid == first.uid
    assert values["dural_sac_min_area"].value < 75 < values["dural_sac_area"].value
    titles = [view.title for view in result.views]
    assert titles == ["Disc 1", "Disc 1, 4 mm lower", "Disc 1, 4 mm higher"]


def test_a_slice_between_two_levels_serves_only_one(study):
    pixels = study.axial[2].slices[1].pixels
    slices = tuple(mr_slice(pixels, z, spacing_mm=0.625) for z in range(0, 41, 10))
    stack = Stack(slices=slices, contrast=Contrast.T2, series="series 1")
    answers = model().networks.read([Cut(stack, slices[3]), Cut(stack, slices[1])])
    result = assemble(answers, Plan((), (), (), ()), None, model().calibration)
    assert sorted(view.key for view in result.views) == sorted(image.key for image in slices)
    assert LUMBAR.measure(result)


def test_a_damaged_slice_costs_only_its_own_level(study):
    slab = replace(study.axial[3], slices=tuple(map(damaged, study.axial[3].slices)))
    result = model().assess(replace(study, axial=(slab, study.axial[4])))
    assert {m.level for m in result.measurements} == {"L5-S1"}
    assert "L4-L5 was not measured. The image is cut short." in result.notes


def test_an_unnumbered_disc_that_is_left_out_keeps_its_place_in_the_count(study):
    slab = replace(study.axial[3], slices=tuple(map(damaged, study.axial[3].slices)))
    result = model().assess(MRStudy(axial=(study.axial[2], slab, study.axial[4])))
    assert [view.title for view in result.views if view.role == "measured"] == ["Disc 1", "Disc 3"]
    assert result.unmeasured == ("Disc 2",)


def test_a_disc_is_measured_on_the_next_stack_where_the_preferred_one_fails(study):
    slab = study.axial[3]
    blank = tuple(replace(image, decode=lambda: np.zeros((320, 320))) for image in slab.slices)
    t1 = replace(slab, contrast=Contrast.T1, series="series 9")
    result = model().assess(replace(study, axial=(replace(slab, slices=blank), t1)))
    assert {m.contrast for m in result.measurements} == {Contrast.T1}
    assert "Measured on series 9 (T1)." in result.notes


@pytest.mark.parametrize(
    "spoil",
    [
        lambda stack: replace(stack, slices=tuple(map(damaged, stack.slices))),
        lambda stack: replace(stack, frame_of_reference="1.2.3"),
        lambda stack: replace(
            stack,
            slices=tuple(replace(s, decode=lambda: np.ones((384, 288))) for s in stack.slices),
        ),
        lambda stack: replace(stack, slices=tuple(map(moved_aside, stack.slices))),
    ],
    ids=["damaged", "another frame", "blank", "elsewhere"],
)
def test_an_unusable_sagittal_series_leaves_the_slabs_unnumbered(study, spoil):
    result = model().assess(MRStudy(axial=study.axial[3:], sagittal=(spoil(study.sagittal[0]),)))
    measured = [(view.title, view.level) for view in result.views if view.role == "measured"]
    assert measured == [("Disc 1", None), ("Disc 2", None)]
    assert "not numbered" in result.notes[0]


def test_a_long_stack_without_a_sagittal_series_is_declined_as_a_spine(study):
    pixels = study.axial[2].slices[1].pixels
    with pytest.raises(Declined, match="send the study with a sagittal series") as declined:
        model().assess(alone(*(mr_slice(pixels, 5.0 * n) for n in range(20))))
    assert declined.value.of_spine


def test_a_slab_through_a_vertebra_is_declined_however_like_a_disc_it_looks(study):
    between = (study.axial[2].slices[1].centre_mm + study.axial[3].slices[1].centre_mm) / 2
    image = mr_slice(study.axial[2].slices[1].pixels, centre_mm=between)
    with pytest.raises(Declined, match="No axial slice goes through"):
        model().assess(replace(study, axial=(replace(study.axial[2], slices=(image,)),)))


def test_a_disc_that_runs_off_the_field_is_declined(study):
    image = study.axial[2].slices[1]
    with pytest.raises(Declined):
        model().assess(alone(mr_slice(image.pixels[:, 135:], spacing_mm=0.625)))


def test_what_is_no_lumbar_disc_is_declined_and_not_taken_for_a_spine(study):
    rng = np.random.default_rng(1)
    pictures = [np.zeros((256, 256)), np.full((3, 3), 7), rng.random((256, 256))]
    pictures += [negatives.draw_other(Canvas((256, 256), 0.6875), rng) for _ in range(12)]
    images = [mr_slice(pixels) for pixels in pictures]
    images.append(mr_slice(study.axial[2].slices[1].pixels, spacing_mm=0.3))  # a neck's size
    for image in images:
        with pytest.raises(Declined, match="do not look like lumbar") as declined:
            model().assess(alone(image))
        assert not declined.value.of_spine


def test_a_second_reader_that_disagrees_is_reported(study):
    limits = model().calibration.t2
    strict = limits.model_copy(update={"agreement": Indices(99, 0, 99, 9999)})
    fussy = replace(model(), calibration=model().calibration.model_copy(update={"t2": strict}))
    result = fussy.assess(alone(study.axial[2].slices[1]))
    assert (
        "Disc 1: the two models disagree on the dural sac area; check the outlines." in result.notes
    )
    assert [m.name for m in result.measurements if m.notes] == ["dural_sac_area"]


def test_intervals_are_wider_on_t2_than_on_t1():
    calibration = model().calibration
    assert (np.array(calibration.t2.interval) > 1.4 * np.array(calibration.t1.interval)).all()


@pytest.mark.cuda
def test_cuda_gives_the_values_of_the_processor(study):
    ours, theirs = (model(device).assess(study) for device in ("cuda", "cpu"))
    assert indices(ours) == pytest.approx(indices(theirs), rel=0.005)
    seconds = [
        [m.second_reading.value for m in r.measurements if m.second_reading] for r in (ours, theirs)
    ]
    assert seconds[0] == pytest.approx(seconds[1], rel=0.01)


def test_real_test_patients_are_measured_close_to_their_labels(data):
    cases = [case for case in data.axial("test") if case.contrast is Contrast.T1][::3]
    outcomes = accuracy.run(model(), cases)
    errors = np.abs([[each.error(name) for name in Indices._fields] for each in outcomes])
    assert len(outcomes) >= 0.98 * len(cases)
    assert (errors.mean(axis=0) < (0.6, 8, 0.8, 30)).all()


def test_every_disc_of_the_real_test_patients_is_numbered_right(data):
    discs = [
        d for case in data.sagittal("test") for d in check_numbering(model().networks.discs, case)
    ]
    assert len(discs) == 30
    assert all(disc.offset_mm is not None and disc.offset_mm < 2.5 for disc in discs)


def test_real_discs_are_not_numbered_with_the_sacrum_out_of_view(data):
    for case in data.sagittal("validation"):
        rows = int(case.discs[1].centre[1] / case.pixel_mm) + 35
        column = find_column(
            model().networks.discs,
            replace(case, images=tuple(i[:rows] for i in case.images)).as_stack(),
        )
        assert not column.numbered


def test_a_real_sagittal_series_is_numbered_alike_when_stored_transposed(data):
    stack = data.sagittal("validation")[0].as_stack()
    turned = tuple(restored(s, s.pixels.T, [(0, 0), (0, 1), (1, 0)]) for s in stack.slices)
    centres = [
        [disc.centre_mm for disc in find_column(model().networks.discs, each).discs if disc.level]
        for each in (stack, replace(stack, slices=turned))
    ]
    assert len(centres[0]) == 5
    assert np.allclose(*centres, atol=0.5)
