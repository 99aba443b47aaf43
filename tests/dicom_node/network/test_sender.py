import socket
import threading
from contextlib import contextmanager

import pytest
from pydicom import dcmread, uid
from pynetdicom import AE, evt
from pynetdicom.acse import ACSE

from dicom_node.network.outcome import of_status
from dicom_node.network.sender import Outcome, Unreachable, echo, send
from dicom_node.network.settings import Destination
from tests.support.dcmtk import storescp
from tests.support.environment import free_port
from tests.support.wire import NAME, data_set, encoded, image, receiving, saved

STORED = Outcome("stored")
CLASSES = uid.Comprehensive3DSRStorage, uid.SegmentationStorage, uid.SecondaryCaptureImageStorage
WITHOUT_SEG = """
[[TransferSyntaxes]]
[Plain]
TransferSyntax1 = LittleEndianExplicit
[[PresentationContexts]]
[NoSeg]
PresentationContext1 = Comprehensive3DSRStorage\\Plain
PresentationContext2 = SecondaryCaptureImageStorage\\Plain
[[Profiles]]
[NoSeg]
PresentationContexts = NoSeg
"""


@pytest.fixture
def files():
    return [encoded(image(200, sop_class)) for sop_class in CLASSES]


def at(port, **settings):
    return Destination(address=f"PACS@127.0.0.1:{port}", **settings)


def states(outcomes):
    return [outcome.state for outcome in outcomes]


@contextmanager
def scripted(handler):
    """A PACS that answers as the handler says."""
    ae = AE()
    for sop_class in CLASSES:
        ae.add_supported_context(sop_class)
    server = ae.start_server(("127.0.0.1", 0), False, evt_handlers=[(evt.EVT_C_STORE, handler)])
    try:
        yield server.server_address[1]
    finally:
        ae.shutdown()


@pytest.mark.parametrize("protocol", ["address", "dicomweb_url"])
def test_orthanc_gets_the_same_bytes_once_however_often_they_are_sent(orthanc, files, protocol):
    destination = Destination.model_validate(getattr(orthanc, protocol))
    echo(destination)
    assert send(destination, files) == send(destination, files) == [STORED] * 3
    assert sorted(map(data_set, orthanc.files())) == sorted(map(data_set, files))


def test_a_refused_class_does_not_hold_back_the_others(tmp_path, files):
    (profile := tmp_path / "profile").write_text(WITHOUT_SEG)
    with storescp(tmp_path / "pacs", "-xf", profile, "NoSeg") as port:
        outcomes = send(at(port), files)
        assert send(at(port), files[1:2]) == outcomes[1:2]
    assert states(outcomes) == ["stored", "refused", "stored"]
    assert outcomes[1].detail == "The destination does not accept Segmentation Storage."
    assert len(list((tmp_path / "pacs").iterdir())) == 2


def test_a_pacs_with_only_the_default_syntax_gets_a_conversion(tmp_path):
    original = image(100)
    pixels = original.pixel_array.copy()
    with storescp(tmp_path / "pacs", "--implicit", "--max-pdu", "4096") as port:
        assert send(at(port), [saved(original, tmp_path)]) == [STORED]
    kept = dcmread(next((tmp_path / "pacs").iterdir()))
    assert kept.file_meta.TransferSyntaxUID == uid.ImplicitVRLittleEndian
    assert kept.SOPInstanceUID == original.SOPInstanceUID
    assert (kept.pixel_array == pixels).all()


@pytest.mark.parametrize(
    ("options", "detail"),
    [
        (["--refuse"], "rejected the association"),
        (["--abort-during"], "broke off"),
        (["--abort-after"], "broke off"),
    ],
)
def test_a_troubled_pacs_is_tried_again(tmp_path, files, options, detail):
    with storescp(tmp_path / "pacs", *options) as port:
        outcomes = send(at(port), files)
    assert states(outcomes) == ["retry"] * 3
    assert all(detail in outcome.detail for outcome in outcomes)


