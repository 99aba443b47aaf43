import numpy as np
import pytest
from pydicom import uid

from spine_models.findings import Markup, Review, Status
from spine_models.folder import ModelError
from spine_models.sections import on_show
from spine_models.thresholds import Thresholds, flag
from spine_workers import pipeline
from spine_workers.kinds import KINDS
from spine_workers.models import Models
from tests.support.studies import film_study, phantom_study, texture, write

CERVICAL = KINDS["cervical"]
MODEL = Models().current(CERVICAL)


@pytest.fixture
def select(tmp_path):
    return lambda datasets: pipeline.select(CERVICAL, write(datasets, tmp_path))


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    files = write(phantom_study("cervical"), tmp_path_factory.mktemp("neck"))
    return pipeline.measure(pipeline.select(CERVICAL, files), MODEL)


def named(findings, name, level):
    return next(m for m in findings.measurements if (m.name, m.level) == (name, level))


def test_child_is_declined_with_a_note_whatever_the_header_calls_the_study(select):
    study = phantom_study("cervical", PatientAge="017Y", BodyPartExamined="")
    findings = pipeline.measure(select(study), MODEL)
    assert (findings.status, findings.of_spine) == (Status.DECLINED, True)
    assert "under 18" in findings.reason


@pytest.mark.parametrize(("body_part", "of_spine"), [("CSPINE", True), ("CHEST", False)])
def test_film_that_shows_no_neck_is_owed_a_note_only_if_it_claims_to(select, body_part, of_spine):
    findings = pipeline.measure(select(film_study(texture(), BodyPartExamined=body_part)), MODEL)
    assert (findings.status, findings.of_spine) == (Status.DECLINED, of_spine)


def test_site_s_threshold_flags_a_value(select):
    thresholds = {"fsu_height": Thresholds(below=(90,))}
    findings = pipeline.measure(select(phantom_study("cervical")), MODEL, thresholds)
    assert named(findings, "fsu_height", "C3-C4").flags == ("below 90 mm",)
    assert "below 90 mm" in findings.summary


@pytest.mark.parametrize(
    ("keyword", "value", "same"),
    [
        ("StudyDescription", "Other words", True),
        ("PatientName", "PHANTOM^OTHER", False),
        ("AccessionNumber", "2", False),
        ("ImagerPixelSpacing", [0.2, 0.2], False),
    ],
)
def test_fingerprint_follows_identity_and_geometry(select, keyword, value, same):
    study = film_study(texture(), 0.1)
    before = select(study).fingerprint
    setattr(study[0], keyword, value)
    assert (select(study).fingerprint == before) is same


def test_pixels_match_across_transfer_syntaxes_and_not_across_content(select):
    study = film_study(texture())
    first = select(study)
    assert first.choice.study.films[0].pixels.any()
    digests = first.pixel_digests()
    study[0].compress(uid.RLELossless, generate_instance_uid=False)
    assert select(study).pixels_match(digests)
    other = film_study(texture(seed=1), SOPInstanceUID=study[0].SOPInstanceUID)
    assert not select(other).pixels_match(digests)


def test_correction_changes_only_what_rests_on_the_moved_corner(measured):
    landmarks = [
        mark.model_copy(update={"point": (mark.point[0], mark.point[1] - 5)})
        if mark.name == "C4 upper anterior"
        else mark
        for mark in measured.landmarks
    ]
    markup = Markup(views=measured.views, landmarks=landmarks)
    noted = measured.model_copy(update={"notes": ("C4 is not seen clearly.",)})
    revised = pipeline.revise(noted, markup, Review(reader="test", verdict="corrected"))
    assert revised.notes == noted.notes
    moved, kept = ("vertebral_height_anterior", "C4"), ("vertebral_height_anterior", "C5")
    assert named(revised, *moved).value > named(measured, *moved).value
    assert named(revised, *moved).interval is None
    assert named(revised, *kept) == named(measured, *kept)


def test_summary_names_the_levels_that_were_left_out(measured):
    assert "Not measured" not in measured.summary
    upper = [mark for mark in measured.landmarks if mark.name < "C6"]
    markup = Markup(views=measured.views, landmarks=upper)
    corrected = Review(reader="test", verdict="corrected")
    noted = measured.model_copy(update={"notes": ("T1 is hidden.",)})
    revised = pipeline.revise(noted, markup, corrected)
    assert "Not measured: C6, C7." in revised.summary
    assert revised.notes == noted.notes
    restored = pipeline.revise(revised, measured, corrected)
    assert (restored.unmeasured, restored.notes) == ((), ())


def test_summary_says_where_a_slip_could_not_be_looked_for(measured):
    kept = [mark for mark in measured.landmarks if not mark.name.startswith("C5 lower")]
    markup = Markup(views=measured.views, landmarks=kept)
    revised = pipeline.revise(measured, markup, Review(reader="test", verdict="corrected"))
    assert "Not measured: C5-C6 listhesis." in revised.summary


def test_summary_of_a_film_without_spacing_says_that_it_has_no_lengths(select):
    (film,) = phantom_study("cervical")
    for keyword in ("PixelSpacing", "ImagerPixelSpacing"):
        film.pop(keyword, None)
    summary = pipeline.measure(select([film]), MODEL).summary
    assert "Not measured: listhesis and all other lengths." in summary


@pytest.mark.parametrize(
    ("value", "flags"), [(-45, ("below 10°", "above 40°")), (5, ("below 10°",)), (25, ())]
)
def test_kyphosis_is_below_any_lordosis(measured, value, flags):
    cobb = named(measured, "cobb_angle", "C2-C7").model_copy(update={"value": value})
    assert flag(cobb, {"cobb_angle": Thresholds(below=(10,), above=(40,))}).flags == flags


def test_a_sac_that_a_reader_widens_leaves_the_next_tightest_slice_as_the_smallest(tmp_path):
    lumbar = KINDS["lumbar"]
    selection = pipeline.select(lumbar, write(phantom_study("lumbar"), tmp_path))
    before = pipeline.measure(selection, Models().current(lumbar))
    sac = named(before, "dural_sac_area", "L4-L5")
    centre = np.mean(sac.points, axis=0)
    wider = tuple(map(tuple, centre + 1.3 * (sac.points - centre)))
    outlines = [
        each.model_copy(update={"points": wider}) if each.points == sac.points else each
        for each in before.outlines
    ]
    markup = Markup(views=before.views, outlines=outlines)
    after = pipeline.revise(before, markup, Review(reader="test", verdict="corrected"))
    smallest = named(after, "dural_sac_min_area", "L4-L5")
    assert named(after, "dural_sac_area", "L4-L5").flags == ()
    assert smallest.value == pytest.approx(1.1 * sac.value, rel=0.05)
    assert "below 100 mm²" in smallest.flags
    shown = [[v.key for v in on_show(f).views if v.role == "supporting"] for f in (before, after)]
    assert shown == [[], [smallest.key]]


def test_rejection_keeps_no_numbers(measured):
    rejected = pipeline.revise(measured, None, Review(reader="test", verdict="rejected"))
    assert (rejected.status, rejected.measurements, rejected.landmarks) == (Status.DECLINED, (), ())


def test_folder_of_another_kind_cannot_be_put_to_use(tmp_path):
    with pytest.raises(ModelError, match="lumbar model, not a cervical"):
        Models(tmp_path).folder(CERVICAL, str(KINDS["lumbar"].folder().path))
