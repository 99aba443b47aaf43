import errno
import logging
import socket
import struct
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from pydicom import dcmread, uid
from pynetdicom import AE, build_context

from dicom_node.network.intake import NotUnderstood, OutOfResources
from dicom_node.network.receiver import CannotListen, Receiver
from dicom_node.network.settings import Listener
from tests.support.dcmtk import dcmtk, storescu
from tests.support.environment import listening, wait_until
from tests.support.wire import (
    ABORTED,
    ACCEPTED,
    NAME,
    PATIENT_ID,
    REJECTED,
    RawSender,
    data_set,
    encoded,
    image,
    receiving,
    saved,
)

PRIVATE_CLASS = "1.3.12.2.1107.5.9.1"
DEFLATED = uid.DeflatedExplicitVRLittleEndian


@pytest.fixture
def shelf(tmp_path):
    with receiving(tmp_path) as shelf:
        yield shelf


def deflate(data):
    return zlib.compress(data, wbits=-zlib.MAX_WBITS)


def test_echo_is_answered(shelf):
    assert "Echo Response (Success)" in dcmtk("echoscu", "-v", "127.0.0.1", shelf.port).stdout


@pytest.mark.parametrize("options", [[], ["--max-send-pdu", "4096"]])
def test_the_data_set_is_kept_as_it_came(shelf, tmp_path, options):
    original = image(600)
    path = saved(original, tmp_path)
    storescu(shelf.port, path, options=["--aetitle", "MR1", *options])
    (kept,), (received,) = shelf.files, shelf.received
    assert data_set(kept.read_bytes()) == data_set(path.read_bytes())
    assert dcmtk("dcmdump", "--quiet", kept).stdout.count(original.SOPInstanceUID) == 2
    assert (received.sop_uid, received.size) == (original.SOPInstanceUID, kept.stat().st_size)
    assert (received.transfer.ae_title, received.transfer.address) == ("MR1", "127.0.0.1")


@pytest.mark.parametrize(
    ("conversion", "proposal", "syntax"),
    [
        (["dcmconv", "+ti"], "-xi", uid.ImplicitVRLittleEndian),
        (["dcmconv", "+tb"], "-xb", uid.ExplicitVRBigEndian),
        (["dcmconv", "+td"], "-xd", DEFLATED),
        (["dcmcrle"], "-xr", uid.RLELossless),
        (["dcmcjpeg", "+e1"], "-xs", uid.JPEGLosslessSV1),
        (["dcmcjpls"], "-xt", uid.JPEGLSLossless),
        (None, "-xv", uid.JPEG2000Lossless),
    ],
)
def test_each_transfer_syntax_arrives_with_the_same_pixels(
    shelf, tmp_path, conversion, proposal, syntax
):
    original = image(64)
    pixels = original.pixel_array.copy()
    if conversion:
        dcmtk(*conversion, saved(original, tmp_path), path := tmp_path / "converted.dcm")
    else:
        original.compress(syntax)
        path = saved(original, tmp_path)
    storescu(shelf.port, path, options=[proposal])
    kept = dcmread(shelf.files[0])
    assert kept.file_meta.TransferSyntaxUID == syntax
    assert (kept.pixel_array == pixels).all()


def test_negotiation_avoids_lossy_and_unreadable_images_and_other_services(shelf):
    proposals = {
        uid.MRImageStorage: [uid.JPEGBaseline8Bit, uid.JPEG2000Lossless, uid.RLELossless],
        uid.ComputedRadiographyImageStorage: [uid.JPEGBaseline8Bit],
        uid.DigitalXRayImageStorageForPresentation: ["1.2.840.113619.5.2"],
        uid.VideoEndoscopicImageStorage: [uid.MPEG2MPML],
        "1.2.840.10008.1.20.1": [uid.ImplicitVRLittleEndian],  # storage commitment
        "1.2.840.10008.5.1.4.1.2.2.1": [uid.ImplicitVRLittleEndian],  # C-FIND
    }
    contexts = [build_context(*proposal) for proposal in proposals.items()]
    association = AE().associate("127.0.0.1", shelf.port, contexts)
    accepted = {c.abstract_syntax: c.transfer_syntax[0] for c in association.accepted_contexts}
    association.release()
    assert accepted == {
        uid.MRImageStorage: uid.JPEG2000Lossless,
        uid.ComputedRadiographyImageStorage: uid.JPEGBaseline8Bit,
        uid.VideoEndoscopicImageStorage: uid.MPEG2MPML,
    }


def test_other_and_private_classes_go_through(shelf, tmp_path):
    classes = {
        uid.MRImageStorage,
        PRIVATE_CLASS,
        uid.EncapsulatedPDFStorage,
        uid.XRayRadiationDoseSRStorage,
        uid.GrayscaleSoftcopyPresentationStateStorage,
        uid.Comprehensive3DSRStorage,
    }
    paths = [saved(image(sop_class=c), tmp_path) for c in classes]
    report = dcmtk("dcmsend", "-v", "--no-uid-checks", "127.0.0.1", shelf.port, *paths).stdout
    assert "with status SUCCESS  : 6" in report
    assert {received.sop_class for received in shelf.received} == classes


