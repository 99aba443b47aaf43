"""link.py relies on pynetdicom's internals. When a digest fails, read that function's changes,
adapt link.py, and only then record the new digest."""

import hashlib
import inspect
import threading
import time

import pytest
from pydicom import uid
from pynetdicom import AE, PYNETDICOM_IMPLEMENTATION_UID, fsm
from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.dimse_messages import C_STORE_RSP
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.dsutils import create_file_meta, encode, encode_file_meta
from pynetdicom.dul import DULServiceProvider
from pynetdicom.transport import AssociationSocket, RequestHandler

from dicom_node.network.elements import StoreRequest, file_meta
from tests.support.wire import RawSender, receiving

RELIED_ON = {
    DULServiceProvider: "c0a5c6a4618e",
    fsm: "2fc1cecfa043",
    AssociationSocket: "4f95b1dce606",
    RequestHandler._create_association: "05c8d12b7986",
    Association.__init__: "eb07516b8009",
    Association.run_reactor: "ed8bbbe3b3d6",
    Association._run_reactor: "f28838c5559e",
    Association.kill: "8f9713666a7f",
    Association.release: "c7d713502b77",
    DIMSEServiceProvider.receive_primitive: "5f99c86b14a1",
    AE.associate: "dbc8cf470903",
}


def digest(part):
    return hashlib.sha256(inspect.getsource(part).encode()).hexdigest()[:12]


@pytest.mark.parametrize("part", RELIED_ON, ids=lambda part: part.__name__)
def test_what_the_link_relies_on_has_not_changed(part):
    assert digest(part) == RELIED_ON[part]


def test_an_idle_association_does_not_poll(tmp_path, monkeypatch):
    sleeps, sleep = [], time.sleep
    with receiving(tmp_path) as shelf:
        others = set(threading.enumerate())
        with RawSender(shelf.port) as sender:
            sender.store(b"ab")

            def counted(seconds):
                sleeps.extend({threading.current_thread()} - others)
                sleep(seconds)

            monkeypatch.setattr(time, "sleep", counted)
            started = time.monotonic()
            sleep(0.3)
            assert len(sleeps) < 10 + 10 * (time.monotonic() - started)  # polling: 2,000 a second


@pytest.mark.parametrize(("status", "comment"), [(0, ""), (0xA700, "Odd.."), (0xC000, "Even")])
@pytest.mark.parametrize("sop_uid", ["1.2.3", "1.2.34"])
def test_our_response_is_byte_for_byte_pynetdicoms(status, comment, sop_uid):
    response, message = C_STORE(), C_STORE_RSP()
    response.AffectedSOPClassUID, response.AffectedSOPInstanceUID = uid.MRImageStorage, sop_uid
    response.MessageIDBeingRespondedTo, response.Status = 0x0102, status
    response.ErrorComment = comment or None
    message.primitive_to_message(response)
    ours = StoreRequest(b"\x02\x01", uid.MRImageStorage, sop_uid).response(status, comment)
    assert ours == encode(message.command_set, True, True)


@pytest.mark.parametrize(("sop_uid", "title"), [("1.2.3", "MR1"), ("1.2.34", "PACS")])
def test_our_file_meta_is_byte_for_byte_pydicoms(sop_uid, title):
    meta = create_file_meta(
        sop_class_uid=uid.MRImageStorage,
        sop_instance_uid=sop_uid,
        transfer_syntax=uid.RLELossless,
        implementation_uid=PYNETDICOM_IMPLEMENTATION_UID,
        implementation_version="SPINENODE",
    )
    meta.SendingApplicationEntityTitle = title
    ours = file_meta(uid.MRImageStorage, sop_uid, uid.RLELossless, title)
    assert ours == bytes(128) + b"DICM" + encode_file_meta(meta)
