import random

import numpy as np
import pytest

from dicom_node.images.mr import select_mr
from spine_models.findings import Contrast
from tests.support.studies import enhanced, mr_slice, mr_study, texture

PIXELS = texture()
SHARED = {"StudyInstanceUID": "1.2.3", "FrameOfReferenceUID": "1.2.4"}


def slab(z_mm, count=3, tilt_deg=0, step_mm=4.4):
    tilt = np.radians(tilt_deg)
    down, normal = (0, np.cos(tilt), np.sin(tilt)), np.array([0, -np.sin(tilt), np.cos(tilt)])
    steps = (np.arange(count) - (count - 1) / 2) * step_mm
    return [mr_slice(PIXELS, down=down, centre_mm=(0, 0, z_mm) + step * normal) for step in steps]


def sagittal(count=5):
    plane = {"right": (0, 1, 0), "down": (0, 0, -1)}
    return [mr_slice(PIXELS, centre_mm=(4.4 * i, 0, 0), **plane) for i in range(count)]


def series(number, slices, contrast=Contrast.T2, **attributes):
    return mr_study(slices, contrast, SeriesNumber=number, **SHARED, **attributes)


def lengths(choice):
    return [len(stack.slices) for stack in choice.study.axial]


def chosen(choice):
    return {stack.series for stack in choice.study.axial}


def test_angled_slabs_of_one_series_become_stacks_whatever_the_instance_order(sources):
    slabs = [slab(70, 3, -5), slab(35, 5, 10), slab(0, 4, 55)]
    slices = [image for images in slabs for image in images]
    random.Random(0).shuffle(slices)
    found = select_mr(sources(series(1, slices))).study.axial
    assert [[i.uid for i in s.slices] for s in found] == [[i.uid for i in s] for s in slabs]


@pytest.mark.parametrize(("count", "step_mm"), [(1, 4), (3, 4), (5, 4), (5, 5), (3, 4.4)])
def test_parallel_slabs_are_told_apart_by_their_gaps(sources, count, step_mm):
    slices = [image for z in (0, 35, 70) for image in slab(z, count, step_mm=step_mm)]
    assert lengths(select_mr(sources(series(1, slices)))) == [count] * 3


@pytest.mark.parametrize("missing", [{7}, {5, 6, 7, 13}])
def test_straight_stack_that_lacks_slices_is_not_taken_for_slabs(sources, missing):
    slices = [image for index, image in enumerate(slab(0, 15)) if index not in missing]
    choice = select_mr(sources(series(1, slices) + series(2, sagittal())))
    assert lengths(choice) == [len(slices)]
    assert choice.unfinished


def test_study_is_unfinished_until_its_sagittal_series_comes(sources):
    axial = series(1, slab(0))
    assert select_mr(sources(axial)).unfinished
    assert not select_mr(sources(axial + series(2, sagittal()))).unfinished


def test_slab_stays_whole_where_each_image_has_its_own_frame_of_reference(sources):
    datasets = series(1, slab(0))
    for number, dataset in enumerate(datasets):
        dataset.FrameOfReferenceUID = f"1.2.4.{number}"
    (stack,) = select_mr(sources(datasets)).study.axial
    assert (len(stack.slices), stack.frame_of_reference) == (3, None)


def test_of_two_images_in_one_place_the_later_is_used_and_the_result_says_so(sources):
    first, again = slab(0), slab(0)
    choice = select_mr(sources(series(1, first + again)))
    assert [image.uid for image in choice.study.axial[0].slices] == [i.uid for i in again]
    assert "Passed over 3 images of series 1. A later image" in choice.notes[-1]


def test_one_series_a_level_keeps_every_level(sources):
    datasets = [d for number in (1, 2, 3) for d in series(number, slab(35 * number))]
    assert len(chosen(select_mr(sources(datasets)))) == 3


def test_t2_is_preferred_and_the_result_says_what_was_passed_over(sources):
    choice = select_mr(sources(series(1, slab(0)) + series(2, slab(0), Contrast.T1)))
    assert chosen(choice) == {"series 1"}
    assert any("series 2" in note and "T2 before T1" in note for note in choice.notes)


def test_slabs_stay_beside_a_preferred_straight_stack(sources):
    choice = select_mr(sources(series(1, slab(0, 25)) + series(2, slab(0), Contrast.T1)))
    assert [stack.contrast for stack in choice.study.axial] == [Contrast.T2, Contrast.T1]


