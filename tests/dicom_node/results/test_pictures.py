from itertools import combinations

import numpy as np
import pytest
from PIL import Image, ImageFont
from scipy import ndimage

from dicom_node.results.marks import Pen, marks
from dicom_node.results.pictures import blocks
from dicom_node.results.pictures.figure import Figure
from dicom_node.results.pictures.sheets import overlay_picture, summary_picture
from dicom_node.results.pictures.viewport import fit
from spine_models.comparison import compare
from spine_models.findings import Reading, Review
from spine_models.inputs import Plane
from spine_models.sections import sections
from tests.support import findings as cases


@pytest.fixture
def sheets(monkeypatch):
    """The layout of each picture that is rendered."""
    seen, render = [], blocks.Block.render
    monkeypatch.setattr(blocks.Block, "render", lambda block: seen.append(block) or render(block))
    return seen


def share_of(colour, picture):
    return (np.asarray(picture) == colour).all(axis=-1).mean()


def busy(case):
    """With everything that can lengthen a cell or a footer."""
    extra = {
        "flags": ("above 1000 mm",),
        "second_reading": Reading(model="other", value=1, agrees=False),
    }
    compared = compare(case.findings, case.findings, "2020-01-31").measurements
    values = [m.model_copy(update=extra) if i % 7 == 0 else m for i, m in enumerate(compared)]
    review = Review(reader="R" * 300, verdict="accepted", comment="W" * 5000)
    return case.changed(measurements=values, review=review)


def unnumbered(case):
    views = [
        v.model_copy(update={"level": None, "title": "The same long title " * 3})
        for v in case.findings.views
    ]
    values = [m.model_copy(update={"level": None}) for m in case.findings.measurements]
    return case.changed(views=views, measurements=values)


def supported():
    """L3-L4, whose smallest sac is on a second slice."""
    case = cases.slices()
    middle, other, _ = case.findings.views
    values = [m for m in case.findings.measurements if m.key == middle.key]
    tightest = next(m for m in case.findings.measurements if m.flags)
    renamed = {"name": "dural_sac_min_area", "label": "smallest sac area", "level": middle.level}
    return case.changed(
        views=[middle, other.model_copy(update={"role": "supporting", "level": middle.level})],
        measurements=[*values, tightest.model_copy(update=renamed | {"headline": False})],
    )


def test_a_value_from_a_supporting_slice_comes_with_that_slice(sheets, tmp_path):
    supported().encoded(tmp_path, kinds=["picture"])
    (sheet,) = sheets
    images = [p.source for p in sheet.paints if isinstance(p.source, Image.Image)]
    assert len([image for image in images if image.height > 100]) == 2


def test_a_series_of_pictures_has_one_size(tmp_path):
    pictures = busy(cases.slices()).encoded(tmp_path, kinds=["picture"])["picture"]
    assert len({(picture.Rows, picture.Columns) for picture in pictures}) == 1


@pytest.mark.parametrize(
    "case",
    [
        lambda: busy(cases.phantom("lumbar")),
        lambda: busy(cases.phantom("cervical")),
        lambda: busy(cases.phantom("cervical", "neutral", "flexion", "extension")),
        lambda: unnumbered(cases.slices()),
        supported,
    ],
)
def test_no_text_lies_on_an_image_on_other_text_or_off_the_sheet(case, sheets, tmp_path):
    case = case()
    case.encoded(tmp_path, kinds=["picture", "summary"])
    assert len(sheets) == 1 + len(sections(case.findings))
    for sheet in sheets:
        assert sheet.width <= 1600 and sheet.height <= 1800
        boxes = [
            (p.x, p.y, p.x + p.size[0], p.y + p.size[1])
            for p in sheet.paints
            if p.mask or isinstance(p.source, Image.Image)
        ]
        assert (
            np.min(boxes) >= 0 and (np.max(boxes, axis=0)[2:] <= (sheet.width, sheet.height)).all()
        )
        for a, b in combinations(boxes, 2):
            assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]


