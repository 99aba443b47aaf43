import pytest

from spine_models.comparison import compare
from spine_models.findings import Findings, View
from tests.support.findings import measured


def study(*measurements):
    return Findings(
        study_uid="1.2",
        kind="test",
        title="Test",
        status="measured",
        views=[View(image_uid="1.2.3", title="Only")],
        measurements=measurements,
    )


def area(value, reach=10, level="L4-L5", **fields):
    interval = reach and (value - reach, value + reach)
    fields = {"contrast": "T2", "headline": True} | fields
    return measured("area", level, value, "mm2", interval=interval, **fields)


def cobb(value, **fields):
    fields = {"quantity": "cobb_angle", "structure": "spine", "position": "neutral"} | fields
    return measured("cobb_angle", "C2-C7", value, "deg", interval=(value - 1, value + 1), **fields)


def height(scale):
    return measured("height", "C5", 14, "mm", structure="vertebra", scale=scale)


def change(now, before):
    return compare(study(now), study(before), "2020-01-31").measurements[0].change


@pytest.mark.parametrize(
    ("now", "before", "significant"),
    [
        (area(100), area(119), False),
        (area(100), area(121), True),
        (area(121), area(100), True),
        (area(100, 30), area(135), False),
        (area(100, None), area(119), False),
        (area(100, None), area(121), True),
        (area(100, None), area(200, None), None),
        (cobb(10), cobb(14.9), False),
        (cobb(10), cobb(15.1), True),
        (cobb(3), cobb(-3), True),
    ],
)
def test_a_difference_is_a_change_only_beyond_both_intervals(now, before, significant):
    found = change(now, before)
    assert (found.prior_value, found.significant) == (before.value, significant)


@pytest.mark.parametrize(
    ("now", "before"),
    [
        (area(100), area(200, contrast="T1")),
        (area(100, contrast="unknown"), area(200, contrast="unknown")),
        (area(100), area(200, level="L3-L4")),
        (area(100, level=None), area(200, level=None)),
        (cobb(10), cobb(30, position="extension")),
        (cobb(10), cobb(30, position="unknown")),
        (height("calibrated"), height("at the detector")),
    ],
)
def test_values_on_different_footings_are_not_compared_and_the_result_says_so(now, before):
    compared = compare(study(now), study(before), "2020-01-31")
    assert compared.measurements[0].change is None
    assert "2020-01-31 was not compared" in compared.notes[-1]


def test_angles_are_compared_whatever_the_scale():
    assert change(cobb(10, scale="calibrated"), cobb(20, scale="at the detector")).significant


def test_two_films_in_one_position_are_not_paired_by_guess():
    compared = compare(study(cobb(10)), study(cobb(10), cobb(30)), None)
    assert compared.measurements[0].change is None


def test_a_long_list_of_changes_is_cut_short_but_keeps_the_headline():
    def values(size):
        lesser = [area(size, level=f"T{n}-T{n + 1}", headline=False) for n in range(1, 9)]
        return study(*lesser, area(size + 1))

    summary = compare(values(100), values(200), None).summary
    assert "L4-L5 from 201 mm² to 101 mm²" in summary and summary.endswith("; and 3 more.")


def test_a_prior_without_values_changes_nothing():
    prior = Findings(study_uid="1", kind="test", title="Test", status="declined", reason="No.")
    assert compare(study(area(100)), prior, None) == study(area(100))


@pytest.mark.parametrize(
    ("before", "words"),
    [
        (150, "Changed since 2020-01-31: L4-L5 area from 150 mm² to 100 mm²."),
        (105, "No compared value has changed by more than its error since 2020-01-31."),
    ],
)
def test_the_summary_states_the_comparison(before, words):
    assert compare(study(area(100)), study(area(before)), "2020-01-31").summary.endswith(words)


def test_another_tilt_of_the_slice_is_no_change_in_the_patient():
    now, before = (
        study(measured("slice_tilt", "L5-S1", v, "deg", interval=(v - 1, v + 1), contrast="T2"))
        for v in (2, 15)
    )
    assert compare(now, before, "2024-01-01").measurements[0].change is None
