"""The node as processes."""

import base64
import json
import re
import signal
import socket
import subprocess
import sys
from itertools import takewhile

import httpx
from pydicom import uid

from spine_db.tables import Heartbeat, Run, Study
from tests.support import stand_in, wire
from tests.support.bench import current_reports
from tests.support.dcmtk import storescu
from tests.support.environment import listening, wait_until
from tests.support.node import RunningNode, running_node
from tests.support.studies import write


def send(node, datasets):
    storescu(node.port, *write(datasets, node.folder / "sent"))


def test_a_study_that_kills_its_worker_fails_and_the_others_go_on(tmp_path, orthanc):
    settings = {"work": {"attempts": 2, "lease_seconds": 2}, "quiet_seconds": 0.02}
    destination = {"address": orthanc.address, "objects": ["sr"]}
    with running_node(tmp_path, stand_in=True, send_to=[destination], **settings) as node:
        send(node, stand_in.films(side=stand_in.DEADLY_SIDE) + stand_in.films())
        deadly, other = node.settle()
        assert (deadly.status, other.status) == ("failed", "measured")
        assert len(current_reports(orthanc.instances())) == 2
        assert node.log.count("The measurer ended with status -9") == 2
        wait_until(lambda: listening(node.settings.web_port))
        wait_until(lambda: httpx.get(f"{node.url}/healthz", trust_env=False).is_success)


def test_serve_stops_cleanly_and_its_children_do_not_outlive_it(tmp_path):
    with running_node(tmp_path, stand_in=True) as node:
        send(node, stand_in.films())
        node.settle()
        node.process.terminate()
        assert node.process.wait(60) == 0
        assert not node.alive()
        assert len(node.entries) == len(node.log.splitlines())
        assert not [entry for entry in node.entries if entry["level"] in ("error", "critical")]

        node.serve()
        wait_until(lambda: len(node.alive()) == 4)
        node.process.send_signal(signal.SIGKILL)
        wait_until(lambda: not node.rows(Heartbeat) and not listening(node.port))


def test_a_port_that_is_taken_ends_serve_with_a_sentence(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        node = RunningNode(tmp_path, stand_in=True, port=taken.getsockname()[1])
        result = node.cli("serve", check=False)
    assert result.returncode == 1
    assert f"Cannot listen on 127.0.0.1:{node.port}" in result.stderr
    assert "Traceback" not in result.stderr


def test_the_processes_run_apart_and_each_worker_keeps_to_its_queues(
    tmp_path, orthanc, postgresql_url, redis_server
):
    urls = {"database_url": postgresql_url, "broker_url": redis_server.url}
    destination = {"address": orthanc.address, "objects": ["sr"]}
    node = RunningNode(tmp_path, stand_in=True, send_to=[destination], **urls)
    try:
        node.launch("receiver")
        wait_until(lambda: listening(node.port))
        send(node, stand_in.films() + stand_in.mri())  # with nothing else running yet
        node.launch("scheduler")
        node.launch("worker", "--queue", "lumbar", "--queue", "deliver", "--device", "cuda:1")
        wait_until(orthanc.instances)
        assert [study.status for study in node.rows(Study, Study.kind == "cervical")] == ["waiting"]
        assert "cuda:1" in {beat.device for beat in node.alive()}
        node.launch("worker", "--queue", "cervical")
        node.settle()
        assert len(current_reports(orthanc.instances())) == len(node.rows(Run)) == 2
        processes = list(node.processes)
    finally:
        node.stop()
    assert [process.returncode for process in processes] == [0] * 4


def test_what_serve_imports_before_it_forks_holds_no_torch():
    code = (
        "import sys, spine_workers.worker, spine_workers.processes; print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_no_name_id_or_date_is_in_logs_metrics_messages_or_file_names(tmp_path, redis_server):
    identity = {"AccessionNumber": "ACC-55018", "StudyDate": "20190417"}
    secrets = ["Standin", stand_in.PATIENT_ID, stand_in.BIRTH_DATE, "1957-09-23", "2019-04-17"]
    secrets += identity.values()
    good, odd, cut = (wire.encoded(stand_in.films(**identity)[0]) for _ in range(3))
    faulty = wire.encoded(stand_in.films(side=stand_in.FAULTY_SIDE, **identity)[0])
    odd = odd.replace(b"0.5\\0.5 ", b"Standin ")  # pydicom quotes a value that it cannot parse
    assert odd.count(b"Standin") == 2

    with (
        wire.receiving(tmp_path / "pacs") as pacs,
        redis_server.client() as client,
        client.monitor() as monitor,
        running_node(
            tmp_path / "node",
            stand_in=True,
            broker_url=redis_server.url,
            send_to=[pacs.address],
            log_level="debug",
            quiet_seconds=0.02,
            work={"attempts": 1, "retry_seconds": 0.01},
        ) as node,
    ):
        with wire.RawSender(node.port, sop_class=uid.ComputedRadiographyImageStorage) as sender:
            for content in (good, odd, cut[:-500], faulty):
                assert sender.store(wire.data_set(content), sop_uid="1.2.3").Status == 0
        assert {study.status for study in node.settle()} == {"measured", "declined", "failed"}
        wait_until(lambda: listening(node.settings.web_port))
        with httpx.Client(base_url=node.url, trust_env=False) as web:
            web.get("/api/studies", params={"patient": stand_in.NAME}).raise_for_status()
            metrics = web.get("/metrics").raise_for_status().text
        client.echo("the end")
        commands = takewhile(lambda line: "the end" not in line["command"], monitor.listen())
        messages = [line["command"] for line in commands if "LPUSH" in line["command"]]

    bodies = [base64.b64decode(re.search(r'"body": "(.*?)"', message)[1]) for message in messages]
    assert len(bodies) >= 8
    assert all(re.fullmatch(r"\[\[\d+\], \{\}\]", json.dumps(json.loads(b)[:2])) for b in bodies)
    assert any(entry.get("error") == "ValueError" for entry in node.entries)
    names = [str(path.relative_to(node.folder)) for path in node.settings.data.rglob("*")]
    for text in (node.log, metrics, *messages, *names):
        assert not [secret for secret in secrets if secret.lower() in text.lower()], text
