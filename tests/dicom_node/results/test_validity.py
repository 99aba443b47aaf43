"""Every object, from every kind of source, before dicom3tools and DCMTK."""

import subprocess
import warnings

import pytest
from pydicom import Dataset, dcmread

from dicom_node.results.encoding import ObjectKind, Predecessor, encode
from spine_models.comparison import compare
from spine_models.findings import Review
from tests.support import findings as cases
from tests.support.environment import program

TYPE_2 = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime"),
    *("StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
NAMES = {
    "ISO_IR 100": "Prüfkörper^Zoë",
    "GB18030": "Ceshi^Timo=测试^体模",
    "\\ISO 2022 IR 87": "Shiken^Mokei=試験^模型=しけん^もけい",
    "ISO_IR 144": "Фантом^Тест",
    "ISO_IR 192": "Δοκιμή^Ομοίωμα",
}
ALL = set(ObjectKind)
OF_A_FILM = ALL - {"seg"}
OF_A_NOTE = {"sr", "summary", "pdf"}


def without(case, *keywords):
    for dataset in case.datasets:
        for keyword in keywords:
            dataset.pop(keyword, None)
    return case


def named(character_set, build=cases.film):
    return build(SpecificCharacterSet=character_set.split("\\"), PatientName=NAMES[character_set])


def corrected():
    case = cases.slices()
    review = Review(reader="Tëst \\ reader^=\n" + "読" * 80, verdict="corrected", comment="a\0<b>")
    compared = compare(case.findings, case.findings, "2020-01-31")
    return case.changed(review=review, measurements=compared.measurements)


def with_lookup_table():
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [4096, 0, 12])
    table.add_new("LUTData", "US", list(range(4096)))
    return without(cases.film(digital=True, VOILUTSequence=[table]), "WindowCenter", "WindowWidth")


SOURCES = {
    "single stack": (cases.slices, ALL),
    "slabs": (lambda: cases.slices(slabs=True, spacing_mm=(0.625, 0.625)), ALL),
    "enhanced": (lambda: cases.slices(enhanced=True, turn_deg=100, spacing_mm=(0.6, 0.9)), ALL),
    "enhanced slabs": (lambda: cases.slices(enhanced=True, slabs=True), ALL),
    "lumbar phantom": (lambda: cases.phantom("lumbar"), ALL),
    "CR": (lambda: cases.phantom("cervical", "flexion", "extension"), OF_A_FILM),
    "DX": (with_lookup_table, OF_A_FILM),
    "anonymised MR": (
        lambda: without(cases.slices(), *TYPE_2, "FrameOfReferenceUID", "WindowCenter"),
        ALL,
    ),
    "anonymised film": (lambda: without(cases.film(), *TYPE_2, "BodyPartExamined"), OF_A_FILM),
    "Japanese": (lambda: named("\\ISO 2022 IR 87", cases.slices), ALL),
    "Chinese": (lambda: named("GB18030"), OF_A_FILM),
    "Russian": (lambda: named("ISO_IR 144"), OF_A_FILM),
    "corrected": (corrected, ALL),
    "declined": (lambda: cases.film().declined(), OF_A_NOTE),
}


def run(name, path):
    done = subprocess.run([program(name), path], capture_output=True, text=True, errors="replace")
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize("source", SOURCES)
def test_validators_accept_every_object(source, tmp_path):
    build, kinds = SOURCES[source]
    case = build()
    results = encode(
        case.findings,
        case.sources(tmp_path),
        revision=2,
        predecessors=[Predecessor(series_uid="1.2.3", sop_uid="1.2.3.4")],
        editable=source == "slabs",
    )
    assert {result.kind for result in results} == kinds
    for result in results:
        path = tmp_path / "result.dcm"
        path.write_bytes(result.content)
        status, output = run("dciodvfy", path)
        assert status == 0 and "Error" not in output, (result.kind, output)
        if result.kind == "sr":
            status, output = run("dsrdump", path)
            complaints = [line for line in output.splitlines() if line[:2] in ("W:", "E:", "F:")]
            assert status == 0 and all("VR checker" in line for line in complaints), complaints
        if result.kind == "gsps":
            status, output = run("dcmpschk", path)
            assert status == 0 and "Test passed" in output, output


@pytest.mark.parametrize("character_set", NAMES)
def test_results_carry_the_patients_name_and_issuer_in_any_script(character_set, tmp_path):
    case = named(character_set)
    other, issuer = Dataset(), NAMES[character_set].split("^")[-1]
    other.PatientID, other.IssuerOfPatientID, other.TypeOfPatientID = "7", issuer, "TEXT"
    case.datasets[0].update({"IssuerOfPatientID": issuer, "OtherPatientIDsSequence": [other]})
    for (result,) in case.encoded(tmp_path).values():
        assert str(result.PatientName) == NAMES[character_set]
        assert result.IssuerOfPatientID == issuer
        assert result.OtherPatientIDsSequence[0].IssuerOfPatientID == issuer


@pytest.mark.parametrize("character_set", ["ISO_IR 13", "GB18030", "ISO_IR 192", "NONSENSE", ""])
def test_bytes_that_break_the_sources_character_set_stop_nothing(character_set, tmp_path):
    with warnings.catch_warnings(action="ignore"):
        case = cases.film(SpecificCharacterSet=character_set, StudyDescription=b"neck \xff\x81")
        for (result,) in case.encoded(tmp_path).values():
            assert result.StudyDescription.startswith("neck")


@pytest.mark.parametrize("build", [cases.slices, cases.film])
def test_badly_formed_identity_goes_out_unchanged(build, tmp_path):
    values = {
        "PatientName": "A" * 90 + "^B^C^D^E^F^G\\SECOND",
        "PatientID": "7" * 100 + "\\8",
        "PatientBirthDate": "1950-13-45",
        "PatientSex": "unknown",
        "StudyDate": "00000000",
        "StudyTime": "25:61",
        "AccessionNumber": "<b>&" + "9" * 40,
        "SeriesInstanceUID": "1.02.003",
    }
    with warnings.catch_warnings(action="ignore"):
        case = build(**values)
        found = case.encoded(tmp_path)
        source = dcmread(next(tmp_path.glob("*.dcm")))
        assert len(found) >= len(OF_A_FILM)
        for result in (result for results in found.values() for result in results):
            for keyword in values.keys() - {"SeriesInstanceUID"}:
                assert result[keyword].value == source[keyword].value
