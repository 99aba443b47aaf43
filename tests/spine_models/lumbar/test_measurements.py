import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spine_models.findings import Declined, Landmark, Markup, Outline, Structure, View
from spine_models.geometry import area, as_points, centroid
from spine_models.lumbar.canvas import Canvas, Oval, rotation
from spine_models.lumbar.contours import simplify, trace
from spine_models.lumbar.indices import Section
from spine_models.lumbar.measurements import measure, renumber

DISC = Oval((0, 0), (25, 18)).polygon()
SAC = Oval((0, 26), (8, 6)).polygon()


def markup(*slices, spacing_mm=(1, 1)):
    """Each slice is (level, role, sac), with its outlines in millimetres."""
    views, outlines = [], []
    for uid, (level, role, sac) in enumerate(slices):
        about = {"image_uid": str(uid)}
        views.append(
            View(**about, title=level or "Disc", level=level, role=role, spacing_mm=spacing_mm)
        )
        for structure, line in ((Structure.DISC, DISC), (Structure.DURAL_SAC, sac)):
            outlines.append(
                Outline(**about, structure=structure, points=as_points(line / spacing_mm))
            )
    return Markup(views=tuple(views), outlines=tuple(outlines))


@given(st.floats(-180, 180), st.floats(0.3, 1.2), st.floats(0.3, 1.2))
def test_indices_follow_a_rotated_patient_on_pixels_of_any_shape(turn, across, down):
    section = Section(*(line @ rotation(turn).T / (across, down) for line in (DISC, SAC)))
    expected = (12, np.pi * 8 * 6, 36, np.pi * 25 * 18)
    assert section.indices((across, down)) == pytest.approx(expected, rel=1e-3)


def test_points_give_the_values():
    spacing = (0.5, 0.8)
    for value in measure(markup(("L4-L5", "measured", SAC), spacing_mm=spacing)):
        points = np.array(value.points) * spacing
        drawn = area(points) if value.shape == "outline" else np.linalg.norm(points[1] - points[0])
        assert drawn == pytest.approx(value.value, abs=0.01)


def test_chord_of_a_folded_sac_does_not_count_the_gap():
    sac = np.array(
        [(-9, 20), (4, 20), (4, 26), (-3, 26), (-3, 28), (9, 28), (9, 32), (-9, 32)], float
    )
    disc = DISC + centroid(sac) * (1, 0)
    assert Section(disc, sac).indices((1, 1)).dural_sac_diameter == pytest.approx(6)


def test_smallest_sac_is_sought_only_among_the_slices_of_its_own_disc():
    tight = Oval((0, 26), (4, 3)).polygon()
    values = measure(
        markup((None, "measured", SAC), (None, "supporting", tight), (None, "measured", SAC))
    )
    smallest = [(v.image_uid, round(v.value)) for v in values if v.name == "dural_sac_min_area"]
    assert smallest == [("1", 38), ("2", 151)]


@pytest.mark.parametrize(
    "sac", [SAC[:2], np.array([(0, 20), (9, 30), (9, 20), (-4, 30)]), np.zeros((5, 2))]
)
def test_an_outline_that_is_no_simple_loop_is_refused(sac):
    with pytest.raises(Declined, match="dural sac on L4-L5 must be a loop"):
        measure(markup(("L4-L5", "measured", sac)))


def test_one_level_on_two_slices_is_refused():
    with pytest.raises(Declined, match="both numbered L4-L5"):
        measure(markup(("L4-L5", "measured", SAC), ("L4-L5", "measured", SAC)))


def test_renumbering_moves_every_name_and_drops_what_leaves_the_lumbar_spine():
    marks = tuple(Landmark(image_uid="s", name=name, point=(1, 1)) for name in ("L4-L5", "L5-S1"))
    before = markup(("L4-L5", "measured", SAC), ("L5-S1", "measured", SAC))
    after = renumber(before.model_copy(update={"landmarks": marks}), 1)
    assert [(view.image_uid, view.level, view.title) for view in after.views] == [
        ("0", "L5-S1", "L5-S1")
    ]
    assert [mark.name for mark in after.landmarks] == ["L5-S1"]
    assert {outline.image_uid for outline in after.outlines} == {"0"}


def test_a_traced_outline_keeps_the_area_and_the_place_of_a_small_oval():
    canvas = Canvas((40, 40), 0.6875)
    canvas.fill(Oval((1.3, -2.1), (5.5, 4), 20), 1)
    outline = simplify(trace(canvas.pixels), 24)
    assert area(outline) * 0.6875**2 == pytest.approx(np.pi * 5.5 * 4, rel=0.01)
    assert centroid(outline) == pytest.approx(canvas.to_image((1.3, -2.1)), abs=0.02)
    mask = canvas.pixels > 0.5
    assert area(trace(mask)) == pytest.approx(mask.sum() - 0.5)