def test_a_pictures_size_does_not_depend_on_the_sources(tmp_path):
    small, large = cases.film(zoom=0.4), cases.film(zoom=8)
    sizes = [summary_picture(c.findings, c.sources(tmp_path)).size for c in (small, large)]
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize("turn_deg", [0, 90, 180, 290])
def test_a_slice_is_shown_front_up_in_square_pixels_with_its_outline_on_it(turn_deg, tmp_path):
    case = cases.slices(turn_deg=turn_deg, spacing_mm=(0.2, 0.35))
    figure = Figure(case.findings, case.sources(tmp_path), case.findings.views[0])
    viewport = figure.viewport((500, 500))
    picture = np.asarray(figure.image(viewport)).astype(int)
    red, _, blue = np.moveaxis(picture, -1, 0)
    sac = ndimage.binary_closing((red > 200) & (red == blue), iterations=4)
    outline = ndimage.binary_fill_holes(blue - red > 100)
    assert np.argwhere(sac)[:, 0].min() > 300  # behind the disc
    assert ndimage.center_of_mass(outline) == pytest.approx(ndimage.center_of_mass(sac), abs=1)
    area_mm2 = np.pi * 9 * 7
    assert outline.sum() / viewport.zoom**2 == pytest.approx(area_mm2, rel=0.1)
    if turn_deg % 90 == 0:
        height, width = np.ptp(np.argwhere(outline), axis=0)
        assert width / height == pytest.approx(9 / 7, abs=0.04)


def test_corners_are_drawn_where_they_are_to_a_tenth_of_a_source_pixel(tmp_path):
    case = cases.film(spacing_mm=(0.3, 0.45))
    case = case.changed(measurements=case.findings.measurements[1:2])  # corners alone
    figure = Figure(case.findings, case.sources(tmp_path), case.findings.views[0])
    viewport = figure.viewport((700, 900))
    picture = np.asarray(figure.image(viewport)).astype(int)
    tint = picture[..., 2] - picture[..., 0]
    labels, count = ndimage.label(tint > 0)
    found = np.array(ndimage.center_of_mass(tint, labels, range(1, count + 1)))[:, ::-1] + 0.5
    assert count == 12
    for landmark in case.findings.landmarks:
        errors = np.abs(found - viewport.place(landmark.point)) / np.diag(viewport.to_screen)
        assert errors.max(axis=1).min() < 0.1


@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_a_turned_film_is_shown_with_the_head_up(quarter_turns, tmp_path):
    case = cases.film()
    turn = np.linalg.matrix_power([(0, 1), (-1, 0)], quarter_turns)
    turned = [
        mark.model_copy(update={"point": tuple(turn @ np.subtract(mark.point, 130) + 130)})
        for mark in case.findings.landmarks
    ]
    findings = case.changed(landmarks=turned).findings
    viewport = Figure(findings, case.sources(tmp_path), findings.views[0]).viewport((400, 600))
    first, last = viewport.place([turned[0].point, turned[-1].point])
    assert last[1] - first[1] > 300 and np.linalg.det(viewport.to_screen[:, :2]) > 0


def test_only_flagged_values_stand_out_and_they_do_so_on_a_grey_screen_too(tmp_path):
    case = cases.slices()
    sources = case.sources(tmp_path)
    plain, flagged, _ = (
        overlay_picture(case.findings, sources, s) for s in sections(case.findings)
    )
    assert share_of(blocks.AMBER, plain) == 0 < share_of(Pen.SAC.colour, plain)
    panels = (np.asarray(picture.convert("L"))[:, 600:] for picture in (plain, flagged))
    assert np.divide(*((panel > 150).mean() for panel in panels)) < 0.25


def test_pictures_hold_no_identity_and_do_show_the_revision(tmp_path):
    one, other = cases.film(), cases.film(PatientName="OTHER^PHANTOM", PatientID="2")
    first, same, later = (
        case.encoded(tmp_path, kinds=["summary"], revision=revision)["summary"][0].PixelData
        for case, revision in ((one, 1), (other, 1), (one, 2))
    )
    assert first == same != later


@pytest.mark.parametrize("bold", [False, True])
def test_the_font_has_every_sign_that_we_print(bold):
    font = ImageFont.truetype(blocks.FONTS[bold], 30)
    missing = bytes(font.getmask("\N{SNOWMAN}"))
    assert [sign for sign in "²°–−▼▲↑↓·“”…" if bytes(font.getmask(sign)) == missing] == []


@pytest.mark.parametrize("tilt_deg", [0, 44, 46, 60, -60])
def test_the_back_is_at_the_bottom_however_steep_the_slice(tilt_deg):
    findings = cases.slices().findings
    view, tilt = findings.views[0], np.radians(tilt_deg)
    plane = Plane((0, 0, 0), (1, 0, 0), (0, np.cos(tilt), np.sin(tilt)), view.spacing_mm)
    viewport = fit(view, plane, marks(findings, view.key), (125, 138), (200, 200))
    front, back = viewport.place([(50, 10), (50, 90)])
    assert back[1] > front[1]
