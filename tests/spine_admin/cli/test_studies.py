import json
import subprocess
import sys

import pytest

from tests.support import stand_in
from tests.support.bench import PACS
from tests.support.dashboard import HOSTILE, spinenode


def listed(bench, *options):
    return json.loads(spinenode(bench.node, "studies", "list", "--json", *options).stdout)


def test_the_list_is_a_json_array_that_filters_narrow(any_bench):
    bench = any_bench
    assert listed(bench) == []
    films = stand_in.films(2, AccessionNumber="ACC1", StudyDate="20240105")
    bench.process(*films, *stand_in.films(blank=True, StudyDate="20240106"))
    entry = listed(bench, "--accession", "acc1")[0]
    assert (entry["study_uid"], entry["status"], entry["images"]) == (
        *(films[0].StudyInstanceUID, "measured", 2),
    )
    assert len(listed(bench, "--patient", "standin")) == 2
    assert len(listed(bench, "--limit", 1)) == 1
    assert [s["status"] for s in listed(bench, "--since", "2024-01-06")] == ["declined"]
    assert listed(bench, "--kind", "lumbar") == []


def test_show_answers_where_the_result_for_an_accession_number_is(bench):
    bench.pacs.go_down()
    bench.process(*stand_in.mri(AccessionNumber="ACC1"))
    shown = spinenode(bench.node, "studies", "show", "--accession", "ACC1").stdout
    assert f"Still to send: 1 object to {PACS}. It does not answer." in shown
    assert "Received 6 objects from SCANNER@127.0.0.1." in shown
    assert bench.findings().selection[0] in shown
    assert bench.findings().measurements[0].text in shown
    (story,) = json.loads(spinenode(bench.node, "studies", "show", 1, "--json").stdout)
    assert story["runs"][0]["objects"][0]["deliveries"][0]["state"] == "pending"
    deeds = json.loads(spinenode(bench.node, "audit", bench.study.study_uid, "--json").stdout)
    assert deeds[0]["action"] == "viewed"


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_text_from_dicom_stays_text_in_a_terminal(bench):
    bench.process(*stand_in.films(PatientID=HOSTILE))
    for command in (["list"], ["list", "--json"], ["show", 1], ["show", 1, "--json"]):
        output = spinenode(bench.node, "studies", *command).stdout
        assert "[red]" in output
        assert "[2J" in output  # the runner would strip a live escape sequence whole
        assert "\x1b" not in output


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["show", "1.2.3"], 1, "There is no study '1.2.3'"),
        (["show", "--accession", "NONE"], 1, "No study matches"),
        (["show"], 2, "Name a study"),
        (["list", "--kind", "knee"], 2, "lumbar"),
        (["list", "--since", "2025-02-01", "--until", "2025-01-01"], 2, "wrong way round"),
        (["list", "--data", "/nonexistent"], 2, "There is no node"),
    ],
)
def test_mistakes_get_a_sentence_and_an_exit_status(bench, arguments, status, words):
    assert words in spinenode(bench.node, "studies", *arguments, status=status).stderr


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"sqlalchemy", "pydantic", "numpy"}),
        (["studies", "list"], {"numpy", "pydicom", "fastapi", "celery", "alembic"}),
    ],
)
def test_quick_commands_import_nothing_slow(bench, arguments, unwanted):
    script = "import sys, spine_admin.cli.main as m; m.app(standalone_mode=0); print(*sys.modules)"
    variables = {"SPINENODE_DATA": str(bench.node.settings.data)}
    command = [sys.executable, "-c", script, *arguments]
    imported = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
    assert not unwanted & set(imported.stdout.splitlines()[-1].split())
