import math

import numpy as np
import pytest

from dicom_node.results.reading import read_report
from spine_db.queries.quality import quality
from spine_db.tables import MeasurementRow, Run
from spine_models.findings import Declined, Landmark, Outline, Review
from spine_models.geometry import area
from spine_models.lumbar.kind import LUMBAR
from spine_workers import actions
from spine_workers.actions import Refused
from spine_workers.review import Desk, Draft, Naming, smooth
from tests.support import stand_in, studies
from tests.support.dashboard import measure_phantom, nudged, review, value

CORRECTED = Review(reader="Test Reader", verdict="corrected")


def circle(centre, radius, count=8):
    turns = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return tuple((centre[0] + radius * np.cos(t), centre[1] + radius * np.sin(t)) for t in turns)


def test_a_correction_replaces_the_report_and_keeps_the_original(bench):
    measure_phantom(bench, "cervical")
    original, (first,) = bench.findings(), bench.pacs.reports
    review(bench, "corrected", nudged(original, "C4 lower anterior", (0, -4)))

    corners = {m.name: m.point for m in bench.findings().landmarks}
    step = np.subtract(corners["C4 lower anterior"], corners["C5 upper anterior"])
    expected = math.hypot(*(step * original.views[0].spacing_mm))
    (report,) = map(read_report, bench.pacs.current)
    assert value(report, "disc_height_anterior", "C4-C5").value == pytest.approx(expected, abs=0.06)
    assert expected > value(original, "disc_height_anterior", "C4-C5").value + 0.5
    assert "corrected by Test Reader" in report.provenance
    assert list(report.predecessors) == [first.SOPInstanceUID]
    with bench.node.database.read() as session:
        assert session.get_one(Run, 1).findings == original
    with pytest.raises(Refused, match="never replaced"):
        actions.reprocess(bench.node, 1, actor="test", force=True)


def test_a_rejection_is_sent_and_can_be_taken_back(bench):
    measure_phantom(bench, "cervical")
    original = bench.findings()
    review(bench, "rejected")
    (report,) = map(read_report, bench.pacs.current)
    assert not report.measurements
    assert "rejected by Test Reader" in report.provenance
    assert not bench.rows(MeasurementRow)

    review(bench, "accepted")
    assert bench.findings().measurements == original.measurements


def test_a_second_review_uses_the_spacing_that_an_image_came_again_with(bench):
    same = {"StudyInstanceUID": "2.25.1", "SeriesInstanceUID": "2.25.2"}
    measure_phantom(bench, "cervical", **same)
    review(bench, "accepted")
    before = bench.findings()
    spacing = [round(0.8 * step, 6) for step in before.views[0].spacing_mm]
    calibrated = {"PixelSpacing": spacing, "PixelSpacingCalibrationType": "FIDUCIAL"}
    measure_phantom(bench, "cervical", **same, **calibrated)
    assert bench.findings() == before

    review(bench, "accepted")
    old, new = (value(each, "fsu_height", "C4-C5") for each in (before, bench.findings()))
    assert (new.value, new.scale) == (pytest.approx(0.8 * old.value), "calibrated")


def test_shifting_renumbers_the_levels_and_the_overview_alike(bench):
    measure_phantom(bench, "lumbar")
    desk = Desk.open(bench.node, 1)
    assert not desk.is_changed(Draft.of(desk.findings))
    shifted = desk.measure(desk.shifted(Draft.of(desk.findings), -1), CORRECTED)
    assert [view.title for view in shifted.views] == ["L1-L2", "L2-L3", "L3-L4", "L4-L5"]
    before = value(desk.findings, "dural_sac_area", "L4-L5")
    after = value(shifted, "dural_sac_area", "L3-L4")
    assert (after.value, after.image_uid) == (before.value, before.image_uid)