def test_orthanc_can_send(shelf, orthanc):
    ids = [orthanc.upload(image(300))["ID"] for _ in range(3)]
    orthanc.know("SPINENODE", shelf.port)
    orthanc.call("POST", "/modalities/SPINENODE/store", json=ids)
    kept = {data_set(path.read_bytes()) for path in shelf.files}
    assert kept == set(map(data_set, orthanc.files()))


def test_thirty_scanners_are_served_at_once(shelf, tmp_path):
    paths = [saved(image(), tmp_path) for _ in range(30)]
    with ExitStack() as stack:
        held = [stack.enter_context(RawSender(shelf.port)) for _ in range(30)]
        with ThreadPoolExecutor(30) as pool:
            list(pool.map(lambda path: storescu(shelf.port, path), paths))
        assert [sender.store(b"ab").Status for sender in held] == [0] * 30
    assert len(shelf.files) == 60


def test_past_the_limit_a_scanner_is_told_to_try_later(tmp_path):
    with receiving(tmp_path, limits={"associations": 1}) as shelf:
        with RawSender(shelf.port):
            answer = dcmtk("echoscu", "127.0.0.1", shelf.port, check=False).stdout
            assert "Rejected Transient" in answer
            assert "Local Limit Exceeded" in answer
        wait_until(lambda: dcmtk("echoscu", "127.0.0.1", shelf.port, check=False).returncode == 0)


@pytest.mark.parametrize("ending", ["dies", "aborts", "stalls"])
def test_half_an_image_is_dropped_and_its_place_freed(tmp_path, ending):
    limits = {"associations": 1, "idle_seconds": 2 if ending == "stalls" else 60}
    with receiving(tmp_path, limits=limits) as shelf, RawSender(shelf.port) as sender:
        sender.socket.sendall(b"".join(sender.pdus(bytes(100_000))[:3]))
        wait_until(lambda: shelf.in_flight or ending == "stalls")
        if ending == "dies":
            sender.close()
        elif ending == "aborts":
            sender.socket.sendall(struct.pack(">BxL4x", ABORTED, 4))
        wait_until(lambda: dcmtk("echoscu", "127.0.0.1", shelf.port, check=False).returncode == 0)
        assert not shelf.in_flight
        assert not shelf.files


def test_an_image_is_in_flight_until_it_is_answered(shelf):
    with RawSender(shelf.port) as sender:
        *most, last = sender.pdus(bytes(100_000))
        sender.socket.sendall(b"".join(most))
        in_flight = wait_until(lambda: shelf.in_flight)
        sender.socket.sendall(last)
        assert sender.response().Status == 0
        assert in_flight == [shelf.received[0].transfer.id]
        assert not shelf.in_flight


def test_silent_peers_are_dropped(tmp_path):
    with (
        receiving(tmp_path, limits={"idle_seconds": 1}) as shelf,
        socket.create_connection(("127.0.0.1", shelf.port), 120) as never_asks,
        RawSender(shelf.port) as never_stores,
    ):
        assert never_stores.read()[0] in (ABORTED, None)
        assert never_asks.recv(10) == b""


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (OutOfResources("The disk is nearly full."), 0xA700),
        (OSError(errno.ENOSPC, "No space left on device"), 0xA700),
        (NotUnderstood("No."), 0xC000),
        (KeyError(NAME), 0xA700),
    ],
)
def test_a_refusal_is_a_status_and_the_association_goes_on(shelf, caplog, error, status):
    with RawSender(shelf.port) as sender:
        shelf.refusal = error
        response = sender.store(bytes(50_000))
        assert response.Status == status
        assert NAME not in response.ErrorComment + caplog.text
        shelf.refusal = None
        assert sender.store(bytes(50_000)).Status == 0
    assert len(shelf.files) == 1


def test_dcmtk_reads_a_refusal(shelf, tmp_path):
    shelf.refusal = OutOfResources("The disk is nearly full.")
    result = storescu(shelf.port, saved(image(), tmp_path), options=["-d"], check=False)
    assert "0xa700: Refused: Out of resources" in result.stdout
    assert "The disk is nearly full." in result.stdout


@pytest.mark.parametrize(("conversion", "proposal"), [("+te", "-xe"), ("+td", "-xd")])
def test_a_large_object_is_refused_in_little_memory(tmp_path, conversion, proposal):
    large = image(4096, PixelData=bytes(2 * 4096**2))
    dcmtk("dcmconv", conversion, saved(large, tmp_path), path := tmp_path / "large.dcm")
    with receiving(tmp_path, limits={"object_megabytes": 20, "inflated_megabytes": 20}) as shelf:
        tracemalloc.start()
        try:
            result = storescu(shelf.port, path, options=["-d", proposal], check=False)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert "the limit of 20 MB" in result.stdout
        assert peak < 8 * 2**20
        assert not shelf.files