def test_repeat_wins_over_the_first_try_and_over_a_derived_copy(sources):
    derived = series(9, slab(0), ImageType=["DERIVED", "SECONDARY"])
    choice = select_mr(sources(series(3, slab(0)) + series(4, slab(1)) + derived))
    assert chosen(choice) == {"series 4"}


def test_of_two_echoes_in_one_series_the_t2_is_used(sources):
    shared = {"SeriesInstanceUID": "1.2.5", "RepetitionTime": 3000}
    late, early = (series(1, slab(0), EchoTime=echo, **shared) for echo in (100, 15))
    (stack,) = select_mr(sources(late + early)).study.axial
    assert [image.uid for image in stack.slices] == [dataset.SOPInstanceUID for dataset in late]


def test_dixon_in_phase_is_used(sources):
    parts = enumerate(("IN_PHASE", "WATER", "FAT", "OUT_PHASE"), start=1)
    kind = ["DERIVED", "PRIMARY", "DIXON"]
    datasets = [d for n, part in parts for d in series(n, slab(0), ImageType=[*kind, part])]
    assert chosen(select_mr(sources(datasets))) == {"series 1"}


def test_dixon_parts_are_known_by_their_scan_options_too(sources):
    parts = enumerate(("PFP", "DIXW", "DIXF"), start=1)
    datasets = [d for n, part in parts for d in series(n, slab(0), ScanOptions=part)]
    assert chosen(select_mr(sources(datasets))) == {"series 1"}


def test_three_plane_localiser_is_not_measured(sources):
    coronal = mr_slice(PIXELS, down=(0, 0, -1))
    choice = select_mr(sources(series(1, [*slab(0), *sagittal(), coronal])))
    assert choice.study is None
    assert "localiser" in choice.notes[0]


@pytest.mark.parametrize(
    ("attributes", "contrast"),
    [
        ({"EchoTime": 70, "RepetitionTime": 1500}, Contrast.T2),
        ({"EchoTime": 120, "RepetitionTime": 1200, "MRAcquisitionType": "3D"}, Contrast.T2),
        ({"InversionTime": 0, "SeriesDescription": "T1 SAG"}, Contrast.T2),
        ({"EchoTime": 12, "RepetitionTime": 700}, Contrast.T1),
        ({"EchoTime": None, "RepetitionTime": None}, Contrast.UNKNOWN),
        ({"EchoTime": 120, "RepetitionTime": 1200}, None),
        ({"InversionTime": 160}, None),
        ({"InversionTime": 2500}, None),
        ({"EchoTime": 25}, None),
        ({"ScanningSequence": "GR", "EchoTime": 14, "RepetitionTime": 600}, None),
        ({"ScanningSequence": ["EP", "SE"]}, None),
    ],
)
def test_contrast_comes_from_the_timings(sources, attributes, contrast):
    study = select_mr(sources(series(1, slab(0, 1), **attributes))).study
    assert (study and study.axial[0].contrast) == contrast


@pytest.mark.parametrize(
    ("attributes", "word"),
    [
        ({"ImagePositionPatient": None}, "geometry"),
        ({"ImageOrientationPatient": [1, 0, 0]}, "geometry"),
        ({"PixelSpacing": [0, 0]}, "geometry"),
        ({"ImageOrientationPatient": [1, 0, 0, 1, 0, 0]}, "perpendicular"),
        ({"PixelSpacing": [9, 9]}, "spacing"),
        ({"Rows": 60000, "Columns": 60000}, "pixels"),
        ({"NumberOfFrames": 10**9}, "frames"),
        ({"PhotometricInterpretation": "PALETTE COLOR"}, "greyscale"),
    ],
)
def test_unusable_image_gives_its_reason(sources, attributes, word):
    choice = select_mr(sources(series(1, slab(0, 1), **attributes)))
    assert choice.study is None
    assert word in choice.reason


def test_enhanced_mr_gives_the_same_slices_as_classic(sources):
    slices = [mr_slice(texture(seed=z), z, spacing_mm=(0.5, 0.8)) for z in (8, 0, 4)]
    classic = series(1, slices)
    (expected,) = select_mr(sources(classic)).study.axial
    (stack,) = select_mr(sources([enhanced(classic)])).study.axial
    assert [image.frame for image in stack.slices] == [2, 3, 1]
    assert stack.contrast is Contrast.T2
    assert stack.slices[0].plane.spacing_mm == (0.5, 0.8)
    for image, other in zip(stack.slices, expected.slices, strict=True):
        assert image.plane == other.plane
        assert np.array_equal(image.pixels, other.pixels)
