import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from spine_models.cervical.anatomy import typical_corners
from spine_models.cervical.counting import count_down
from spine_models.cervical.drawing import draw_neck
from spine_models.cervical.evidence import reportable
from spine_models.cervical.kind import CERVICAL
from spine_models.cervical.measure import corners_on
from spine_models.findings import Declined, Position, Scale
from spine_models.inputs import Radiograph, RadiographStudy
from spine_models.networks.dekr import NFDEKR, Architecture
from tests.support.studies import real_pixels

SPACING_MM = 0.3
DRAWING = draw_neck(0, SPACING_MM)
CORNERS = DRAWING.corners[:11]


def film(pixels, uid="1", **fields):
    defaults = {"spacing_mm": (SPACING_MM, SPACING_MM), "scale": Scale.DETECTOR}
    pixels = np.ascontiguousarray(pixels, np.float32)
    return Radiograph(uid=uid, shape=pixels.shape, decode=lambda: pixels, **defaults | fields)


def assess(model, *films):
    return model.assess(RadiographStudy(films=films))


def corners(assessment):
    return corners_on(assessment.views[0], assessment)


def cobb(assessment):
    return next(m for m in assessment.measurements if m.name == "cobb_angle")


@pytest.fixture(scope="module")
def evidence(model):
    return model.examine(film(DRAWING.pixels))


def test_the_kind_its_phantom_and_its_geometry_need_no_torch():
    code = "import sys, spine_models.cervical.kind as k; k.CERVICAL.phantom(0); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "torch" not in modules


def test_phantoms_are_measured_within_half_a_millimetre_and_a_degree_and_a_half(model):
    errors_mm, errors_deg = [], []
    for phantom in map(CERVICAL.phantom, range(4)):
        found = model.assess(phantom.study)
        errors_mm += [np.linalg.norm(corners(found) - corners(phantom.truth), axis=-1) * SPACING_MM]
        errors_deg += [abs(cobb(found).value - cobb(phantom.truth).value)]
        assert all(m.interval[0] < m.value < m.interval[1] for m in found.measurements)
    assert np.mean(errors_mm) < 0.5
    assert np.mean(errors_deg) < 1.5


@pytest.mark.parametrize(
    ("pixels", "expected", "fields"),
    [
        (DRAWING.pixels[:, ::-1], CORNERS * (-1, 1) + (600, 0), {}),
        (DRAWING.pixels.T, CORNERS[..., ::-1], {}),
        (DRAWING.pixels * 4000 - 9000, CORNERS, {}),
        (np.pad(DRAWING.pixels, ((50, 1900), (200, 200))), CORNERS + np.array([200, 50]), {}),
        (DRAWING.pixels.repeat(2, axis=0), CORNERS * (1, 2), {"spacing_mm": (0.3, 0.15)}),
        (cv2.resize(DRAWING.pixels, None, fx=5, fy=5), CORNERS * 5, {}),
    ],
    ids=["facing left", "sideways", "other range", "whole spine", "flat pixels", "4000 px"],
)
def test_corners_land_on_the_source_image_however_it_is_laid_out(model, pixels, expected, fields):
    found = corners(assess(model, film(pixels, **fields)))
    neck_length = np.linalg.norm(expected[9, 0] - expected[0, 0])
    assert np.linalg.norm(found - expected, axis=-1).mean() < neck_length * 0.6 / 80


@pytest.mark.parametrize("cover", ["shoulder", "edge of the film"])
def test_hidden_vertebrae_are_left_out_and_the_rest_reported(model, cover):
    row = int(CORNERS[7:9, :, 1].mean())  # the middle of C6
    pixels = DRAWING.pixels.copy()
    pixels[row:] = np.random.default_rng(0).normal(0.9, 0.004, pixels[row:].shape)
    found = assess(model, film(pixels if cover == "shoulder" else pixels[:row]))
    assert np.isnan(corners(found)[8:]).all()
    assert np.abs(corners(found) - CORNERS)[:6].max() * SPACING_MM < 1.5
    assert "cobb_angle" not in {m.name for m in found.measurements}
    assert "C7 upper" in found.notes[0]


@pytest.mark.parametrize("spacing_mm", [0.1, 0.8])
def test_an_impossible_spacing_gives_angles_only(model, evidence, spacing_mm):
    wrong = film(DRAWING.pixels, spacing_mm=(spacing_mm, spacing_mm))
    found = model.report([model.neck(wrong, evidence)])
    assert {m.unit for m in found.measurements} == {"deg"}
    assert found.views[0].spacing_mm is None
    assert "cannot be right" in found.notes[0]


