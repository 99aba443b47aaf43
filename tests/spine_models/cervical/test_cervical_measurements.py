import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spine_models.cervical.calibration import Calibration, Doubt
from spine_models.cervical.kind import CERVICAL
from spine_models.cervical.measure import landmarks_of, measure, renumber
from spine_models.cervical.motion import positions
from spine_models.findings import Declined, Markup, Position, Scale, Shape, View
from spine_models.geometry import angle_deg
from spine_models.thresholds import flag

FLEXION, NEUTRAL, EXTENSION, UNKNOWN = (
    Position[name] for name in ("FLEXION", "NEUTRAL", "EXTENSION", "UNKNOWN")
)


def neck(disc_deg=0.0):
    """Bodies 16 by 14 mm, facing right, with 4 mm between their posterior corners."""
    rear, angle, corners = np.array([100.0, 50.0]), 0.0, []
    for index in range(11):
        forward = np.array([np.cos(angle), np.sin(angle)])
        corners.append([rear, rear + 16 * forward])
        rear = rear + np.array([-forward[1], forward[0]]) * (14 if index % 2 else 4)
        angle += 0 if index % 2 else np.radians(disc_deg)
    return np.array(corners)


def film(corners, uid="1", **view):
    view = View(image_uid=uid, title=uid, **{"spacing_mm": (1, 1), "scale": Scale.DETECTOR} | view)
    return Markup(views=(view,), landmarks=landmarks_of(view, corners))


def together(*films):
    return Markup(
        views=[view for one in films for view in one.views],
        landmarks=[mark for one in films for mark in one.landmarks],
    )


def measured(markup):
    return {(m.name, m.level): m for m in measure(markup)}


def values(markup):
    return {key: m.value for key, m in measured(markup).items()}


def test_a_neck_of_known_size_gives_its_dimensions():
    found = values(film(neck()))
    assert len(found) == 39
    assert found["disc_height_anterior", "C4-C5"] == pytest.approx(4)
    assert found["vertebral_height_posterior", "C7"] == pytest.approx(14)
    assert found["fsu_height", "C6-C7"] == pytest.approx(32)


@pytest.mark.parametrize(("sign", "word"), [(1, "lordosis"), (-1, "kyphosis")])
def test_discs_that_open_to_the_front_are_lordosis(sign, word):
    found = measured(film(neck(4 * sign)))
    wedge = found["disc_height_anterior", "C3-C4"].value - 4
    assert np.sign(wedge) == sign
    assert found["cobb_angle", "C2-C7"].text == f"{20 * sign:.1f}° {word}"
    assert found["disc_angle", "C3-C4"].value == pytest.approx(4 * sign, abs=0.02)
    assert found["c7_slope", "C7"].value == pytest.approx(20 * sign, abs=0.02)
    assert np.sign(found["sagittal_vertical_axis", "C2-C7"].value - 8) == sign


@pytest.mark.parametrize(
    ("slip", "flags"), [(1.9, ()), (2.5, ("above 2 mm",)), (-4, ("above 3.5 mm", "above 2 mm"))]
)
def test_listhesis_is_positive_forward_and_flagged_either_way(slip, flags):
    corners = neck()
    corners[:5, :, 0] += slip
    listhesis = measured(film(corners))["listhesis", "C4-C5"]
    assert listhesis.value == pytest.approx(slip)
    assert flag(listhesis, CERVICAL.thresholds).flags == flags


@given(st.floats(-6, 8), st.floats(0.1, 0.8), st.floats(0.1, 0.8), st.sampled_from([1, -1]))
def test_facing_and_pixel_shape_change_no_value_and_the_points_give_it(angle, x, y, facing):
    spacing = np.array([x, y])
    markup = film((neck(angle) * (facing, 1) + (300, 0)) / spacing, spacing_mm=(x, y))
    assert values(markup) == pytest.approx(values(film(neck(angle))), abs=0.02)
    for m in measure(markup):
        lines = np.diff(np.reshape(m.points, (-1, 2, 2)) * spacing, axis=1)[:, 0]
        drawn = (
            angle_deg(*lines) if m.shape is Shape.ANGLE else np.linalg.norm(lines, axis=1).mean()
        )
        assert abs(drawn) == pytest.approx(abs(m.value), abs=0.02)


def test_without_a_spacing_there_are_only_angles_and_they_allow_for_the_pixels_shape():
    markup = film(neck(4) / (1, 2), spacing_mm=None, scale=None, pixel_aspect=2)
    assert {m.unit for m in measure(markup)} == {"deg"}
    assert values(markup)["cobb_angle", "C2-C7"] == pytest.approx(20, abs=0.02)


