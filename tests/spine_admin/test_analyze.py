import json
from pathlib import Path

import pydicom
import pynetdicom
import pytest
from typer.testing import CliRunner

import spinenode
from dicom_node.results.reading import read_report
from spine_admin.cli.main import app
from spine_models.folder import ModelError
from spine_workers.models import LazyModel
from tests.support.studies import enhanced, mr_slice, mr_study, phantom_study, texture, write


@pytest.fixture
def analyze(tmp_path, monkeypatch):
    """Runs the command, and returns its result with the findings by folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("spine_workers.logs.configure", lambda *_: None)

    def run(*paths):
        result = CliRunner().invoke(app, ["analyze", *map(str, paths), "--out", "out"])
        assert isinstance(result.exception, SystemExit | None), result.exception
        files = Path("out").glob("*/findings.json")
        return result, {file.parent.name: json.loads(file.read_text()) for file in files}

    return run


def test_bad_input_gets_a_sentence_and_the_other_studies_go_on(analyze):
    good = phantom_study("cervical")
    ct = mr_study([mr_slice(texture())], SOPClassUID=pydicom.uid.CTImageStorage, Modality="CT")
    no_geometry = mr_study([mr_slice(texture())], ImageOrientationPatient=None)
    cut_slice, cut_film = mr_study([mr_slice(texture((320, 320)))]), phantom_study("cervical")
    write([*good, *ct, *no_geometry], Path("in"))
    for file in write([*cut_slice, *cut_film], Path("in")):
        file.write_bytes(file.read_bytes()[:-5000])
    Path("in/notes.txt").write_text("not an image")

    result, findings = analyze("in")

    assert result.exit_code == 0
    assert "notes.txt: The file is not a DICOM file." in result.output
    assert findings[good[0].StudyInstanceUID]["status"] == "measured"
    bad = [(ct, "CT"), (no_geometry, "geometry"), (cut_slice, "cut short"), (cut_film, "cut short")]
    for study, cause in bad:
        declined = findings[study[0].StudyInstanceUID]
        assert (declined["status"], declined["measurements"]) == ("declined", [])
        assert cause in declined["reason"] and ". " not in declined["reason"]


def test_other_modality_that_is_cut_short_in_its_header_is_declined(analyze):
    step = pydicom.Dataset()
    step.ScheduledProcedureStepID = "CUT HERE"
    (ct,) = mr_study([mr_slice(texture())], SOPClassUID=pydicom.uid.CTImageStorage)
    ct.RequestAttributesSequence = [step]
    ct["RequestAttributesSequence"].is_undefined_length = True
    (file,) = write([ct], Path("in"))
    file.write_bytes(file.read_bytes().partition(b"CUT HERE")[0])
    result, findings = analyze("in")
    assert (result.exit_code, findings[ct.StudyInstanceUID]["status"]) == (0, "declined")


def test_image_without_a_series_is_declined_with_a_note(analyze):
    (image,) = mr_study([mr_slice(texture())])
    del image.SeriesInstanceUID
    write([image], Path("in"))
    assert "no SeriesInstanceUID" in analyze("in")[1][image.StudyInstanceUID]["reason"]
    note = pydicom.dcmread(f"out/{image.StudyInstanceUID}/sr.dcm")
    assert all(element.value for element in note.iterall() if element.VR == "UI")


def test_json_report_and_python_interface_give_the_same_values(analyze):
    study = phantom_study("lumbar")
    write(study, Path("in"))
    uid = study[0].StudyInstanceUID
    written = analyze("in")[1][uid]
    (findings,) = spinenode.measure("in")
    assert findings == spinenode.Findings.model_validate(written)
    report = read_report(pydicom.dcmread(f"out/{uid}/sr.dcm"))
    assert {(v.name, v.level): v.value for v in report.measurements} == pytest.approx(
        {(m.name, m.level): m.value for m in findings.measurements}
    )

    series = {dataset.SeriesInstanceUID for dataset in study}
    write([enhanced([d for d in study if d.SeriesInstanceUID == s]) for s in series], Path("multi"))
    (multi_frame,) = spinenode.measure("multi")
    assert [m.value for m in multi_frame.measurements] == [m.value for m in findings.measurements]


def test_second_run_leaves_no_object_of_the_first(analyze):
    (file,) = write(phantom_study("cervical"), Path("in"))
    (name,) = analyze("in")[1]
    assert Path("out", name, "gsps.dcm").exists()
    file.write_bytes(file.read_bytes()[:-5000])
    analyze("in")
    assert not Path("out", name, "gsps.dcm").exists()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_uid_never_becomes_a_path(analyze):
    write(mr_study([mr_slice(texture())], StudyInstanceUID="../escaped"), Path("in"))
    (name,) = analyze("in")[1]
    assert name.startswith("study-") and not Path("escaped").exists()


def test_two_patients_under_one_uid_are_never_mixed(analyze):
    for seed, patient in enumerate("AB"):
        write(
            phantom_study("cervical", seed, StudyInstanceUID="1.2", PatientID=patient), Path("in")
        )
    findings = analyze("in")[1]
    assert {name: len(each["views"]) for name, each in findings.items()} == {"1.2": 1, "1.2_2": 1}
    assert {pydicom.dcmread(f"out/{name}/sr.dcm").PatientID for name in findings} == {"A", "B"}


def test_our_own_fault_fails_one_study_and_sets_the_exit_code(analyze, monkeypatch):
    monkeypatch.setattr(LazyModel, "assess", lambda *_: 1 / 0)
    write(
        [*phantom_study("cervical"), *mr_study([mr_slice(texture())], PixelSpacing=None)],
        Path("in"),
    )
    result, findings = analyze("in")
    assert result.exit_code == 1
    assert sorted(each["status"] for each in findings.values()) == ["declined", "failed"]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_no_file_of_pydicom_or_pynetdicom_crashes_or_is_measured(analyze):
    folders = [Path(pydicom.__file__).parent / "data", Path(pynetdicom.__file__).parent / "tests"]
    result, findings = analyze(*folders)
    assert result.exit_code == 0
    assert len(findings) > 30
    assert {each["status"] for each in findings.values()} == {"declined"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"device": "gpu"}, "not 'gpu'"),
        ({"device": "cuda:99"}, "no such CUDA device"),
        ({"thresholds": {"cob_angle": spinenode.Thresholds()}}, "cob_angle is none"),
    ],
)
def test_wrong_argument_in_python_is_an_error_and_not_a_failed_study(tmp_path, options, cause):
    with pytest.raises((ModelError, ValueError), match=cause):
        spinenode.measure(tmp_path, **options)
