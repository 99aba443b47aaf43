import pytest
from pydicom import uid

from spine_models.findings import Markup, Review, Status
from spine_models.folder import ModelError
from spine_models.thresholds import Thresholds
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
    noted = measured.model_copy(update={"notes": ("All of C7 is seen.",)})
    revised = pipeline.revise(noted, markup, Review(reader="test", verdict="corrected"))
    assert "Not measured: C6, C7." in revised.summary
    assert revised.notes == ()


def test_rejection_keeps_no_numbers(measured):
    rejected = pipeline.revise(measured, None, Review(reader="test", verdict="rejected"))
    assert (rejected.status, rejected.measurements, rejected.landmarks) == (Status.DECLINED, (), ())


def test_folder_of_another_kind_cannot_be_put_to_use(tmp_path):
    with pytest.raises(ModelError, match="lumbar model, not a cervical"):
        Models(tmp_path).folder(CERVICAL, str(KINDS["lumbar"].folder().path))