@pytest.mark.parametrize("data", [deflate(bytes(range(256)) * 99)[:-9], b"\xff" * 20])
def test_a_broken_deflated_data_set_is_refused(shelf, data):
    with RawSender(shelf.port, syntax=DEFLATED) as sender:
        assert sender.store(data).Status == 0xC000
    assert not shelf.files


def test_the_response_fits_the_senders_pdu_size(shelf):
    with RawSender(shelf.port, max_pdu=32) as sender:
        response = sender.store(b"abcd", sop_uid="1.2.34", size=16)
    assert (response.Status, response.MessageIDBeingRespondedTo) == (0, 7)
    assert response.AffectedSOPInstanceUID == "1.2.34"
    assert data_set(shelf.files[0].read_bytes()) == b"abcd"


@pytest.mark.filterwarnings("ignore:Invalid value for VR UI")
def test_a_uid_never_becomes_a_path(shelf):
    with RawSender(shelf.port) as sender:
        assert sender.store(b"abcd", sop_uid="../../escaped").Status == 0
    assert shelf.received[0].path.parent == shelf.spool
    assert "escaped" not in shelf.received[0].path.name


@pytest.mark.parametrize(
    "garbage",
    [
        b"GET / HTTP/1.1\r\n\r\n",
        struct.pack(">BxL", 1, 2**32 - 1),  # an association request of 4 GB
        struct.pack(">BxLLBB", 4, 6, 99, 1, 3),  # a fragment longer than its PDU
        struct.pack(">BxLLBB", 4, 2**30, 2**30 - 4, 1, 3),  # a command of 1 GB
        struct.pack(">BxLLBB", 4, 8, 4, 99, 3) + b"ab",  # a context that was not agreed
        struct.pack(">BxLLBB", 4, 8, 4, 1, 3) + b"ab",  # no command set
        struct.pack(">BxLLBB", 4, 8, 4, 1, 2) + b"ab",  # data with no command
    ],
)
def test_garbage_ends_only_its_own_association(shelf, garbage):
    with RawSender(shelf.port) as bystander, RawSender(shelf.port) as sender:
        sender.socket.sendall(garbage)
        assert sender.read()[0] in (ABORTED, None)
        assert bystander.store(b"abcd").Status == 0


def test_only_listed_titles_at_listed_addresses_may_store(tmp_path, caplog):
    senders = ["PACS@127.0.0.2", "MR1@127.0.1.0/24", "*@127.0.0.3", "NAMED@localhost"]
    with receiving(tmp_path, senders=senders) as shelf:

        def answer(title, source):
            with RawSender(shelf.port, title=title, source=source) as sender:
                return sender.answer

        assert answer("PACS", "127.0.0.2") == ACCEPTED
        assert answer("MR1", "127.0.1.77") == ACCEPTED
        assert answer("ANY", "127.0.0.3") == ACCEPTED
        assert answer("PACS", "127.0.1.77") == REJECTED
        assert answer("MR1", "127.0.0.2") == REJECTED
        assert answer("NAMED", "127.0.0.9") == REJECTED
        dcmtk("echoscu", "-aet", "NAMED", "127.0.0.1", shelf.port)
        refused = dcmtk("echoscu", "-aet", "PACS", "127.0.0.1", shelf.port, check=False)
    assert "Calling AE Title Not Recognized" in refused.stdout
    assert "Rejected PACS at 127.0.0.1" in caplog.text


def test_strangers_cannot_keep_a_listed_sender_out(tmp_path):
    settings = {"senders": ["PACS@127.0.0.2"], "limits": {"associations": 1}}
    with receiving(tmp_path, **settings) as shelf, ExitStack() as stack:
        for _ in range(80):
            stack.enter_context(socket.create_connection(("127.0.0.1", shelf.port)))
        with RawSender(shelf.port, title="PACS", source="127.0.0.2") as sender:
            assert sender.answer == ACCEPTED


def test_a_fault_in_the_check_of_a_sender_rejects_it(shelf, monkeypatch):
    monkeypatch.setattr("dicom_node.network.storage_scp.acceptable", lambda _: 1 / 0)
    with RawSender(shelf.port) as sender:
        assert sender.answer == REJECTED


def test_by_default_it_listens_on_one_loopback_address(shelf):
    for port in (shelf.port, shelf.stow_port):
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.2", port))


def test_stopping_ends_open_associations(tmp_path):
    with receiving(tmp_path) as shelf:
        sender = RawSender(shelf.port)
        sender.socket.sendall(b"".join(sender.pdus(bytes(100_000))[:3]))
    with sender:
        assert sender.read()[0] in (ABORTED, None)
    assert not listening(shelf.port)


def test_a_port_in_use_is_one_sentence(shelf):
    with pytest.raises(CannotListen, match=f"127.0.0.1:{shelf.port}: address already in use"):
        Receiver(Listener(port=shelf.port), shelf).start()


def test_nothing_logged_names_the_patient(shelf, caplog):
    caplog.set_level(logging.DEBUG)
    with RawSender(shelf.port) as sender:
        sender.store(data_set(encoded(image())))
    logging.getLogger("pynetdicom.association").error(NAME)
    assert NAME not in caplog.text
    assert PATIENT_ID not in caplog.text
