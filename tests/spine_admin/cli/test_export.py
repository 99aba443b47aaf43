import csv
import io
import json

import pytest

from spine_admin import exporting
from spine_db.tables import AuditEntry
from tests.support import stand_in
from tests.support.dashboard import HOSTILE, measure_phantom, spinenode


def exported(bench, *options):
    return list(csv.DictReader(io.StringIO(spinenode(bench.node, "export", *options).stdout)))


def test_the_table_holds_the_findings_one_a_row(any_bench, tmp_path):
    bench = any_bench
    assert exported(bench) == []
    measure_phantom(bench, "cervical")
    expected = [(m.name, m.level, m.value, m.interval[0]) for m in bench.findings().measurements]
    rows = exported(bench, "--format", "csv")
    found = [(r["name"], r["level"], float(r["value"]), float(r["interval_low"])) for r in rows]
    assert found == expected
    assert any(number < 0 for _, _, number, _ in found)

    options = "--name", "disc_angle", "--level", "C4-C5", "--out", tmp_path / "some.json"
    spinenode(bench.node, "export", "--format", "json", *options)
    (row,) = json.loads((tmp_path / "some.json").read_text())
    assert (row["name"], row["level"], row["value"], row["interval_low"]) in expected
    assert exported(bench, "--position", "flexion") == []
    assert "C4-C5" in bench.rows(AuditEntry, AuditEntry.action == "exported")[-2].detail


def test_strangers_under_an_anonymiser_s_id_are_not_one_patient(bench):
    for name in "ABA":
        bench.process(*stand_in.films(PatientID="ANON", PatientName=name, PatientBirthDate=""))
    assert [row["patient_number"] for row in exported(bench, "--deidentify")] == ["1", "2", "1"]


def test_without_identity_patients_can_still_be_told_apart(bench):
    known = {"AccessionNumber": "ACC4711", "StudyDate": "20240229", "StudyDescription": "Secret"}
    sent = [
        *stand_in.films(**known),
        *stand_in.films(PatientID="OTHER-1", PatientBirthDate="19200101", **known),
        *stand_in.films(**known),
    ]
    bench.process(*sent)
    rows = exported(bench, "--deidentify")
    numbers = [(row["patient_number"], row["study_number"], row["age_years"]) for row in rows]
    assert numbers == [("1", "1", "66"), ("2", "2", "90"), ("1", "3", "66")]
    text = str(rows) + spinenode(bench.node, "export", "--deidentify", "--format", "json").stdout
    secrets = ["Standin", "STANDIN", "OTHER-1", "ACC4711", "2024-", "1957-", "Secret"]
    secrets += [sent[0].StudyInstanceUID, sent[0].SOPInstanceUID]
    assert [secret for secret in secrets if secret in text] == []


@pytest.mark.parametrize("text", [HOSTILE, "+1", "-1", "@A1", " =A1", "\t=A1", "a;=A1", "a\r\n=A1"])
@pytest.mark.parametrize("delimiter", ",;")
def test_no_text_becomes_a_formula_in_a_spreadsheet(text, delimiter):
    table = "".join(exporting.encode([["x", text]], "csv", deidentify=False))
    _, row = csv.reader(io.StringIO(table), delimiter=delimiter)
    assert not any(cell.strip().startswith(tuple("=+-@")) for cell in row)
    assert "\x1b" not in table


@pytest.mark.parametrize("form", ["csv", "json"])
def test_an_export_starts_before_it_has_read_everything(form):
    rows = iter([[0] * len(exporting.FIELDS)] * 5000)
    pieces = exporting.encode(rows, form, deidentify=False)
    assert "0" in next(pieces) + next(pieces)
    assert len(list(rows)) >= 3000


def test_mistakes_in_an_export_are_named(bench, tmp_path):
    bench.process(*stand_in.films())
    assert "disc_height_anterior" in spinenode(bench.node, "export", "--name", "disc").stderr
    assert "needs the name" in spinenode(bench.node, "export", "--below", 75, status=2).stderr
    nowhere = tmp_path / "missing" / "all.csv"
    assert "Cannot write" in spinenode(bench.node, "export", "--out", nowhere, status=1).stderr