def test_a_declined_study_is_marked_up_with_the_spacing_of_its_own_header(bench):
    def decline():
        raise Declined("No disc was found.", of_spine=True)

    bench.model.before = decline
    bench.process(*stand_in.mri())
    with pytest.raises(Refused, match="no values to accept"):
        review(bench, "accepted")
    key = Desk.open(bench.node, 1).views[1].key._asdict()
    outlines = (
        Outline(structure="disc", points=smooth(circle((24, 15), 12), (48, 48)), **key),
        Outline(structure="dural_sac", points=smooth(circle((24, 34), 4), (48, 48)), **key),
    )
    review(bench, "corrected", Draft(namings=[Naming(level="L4-L5", **key)], outlines=outlines))

    (report,) = map(read_report, bench.pacs.current)
    expected = math.pi * (4 * 1.5) ** 2
    assert value(report, "dural_sac_area", "L4-L5").value == pytest.approx(expected, rel=0.01)
    with bench.node.database.read() as session:
        record = quality(session).models[0].series[0].overall
    assert (record.declined, record.marked_up, record.reviewed) == (1, 1, 0)


def test_a_smoothed_outline_encloses_more_than_its_clicks_and_stays_in_the_image():
    clicks = circle((10, 10), 10, count=6)
    assert area(np.array(smooth(clicks, (100, 100)))) == pytest.approx(100 * math.pi, rel=0.02)
    assert np.min(smooth(circle((8, 8), 10), (100, 100))) == 0
    with pytest.raises(Declined, match="three points"):
        smooth(((1, 1), (2, 2), (2, 2)), (100, 100))


def test_marks_that_cannot_be_right_are_refused_in_a_sentence(bench):
    measure_phantom(bench, "cervical")
    desk = Desk.open(bench.node, 1)
    draft, corner = Draft.of(desk.findings), desk.findings.landmarks[0]
    outline = Outline(structure="disc", points=circle((50, 50), 9), image_uid=corner.image_uid)
    cases = {
        "not one of this study's": [Landmark(**dict(corner) | {"image_uid": "1.2.3"})],
        "does not use": [Landmark(**dict(corner) | {"name": "T1 upper anterior"})],
        "twice": [corner, corner],
        "outside": nudged(desk.findings, corner.name, (-1e6, 0)).landmarks,
        "out of order": nudged(desk.findings, "C4 lower anterior", (0, -200)).landmarks,
        "Too few": [corner],
    }
    for words, landmarks in cases.items():
        with pytest.raises(Declined, match=words):
            desk.submit(Draft(landmarks=landmarks), CORRECTED, actor="test")
    with pytest.raises(Declined, match="not outlined"):
        desk.submit(draft.model_copy(update={"outlines": (outline,)}), CORRECTED, actor="test")
    with pytest.raises(Refused, match="Nothing was changed"):
        desk.submit(draft, CORRECTED, actor="test")
    with pytest.raises(Refused, match="as a correction"):
        review(bench, "accepted", nudged(desk.findings, corner.name, (1, 0)))
    assert len(bench.rows(Run)) == 1


def test_the_second_of_two_readers_is_told_that_the_result_has_changed(bench):
    measure_phantom(bench, "cervical")
    slower = Desk.open(bench.node, 1)
    review(bench, "accepted")
    with pytest.raises(Refused, match="newer result"):
        slower.submit(None, Review(reader="Second Reader", verdict="rejected"), actor="test")
    assert bench.findings().review.verdict == "accepted"


def test_a_level_can_be_moved_to_another_of_its_slices(bench):
    model = LUMBAR.load(LUMBAR.folder(), "cpu")
    measure_phantom(bench, "lumbar", model.assess(studies.phantom("lumbar").study))
    desk = Desk.open(bench.node, 1)
    middle, lower, _ = (view for view in desk.findings.views if view.level == "L4-L5")
    cleared = [outline for outline in desk.findings.outlines if outline.key != middle.key]
    disc = next(outline for outline in desk.findings.outlines if outline.key == middle.key)

    def measured(*outlines):
        draft = Draft.of(desk.findings).model_copy(update={"outlines": outlines})
        return desk.measure(draft, CORRECTED)

    assert measured(*cleared).unmeasured == ("L4-L5",)
    moved = measured(*cleared, disc.model_copy(update={"image_uid": lower.image_uid}))
    sac = value(moved, "dural_sac_area", "L4-L5")
    assert (sac.key, sac.value) == (lower.key, pytest.approx(74, rel=0.05))
    assert moved.notes == desk.findings.notes != ()
