import highdicom as hd
import numpy as np
import pytest
from highdicom.sr import RelationshipTypeValues as Relationship
from pydicom import Dataset
from pydicom.sr.codedict import codes as standard

from dicom_node.results import codes, content
from dicom_node.results.objects import Predecessor
from dicom_node.results.reading import read_report
from spine_models.comparison import compare
from spine_models.findings import DISCLAIMER, ImageKey, Review
from spine_models.summary import summarise
from tests.support import findings as cases


def report_of(case, folder, **options):
    return case.encoded(folder, kinds=["sr"], **options)["sr"][0]


def groups_of(document):
    return hd.sr.ComprehensiveSR.from_dataset(document).content.get_image_measurement_groups()


def texts(item):
    own = [item.TextValue] if "TextValue" in item else []
    return own + [text for child in item.get("ContentSequence", ()) for text in texts(child)]


@pytest.mark.parametrize("editable", [False, True])
@pytest.mark.parametrize(
    "case",
    [
        lambda: cases.slices(turn_deg=115, spacing_mm=(0.5, 0.9), slabs=True),
        lambda: cases.slices(enhanced=True),
        lambda: cases.film(spacing_mm=(0.3, 0.45), digital=True),
    ],
)
def test_reading_back_gives_the_findings(case, editable, tmp_path):
    case = case()
    report = read_report(report_of(case, tmp_path, editable=editable))
    read = {(value.name, value.level): value for value in report.measurements}
    assert len(read) == len(case.findings.measurements)
    for m in case.findings.measurements:
        value = read[m.name, m.level]
        assert (value.value, value.unit, value.text, value.title) == (
            m.value,
            m.unit,
            m.text,
            m.title,
        )
        assert (value.key, value.flags, value.scale) == (m.key, m.flags, m.scale)
        assert value.interval == pytest.approx(m.interval)
        np.testing.assert_allclose(value.points, m.points, rtol=0, atol=0.001)
    assert report.summary == summarise(case.findings)
    assert (report.notes, report.provenance) == (case.findings.notes, DISCLAIMER)


def test_highdicom_reads_it_as_tid_1500_with_coded_names_sites_and_units(tmp_path):
    case = cases.slices()
    document = report_of(case, tmp_path)
    groups = {group.tracking_identifier: group for group in groups_of(document)}
    sac = groups["L4-L5 dural sac area"]
    (area,) = sac.get_measurements()
    assert (area.name, area.unit.value) == (standard.SCT.Area, "mm2")
    assert sac.finding_sites[0].value == standard.SCT.L4L5Disc
    assert len({group.tracking_uid for group in groups.values()}) == 12
    assert {"test shapes", "1.0", "model 0123abcd"} <= set(texts(document))
    assert document.VerificationFlag == "UNVERIFIED"


def test_every_imaging_group_has_exactly_one_shape(tmp_path):
    groups = groups_of(report_of(cases.film(), tmp_path))
    assert "C3-C5 range of motion" not in {group.tracking_identifier for group in groups}
    shapes = [len(group.get_measurements()[0].referenced_coordinates) for group in groups]
    assert shapes == [1] * 8


@pytest.mark.parametrize(
    ("editable", "spacing_mm", "offered"),
    [(False, (0.8, 0.8), False), (True, (0.8, 0.8), True), (True, (0.6, 0.9), False)],
)
def test_ohif_may_edit_only_when_asked_and_on_square_pixels(
    editable, spacing_mm, offered, tmp_path
):
    document = report_of(cases.slices(spacing_mm=spacing_mm), tmp_path, editable=editable)
    assert {g.tracking_identifier.startswith("Cornerstone") for g in groups_of(document)} == {
        offered
    }


def test_content_items_are_the_bytes_that_highdicom_would_write():
    contains, name, unit = Relationship.CONTAINS, standard.SCT.Area, codes.UNITS["mm2"]
    long_code = codes.private("vertebral_height_anterior", "height²")
    points = (1.5, 2.25), (3.0, 4.0)
    number = hd.sr.NumContentItem(name, 12.25, unit, relationship_type=contains)
    number.MeasuredValueSequence[0].NumericValue = "12.25"
    source = hd.sr.SourceImageForRegion("1.2.3", "1.2.3.45", [7])
    number.ContentSequence = [hd.sr.CoordinatesForMeasurement("POLYLINE", np.array(points), source)]
    theirs = hd.sr.ContainerContentItem(name, template_id="1501", relationship_type=contains)
    theirs.ContentSequence = [
        hd.sr.TextContentItem(name, "68 mm² – 試験.", contains),
        hd.sr.CodeContentItem(name, long_code, contains),
        hd.sr.UIDRefContentItem(name, "1.2.3", contains),
        number,
    ]
    shape = content.coordinates("POLYLINE", points, "1.2.3", ImageKey("1.2.3.45", 7))
    items = [
        content.text(contains, name, "68 mm² – 試験."),
        content.code(contains, name, long_code),
        content.uid(contains, name, "1.2.3"),
        content.number(contains, name, 12.25, unit, [shape]),
    ]
    assert content.container(name, items, template="1501") == content.encoded(Dataset(theirs))


@pytest.mark.parametrize("declined", [False, True])
def test_a_later_run_names_the_reports_that_it_replaces(declined, tmp_path):
    case = cases.film().declined() if declined else cases.film()
    earlier = [Predecessor(series_uid=f"1.{n}", sop_uid=f"1.{n}.1") for n in (1, 2)]
    assert read_report(report_of(case, tmp_path)).predecessors == ()
    later = report_of(case, tmp_path, predecessors=earlier)
    assert read_report(later).predecessors == ("1.1.1", "1.2.1")


def test_change_since_the_earlier_study_is_in_the_report(tmp_path):
    case = cases.slices()
    wider = [
        m.model_copy(update={"value": 120.0, "interval": (110, 130)}) if m.flags else m
        for m in case.findings.measurements
    ]
    compared = compare(case.findings, case.changed(measurements=wider).findings, "2020-01-31")
    document = report_of(case.changed(**dict(compared)), tmp_path)
    report = read_report(document)
    assert [value.prior_value for value in report.measurements if value.flags] == [120]
    assert "was 120 mm² on 2020-01-31: decreased" in texts(document)
    assert "L4-L5 dural sac area from 120 mm² to 69 mm²" in report.summary


def test_a_reviewed_report_says_who_reviewed_it_and_how(tmp_path):
    review = Review(reader="test-reader", verdict="corrected", comment="Moved\na corner.")
    document = report_of(cases.film().changed(review=review), tmp_path)
    report = read_report(document)
    assert "corrected by test-reader" in report.provenance
    assert "Reader's comment: Moved a corner." in report.notes
    names = [item.PersonName for item in document.ContentSequence if "PersonName" in item]
    assert [name.family_name for name in names] == ["test-reader"]


def test_the_conformance_statement_lists_every_private_code(request):
    from spine_models.cervical.definitions import DEFINITIONS as CERVICAL
    from spine_models.lumbar.measurements import DEFINITIONS as LUMBAR

    concepts = [*vars(codes).values(), *codes.STRUCTURES.values()]
    private = {c.value for c in concepts if getattr(c, "scheme_designator", "") == codes.SCHEME}
    private |= {*LUMBAR, *(definition.name for definition in CERVICAL)}
    statement = (request.config.rootpath / "docs" / "conformance.md").read_text()
    assert {value for value in private if f"`{value}`" not in statement} == set()
