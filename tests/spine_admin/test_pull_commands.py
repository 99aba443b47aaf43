import pytest
from typer.testing import CliRunner

from spine_admin.cli.main import app
from spine_db.tables import Pull
from tests.support.node import running_node
from tests.support.stand_in import PATIENT_ID, films


@pytest.fixture
def run(bench, orthanc):
    environment = {
        "SPINENODE_DATA": str(bench.node.settings.data),
        "SPINENODE_ARCHIVE": orthanc.address,
    }
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)), env=environment)


def test_pull_waits_until_a_running_node_has_measured_the_studies(tmp_path, orthanc):
    for number in ("A1", "A2"):
        orthanc.upload(films(AccessionNumber=number)[0])
    (listed := tmp_path / "list.txt").write_bytes(b"\xef\xbb\xbfA1\r\n\r\n A2 \r\nA3\r\n")
    settings = {"archive": orthanc.address, "send_to": [orthanc.address]}
    with running_node(tmp_path, stand_in=True, **settings) as node:
        result = node.cli("pull", "--accession-file", listed, "--per-hour", 100_000)
        assert [study.status for study in node.settle()] == ["measured"] * 2
        assert "Pull 1 is done: 2 fetched." in result.stdout
        assert "No study found for accession number A3." in result.stdout
        assert "A3" not in node.log
    assert len(orthanc.files()) == 2


def test_a_dry_run_counts_and_changes_nothing(run, bench, orthanc):
    orthanc.upload(films()[0])
    orthanc.upload((here := films())[0])
    bench.process(*here)
    assert (
        "Studies found: 2. Already here: 1."
        in run("pull", "--patient", PATIENT_ID, "--dry-run").output
    )
    assert not bench.rows(Pull)


def test_pulls_are_listed_cancelled_and_resumed(run):
    assert (
        "stay here" in run("pull", "--patient", PATIENT_ID, "--from", "20200101", "--detach").output
    )
    assert run("pulls", "cancel", 1).output == "Pull 1 is cancelled.\n"
    assert run("pulls", "resume", 1, "--detach").exit_code == 0
    listed = run("pulls", "list").output
    assert "searching  1 patient from 2020-01-01" in listed
    assert PATIENT_ID not in listed
    assert run("pulls", "cancel", 2).output == "There is no pull 2.\n"


@pytest.mark.parametrize(
    ("arguments", "sentence"),
    [
        ([], "name accession numbers, patients or a range of dates"),
        (["--patient", "*"], "cannot hold"),
        (["--accession", " "], "1 to 64 printable"),
        (["--from", "2020-02-01", "--to", "2020-01-01"], "after the last"),
        (["--from", "0001-01-01"], "50 years"),
        (["--patient", "1", "--kind", "knee"], "the kinds are"),
        (["--from", "2020-01-01", "--patient-file", "/dev/null"], "is empty"),
    ],
)
def test_a_pull_that_could_take_too_much_is_refused(run, bench, arguments, sentence):
    result = run("pull", *arguments, "--detach")
    assert result.exit_code == 2
    assert sentence in result.output
    assert not bench.rows(Pull)