def test_a_hidden_endplate_takes_only_its_own_measurements_with_it():
    corners = neck()
    corners[10] = np.nan
    assert values(film(neck())).keys() - values(film(corners)).keys() == {
        ("cobb_angle_lower", "C2-C7"),
        ("fsu_height", "C6-C7"),
        ("vertebral_height_anterior", "C7"),
        ("vertebral_height_posterior", "C7"),
    }


def test_slopes_say_what_they_assume():
    def notes(**view):
        return measured(film(neck(), **view))["c2_slope", "C2"].notes

    assert notes() == ("Assumes that the neck was upright and neutral.",)
    assert notes(upright=True) == ("Assumes that the neck was neutral.",)
    assert notes(upright=True, position=NEUTRAL) == ()


@pytest.mark.parametrize(
    "markup",
    [film(neck(), upright=False), film(neck(), position=FLEXION), film(neck()[..., ::-1])],
    ids=["supine", "flexed", "sideways"],
)
def test_slopes_and_the_axis_need_an_upright_neutral_neck(markup):
    names = {m.name for m in measure(markup)}
    assert "cobb_angle" in names
    assert not names & {"c2_slope", "c7_slope", "sagittal_vertical_axis"}


@pytest.mark.parametrize(
    ("angles", "coded", "expected"),
    [
        ([4], [UNKNOWN], [UNKNOWN]),
        ([4, 2.1], [UNKNOWN] * 2, [UNKNOWN] * 2),
        ([4, 1.9], [UNKNOWN] * 2, [EXTENSION, FLEXION]),
        ([2, 6, -3], [UNKNOWN] * 3, [NEUTRAL, EXTENSION, FLEXION]),
        ([2, 6], [NEUTRAL, UNKNOWN], [NEUTRAL, EXTENSION]),
        ([6, 2], [FLEXION, UNKNOWN], [FLEXION, UNKNOWN]),
    ],
)
def test_films_are_named_by_their_curve_unless_the_header_names_them(angles, coded, expected):
    facings = [(-1) ** index for index in range(len(angles))]
    necks = [neck(angle) * (facing, 1) for angle, facing in zip(angles, facings, strict=True)]
    assert positions(coded, necks, facings) == expected


def test_films_are_compared_over_the_vertebrae_that_all_of_them_show():
    flexed = neck(-2)
    flexed[7:] = np.nan
    assert positions([UNKNOWN] * 2, [flexed, neck(5)], [1, 1]) == [FLEXION, EXTENSION]


def moving(extension_deg, **flexion_view):
    flexed = neck()
    flexed[:3, :, 0] += 3
    return together(
        film(flexed, "1", position=FLEXION, **flexion_view),
        film(neck(extension_deg), "2", position=EXTENSION),
    )


def test_motion_is_extension_minus_flexion():
    found = measured(moving(6))
    assert found["range_of_motion", "C2-C7"].value == pytest.approx(30, abs=0.02)
    assert found["translation", "C3-C4"].value == pytest.approx(-3 - 4 * np.sin(0.105), abs=0.02)
    assert not found["translation", "C3-C4"].notes
    assert "too little motion" in measured(moving(4))["translation", "C3-C4"].notes[0]


def test_lengths_on_different_scales_are_not_subtracted():
    names = {m.name for m in measure(moving(6, scale=Scale.CALIBRATED))}
    assert "range_of_motion" in names
    assert "translation" not in names


def test_a_range_of_motion_is_as_uncertain_as_both_its_films():
    markup = moving(6)
    spreads = [Doubt(np.full((11, 2), spread), 1) for spread in (3, 4)]
    doubts = {view.key: doubt for view, doubt in zip(markup.views, spreads, strict=True)}
    found = Calibration(half_widths={"cobb_angle": 1}).with_intervals(measure(markup), doubts)
    intervals = [m.interval for m in found if m.interval]
    np.testing.assert_allclose(intervals, [(-3, 3), (26, 34), (25, 35)], atol=0.02)


def test_renumbering_moves_each_measurement_and_drops_what_leaves_the_neck():
    corners = neck()
    corners[:3, :, 0] += 3
    lower = values(renumber(film(corners), 1))
    assert lower["listhesis", "C4-C5"] == pytest.approx(3)
    assert ("cobb_angle", "C2-C7") not in lower
    assert values(renumber(film(corners), -1))["listhesis", "C2-C3"] == pytest.approx(3)


@pytest.mark.parametrize("fault", ["sides", "ends", "same point", "too few"])
def test_impossible_corners_are_declined(fault):
    corners = neck()
    match fault:
        case "sides":
            corners[4] = corners[4, ::-1]
        case "ends":
            corners[[3, 4]] = corners[[4, 3]]
        case "same point":
            corners[4, 1] = corners[4, 0]
        case "too few":
            corners[1:] = np.nan
    with pytest.raises(Declined, match="corners"):
        measure(film(corners))