@pytest.mark.parametrize("form", ["PACS@127.0.0.1:{}", "http://127.0.0.1:{}/dicom-web"])
def test_a_pacs_that_is_down_or_mute_is_tried_again(files, form):
    down = Destination.model_validate(form.format(free_port()))
    assert {(o.state, o.detail, o.attempted) for o in send(down, files)} == {
        ("retry", f"Cannot connect to {down.name}: connection refused.", False)
    }
    with pytest.raises(Unreachable, match="connection refused"):
        echo(down)
    with socket.create_server(("127.0.0.1", 0)) as server:
        mute = Destination.model_validate(form.format(server.getsockname()[1]))
        outcomes = send(mute.model_copy(update={"timeout_seconds": 0.2}), files)
    assert states(outcomes) == ["retry"] * 3
    assert "no answer" in outcomes[0].detail


def test_a_pacs_that_hangs_on_one_object_still_gets_the_rest(files):
    over = threading.Event()

    def hang_on_seg(event):
        if event.request.AffectedSOPClassUID == uid.SegmentationStorage:
            over.wait(120)
        return 0

    with scripted(hang_on_seg) as port:
        outcomes = send(at(port, timeout_seconds=4), files)
        over.set()
    assert states(outcomes) == ["stored", "retry", "stored"]


def test_each_object_has_its_own_status_and_no_comment_is_repeated(files):
    statuses = iter([0xB007, 0xA700, 0xA900])

    def answer(event):
        status = type(event.dataset)()
        status.Status, status.ErrorComment = next(statuses), NAME
        return status

    with scripted(answer) as port:
        outcomes = send(at(port), files)
    assert states(outcomes) == ["stored", "retry", "refused"]
    assert outcomes[0].detail == "Stored with warning status B007."
    assert NAME not in str(outcomes)


@pytest.mark.parametrize(
    ("state", "statuses"),
    [
        ("stored", [0x0000, 0x0001, 0x0107, 0x0111, 0xB000, 0xB006]),
        ("retry", [0x0110, 0x0124, 0x0213, 0xA700, 0xA7FF, 0xC211, 0xFE00, 0x1234]),
        ("refused", [0x0122, 0xA900, 0xA9FF, 0xC000, 0xC122]),
    ],
)
def test_statuses(state, statuses):
    assert {of_status(status).state for status in statuses} == {state}


def test_a_rejection_that_is_over_before_we_look_is_still_named(tmp_path, files, monkeypatch):
    request = ACSE.send_request

    def overtaken(acse):
        request(acse)
        acse.dul.join(120)

    monkeypatch.setattr(ACSE, "send_request", overtaken)
    with storescp(tmp_path / "pacs", "--refuse") as port:
        assert "rejected the association" in send(at(port), files)[0].detail


def test_any_mixture_of_files_gets_an_outcome_each(tmp_path):
    many = [encoded(image(sop_class=f"1.2.3.{number}")) for number in range(70)]
    damaged = [b"not DICOM", many[0][:200]]
    with receiving(tmp_path) as shelf:
        outcomes = send(at(shelf.port), damaged + many)
    assert states(outcomes) == ["refused"] * 2 + ["stored"] * 70


def test_our_ae_title_is_the_one_given(tmp_path, files):
    with receiving(tmp_path, senders=["SPINE2@127.0.0.1"]) as shelf:
        assert "Calling AE title not recognised" in send(at(shelf.port), files)[0].detail
        assert send(at(shelf.port), files, ae_title="SPINE2") == [STORED] * 3


def test_sending_leaves_no_thread_behind(tmp_path, files):
    before = set(threading.enumerate())
    with storescp(tmp_path / "pacs") as port:
        send(at(port), files)
    for thread in set(threading.enumerate()) - before:
        thread.join(120)
        assert not thread.is_alive()
