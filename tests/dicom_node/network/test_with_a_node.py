"""Faults from the field, brought to a node by DCMTK and Orthanc."""

from concurrent.futures import ThreadPoolExecutor

from pydicom import dcmread, uid

from dicom_node.network.receiver import Receiver
from spine_db.tables import Instance, Run
from spine_workers.intake import DiskIntake
from tests.support.dcmtk import storescp, storescu
from tests.support.environment import free_port
from tests.support.node import running_node
from tests.support.orthanc import running_orthanc
from tests.support.stand_in import films
from tests.support.wire import saved


def receiver(bench):
    bench.restart(port=free_port())
    settings = bench.node.settings
    return Receiver(settings.listener, DiskIntake(bench.node.store, settings.storage))


def test_two_routes_with_an_association_an_image_give_one_copy_and_one_run(bench, tmp_path):
    paths = [saved(dataset, tmp_path) for dataset in films(3) for _ in "ab"]
    with receiver(bench), ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda path: storescu(bench.node.settings.port, path), paths))
    bench.process()
    assert (len(bench.rows(Instance)), len(bench.rows(Run)), len(bench.pacs.reports)) == (3, 1, 1)


def test_a_full_disk_is_out_of_resources_until_there_is_room(bench, tmp_path, monkeypatch):
    path = saved(films()[0], tmp_path)
    with receiver(bench):
        with monkeypatch.context() as full:
            full.setattr(type(bench.node.store), "free_bytes", lambda _: -1)
            answer = storescu(bench.node.settings.port, path, options=["-v"], check=False)
        assert "OutOfResources" in answer.stdout
        assert not bench.node.store.arrivals()
        storescu(bench.node.settings.port, path)
    bench.process()
    assert bench.study.status == "measured"


def test_each_destination_gets_its_kinds_in_its_own_time_and_may_route_them_back(tmp_path, orthanc):
    with (
        storescp(tmp_path / "viewer") as viewer,
        running_orthanc(tmp_path) as away,
    ):
        away.stop()
        destinations = [
            {"address": away.address, "objects": ["pdf"], "retries": 0},
            {"url": orthanc.dicomweb_url, "objects": ["sr"]},
            {"address": f"VIEWER@127.0.0.1:{viewer}", "objects": ["summary"]},
        ]
        with running_node(tmp_path, stand_in=True, send_to=destinations) as node:
            storescu(node.port, saved(films()[0], tmp_path))
            (study,) = node.settle()
            assert [d.SOPClassUID for d in orthanc.instances()] == [uid.ComprehensiveSRStorage]
            (picture,) = (tmp_path / "viewer").iterdir()
            assert dcmread(picture).SOPClassUID == uid.SecondaryCaptureImageStorage

            orthanc.know("SPINENODE", node.port)
            reports = orthanc.call("GET", "/instances").json()
            orthanc.call("POST", "/modalities/SPINENODE/store", json=reports)
            away.start()
            node.cli("resend", study.study_uid)
            node.settle()
            assert [d.SOPClassUID for d in away.instances()] == [uid.EncapsulatedPDFStorage]
            assert (len(node.rows(Run)), len(orthanc.files())) == (1, 1)
