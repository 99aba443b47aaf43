from io import BytesIO

import pytest
from pypdf import PdfReader

from dicom_node.images.sources import Sources
from dicom_node.results import tables
from dicom_node.results.encoding import ObjectKind, encode
from dicom_node.results.reading import read_report
from spine_models.findings import DISCLAIMER, Findings, Review
from spine_models.summary import summarise
from tests.support import findings as cases


def pages_of(found):
    (document,) = found["pdf"]
    pdf = document.EncapsulatedDocument[: document.EncapsulatedDocumentLength]
    return [" ".join(page.extract_text().split()) for page in PdfReader(BytesIO(pdf)).pages]


def test_every_object_is_filed_in_the_source_study_in_a_series_that_names_its_revision(tmp_path):
    case = cases.slices(AccessionNumber="A1")
    found = case.encoded(tmp_path, revision=3)
    assert list(found) == list(ObjectKind)
    results = [result for kind in found.values() for result in kind]
    for result in results:
        assert (result.StudyInstanceUID, result.AccessionNumber) == (case.findings.study_uid, "A1")
        assert "rev 3" in result.SeriesDescription
    assert len({result.SOPInstanceUID for result in results}) == len(results)
    assert len({(r.SeriesInstanceUID, r.SeriesNumber) for r in results}) == len(ObjectKind)


def test_every_object_says_that_software_made_it(tmp_path):
    case = cases.slices()
    for result in encode(case.findings, case.sources(tmp_path), kinds=set(ObjectKind) - {"pdf"}):
        assert all(sentence.encode() in result.content for sentence in DISCLAIMER.split(". "))


def test_each_kind_can_be_chosen_alone(tmp_path):
    case = cases.slices()
    sources = case.sources(tmp_path)
    everything = encode(case.findings, sources)
    for kind in ObjectKind:
        assert {r.kind for r in encode(case.findings, sources, kinds=[kind.value])} == {kind}
        assert {r.kind for r in everything if r.wanted_by([kind.value])} == {kind}


def test_findings_read_back_from_json_give_the_same_results(tmp_path):
    case = cases.slices(enhanced=True)
    stored = case.changed(**dict(Findings.model_validate_json(case.findings.model_dump_json())))
    first, second = case.encoded(tmp_path), stored.encoded(tmp_path)
    assert read_report(first["sr"][0]) == read_report(second["sr"][0])
    assert pages_of(first) == pages_of(second)
    for kind in ("summary", "picture", "seg"):
        assert [d.PixelData for d in first[kind]] == [d.PixelData for d in second[kind]]
    assert first["gsps"][0].GraphicAnnotationSequence == second["gsps"][0].GraphicAnnotationSequence


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "not measured. The neck is not seen from the side."),
        ({"status": "failed", "reason": "The model failed."}, "failed. The model failed."),
        ({"review": Review(reader="tester", verdict="rejected")}, "a reader rejected"),
    ],
)
def test_a_study_without_values_sends_a_note_that_says_why(fields, words, tmp_path):
    case = cases.film().declined(**fields)
    case.datasets[0].PixelData = b"\0\0"  # the reason may be that the image is damaged
    found = case.encoded(tmp_path)
    report = read_report(found["sr"][0])
    assert words in report.summary and not report.measurements
    assert words in pages_of(found)[0]
    assert "NOT MEASURED" in found["summary"][0].SeriesDescription


def test_every_destination_gets_exactly_one_note_whatever_it_takes(tmp_path):
    case = cases.slices().declined()
    sources = case.sources(tmp_path)
    notes = encode(case.findings, sources)
    for kind in ObjectKind:
        assert len(encode(case.findings, sources, kinds=[kind])) == 1
        assert sum(note.wanted_by([kind]) for note in notes) == 1


def test_nothing_is_sent_for_a_study_of_something_else_or_with_no_readable_image(tmp_path):
    case = cases.film()
    assert not case.declined(of_spine=False).encoded(tmp_path)
    assert encode(case.declined().findings, Sources([])) == []


@pytest.mark.parametrize("study", [("lumbar",), ("cervical", "neutral", "flexion", "extension")])
def test_the_pdf_is_one_page_with_every_value_as_text(study, tmp_path):
    case = cases.phantom(*study)
    (page,) = pages_of(case.encoded(tmp_path, kinds=["pdf"]))
    for m in case.findings.measurements:
        assert f"{tables.number(m.value, m)} ({tables.interval_text(m)})" in page
        assert not m.flags or tables.flag_text(m) in page
    assert summarise(case.findings) in page and DISCLAIMER in page


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("Фантом^Тест", "Фантом Тест"),
        ("Ceshi^Timo=测试^体模", "Ceshi Timo ·"),
        ("测试^体模", "(see the PACS for the name)"),
        ("<b>&amp;^<img/>", "<b>&amp; <img/>"),
    ],
)
def test_the_pdf_names_its_patient_as_plain_text(name, printed, tmp_path):
    case = cases.film(SpecificCharacterSet="ISO_IR 192", PatientName=name, PatientID="P-17")
    (page,) = pages_of(case.encoded(tmp_path, kinds=["pdf"]))
    assert f"Patient: {printed}" in page and "ID: P-17" in page
