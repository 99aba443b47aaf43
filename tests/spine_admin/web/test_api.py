import csv
import io

import pytest
from prometheus_client.parser import text_string_to_metric_families

from spine_db.database import Database
from spine_db.tables import AuditEntry, Job
from spine_workers.heartbeat import Pulse
from spine_workers.node import Node
from tests.support import stand_in
from tests.support.bench import PACS
from tests.support.dashboard import client
from tests.support.environment import free_port


def followed(web, address):
    while address:
        page = web.get(address).json()
        yield from page["items"]
        address = page["next"]


def metrics(web):
    families = text_string_to_metric_families(web.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return {(s.name.removeprefix("spinenode_"), *s.labels.values()): s.value for s in samples}


def test_lists_are_paged_and_agree_with_the_findings_and_the_export(any_bench):
    bench = any_bench
    bench.process(*(film for seed in range(3) for film in stand_in.films(seed=seed)))
    web = client(bench.node)
    found = list(followed(web, "/api/studies?limit=2&status=measured&kind="))
    assert [study["id"] for study in found] == [3, 2, 1]
    findings = [web.get(f"/api/studies/{study['study_uid']}/findings").json() for study in found]
    values = [each["measurements"][0]["value"] for each in findings]
    assert [row["value"] for row in followed(web, "/api/measurements?limit=2")] == values
    table = web.get("/api/export?bom=true").content.decode("utf-8-sig")
    assert [float(row["value"]) for row in csv.DictReader(io.StringIO(table))] == values[::-1]
    spread = web.get("/api/measurements/distribution?name=disc_height_anterior").json()
    assert spread["median"] == sorted(values)[1]
    assert len(bench.rows(AuditEntry, AuditEntry.action == "viewed")) == 3
    assert len(bench.rows(AuditEntry, AuditEntry.action == "searched")) == 1


def test_bad_requests_get_one_sentence(any_bench):
    any_bench.process(*stand_in.films())
    web = client(any_bench.node)
    cases = {
        "/api/studies?patient_name=x": (422, "patient_name: there is no such field."),
        "/api/studies?limit=100000": (422, "limit: input should be less than or equal to 1000."),
        "/api/studies?search=%00": (422, "search:"),
        "/api/studies?after=99999999999999999999": (422, "after:"),
        "/api/measurements?name=a&below=nan": (422, "below:"),
        "/api/measurements/distribution": (422, "needs the name"),
        "/api/studies/99999999999999999999": (404, "no such study"),
        "/api/studies/%00": (404, "no such study"),
        "/api/studies/1/findings?run=2": (404, "no such result"),
    }
    for address, (status, words) in cases.items():
        answer = web.get(address)
        assert (answer.status_code, words in answer.json()["detail"]) == (status, True), address
    nameless = web.post("/api/studies/1/review", json={"run_id": 1, "verdict": "accepted"})
    assert "reader's name" in nameless.json()["detail"]
    assert web.post("/api/studies/1/review", content=b" " * 3_000_000).status_code == 413
    assert web.post("/api/studies/1/reprocess").status_code == 409
    assert not any_bench.rows(Job)


def test_a_uid_under_two_patients_is_never_taken_for_one_of_them(bench):
    for patient in ("ONE", "TWO"):
        bench.process(*stand_in.films(StudyInstanceUID="2.25.7", PatientID=patient))
    answer = client(bench.node).delete("/api/studies/2.25.7")
    assert answer.status_code == 409
    assert "Use an id: 1, 2." in answer.text


def test_openapi_describes_the_answers(bench):
    schema = client(bench.node).get("/openapi.json").json()
    assert {"/api/studies", "/api/measurements", "/healthz", "/metrics"} <= set(schema["paths"])
    summary = schema["components"]["schemas"]["StudySummary"]
    assert {"study_uid", "status", "images"} <= set(summary["properties"])


def test_metrics_follow_the_node_and_name_no_patient(any_bench):
    bench = any_bench
    bench.pacs.go_down()
    bench.process(*stand_in.films())
    bench.receive(*stand_in.mri())
    bench.work()
    bench.wait(65)
    found = metrics(web := client(bench.node))
    assert found["studies", "measured"] == found["studies", "waiting"] == 1
    assert found["queue_depth", "lumbar"] == found["deliveries", PACS, "pending"] == 1
    assert found["queue_oldest_seconds", "lumbar"] == pytest.approx(60, abs=1)
    assert found["turnaround_seconds", "0.5"] == pytest.approx(5, abs=1)
    assert found["processes", "receiver"] == 0
    assert stand_in.PATIENT_ID not in web.get("/metrics").text


def test_health_needs_every_part_and_room_on_the_disk(bench):
    assert client(bench.node).get("/healthz").status_code == 503
    for role in ("receiver", "scheduler"):
        Pulse(role=role, database=bench.node.database, lease_seconds=1e9).beat()
    assert client(bench.node).get("/healthz").json() == {"status": "ok", "problems": []}
    bench.restart(storage={"min_free_gigabytes": 1e9})
    assert "disk" in client(bench.node).get("/healthz").text


def test_a_database_that_is_down_is_reported_everywhere(bench):
    gone = Database(f"postgresql://test@127.0.0.1:{free_port()}/none")
    web = client(Node(bench.node.settings, gone, bench.node.store))
    assert metrics(web) == {("database_up",): 0}
    for address in ("/", "/healthz", "/api/studies", "/api/export"):
        answer = web.get(address)
        assert (answer.status_code, "database does not answer" in answer.text) == (503, True)