def test_a_neck_without_its_top_is_declined_rather_than_misnumbered(model):
    with pytest.raises(Declined):
        assess(model, film(DRAWING.pixels[int(CORNERS[1:3, :, 1].mean()) :]))


@pytest.mark.parametrize("shape", [(300, 300), (8, 8), (64, 4000)])
def test_a_blank_film_is_not_a_spine(model, shape):
    with pytest.raises(Declined, match="No film shows") as caught:
        assess(model, film(np.ones(shape)))
    assert not caught.value.of_spine


def test_a_damaged_film_is_noted_and_the_others_are_measured(model):
    def damaged():
        raise Declined("The image is cut short.")

    broken = replace(film(DRAWING.pixels, "2"), decode=damaged)
    found = assess(model, broken, film(DRAWING.pixels, spacing_mm=None, scale=None))
    assert {m.unit for m in found.measurements} == {"deg"}
    assert any("cut short" in note for note in found.notes)
    with pytest.raises(Declined, match="cut short"):
        assess(model, film(np.ones((8, 8))), broken)


@pytest.mark.parametrize(
    "change",
    [
        lambda e: {"anchor": 0.05},
        lambda e: {"named": e.named * 0.3},
        lambda e: {"regressed": e.regressed + 19 * e.frame.down},
        lambda e: {"rough": e.rough + 8 * e.frame.down},
    ],
    ids=["search network", "heatmaps", "offsets", "endplate network"],
)
def test_any_dissent_about_the_levels_declines_the_film(model, evidence, change):
    assert np.isfinite(reportable(evidence, model.calibration)).all()
    with pytest.raises(Declined, match="numbered") as caught:
        reportable(replace(evidence, **change(evidence)), model.calibration)
    assert caught.value.of_spine


def test_nothing_is_reported_below_a_skipped_vertebra(model, evidence):
    skipped = DRAWING.corners[[*range(6), *range(8, 13)]]
    agreed = replace(evidence, corners=skipped, rough=skipped, regressed=skipped)
    kept = np.isfinite(reportable(agreed, model.calibration)).all(axis=(1, 2))
    assert kept.tolist() == [True] * 6 + [False] * 5


def test_counting_does_not_give_two_discs_one_place():
    rows = torch.tensor(typical_corners()[..., 1].ravel() / 4 + 10).long()
    logits = torch.zeros(1, 22, 44, 24)
    logits[0, range(22), rows, 12] = 12
    logits[0, range(12, 16), rows[8:12], 12] = 13
    assert count_down(logits)[0].amax(dim=2).argmax(dim=1).tolist() == rows.tolist()


def test_real_flexion_and_extension_films_give_a_range_of_motion(model):
    films = [film(real_pixels(f"radiographs/images/{n}.png"), n) for n in ("027", "018", "031")]
    frontal = film(real_pixels("radiographs/images/046.jpg"), "046")
    films[1] = replace(films[1], position=Position.FLEXION)
    found = assess(model, frontal, *films)
    assert {view.image_uid for view in found.views} == {"027", "018", "031"}
    assert {Position.FLEXION, Position.EXTENSION} <= {view.position for view in found.views}
    motion = [m for m in found.measurements if m.name == "range_of_motion"]
    assert sum(m.value for m in motion if m.level != "C2-C7") > 10


@pytest.mark.parametrize("name", ["041.jpg", "124.jpg", "206.jpg", "241.jpg", "291.jpg"])
def test_other_real_views_are_declined(model, name):
    with pytest.raises(Declined, match="No film shows"):
        assess(model, film(real_pixels(f"radiographs/images/{name}")))


@pytest.mark.parametrize("pixels", [DRAWING.pixels, np.eye(512)], ids=["neck", "no neck"])
def test_a_film_costs_under_half_of_one_pass_of_the_papers_network(model, pixels):
    with torch.device("meta"), FlopCounterMode(display=False) as paper:
        NFDEKR(Architecture(offset_width=0), keypoints=20)(torch.zeros(1, 1, 512, 512))
    with FlopCounterMode(display=False) as ours:
        model.examine(film(pixels))
    assert 0 < ours.get_total_flops() < paper.get_total_flops() / 2


@pytest.mark.cuda
def test_half_precision_on_cuda_matches_the_cpu(model):
    on_cuda = assess(CERVICAL.load(CERVICAL.folder(), "cuda"), film(DRAWING.pixels))
    on_cpu = assess(model, film(DRAWING.pixels))
    assert np.abs(corners(on_cuda) - corners(on_cpu)).max() * SPACING_MM < 0.2
    assert cobb(on_cuda).value == pytest.approx(cobb(on_cpu).value, abs=0.5)
