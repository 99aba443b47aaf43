"""A receiver that keeps what it gets in a folder, small objects, and a sender driven by hand."""

import socket
import struct
from contextlib import contextmanager
from io import BytesIO

from pydicom import Dataset, FileMetaDataset, dcmread, uid
from pynetdicom import build_context
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.pdu import A_ASSOCIATE_RQ, P_DATA_TF
from pynetdicom.pdu_primitives import A_ASSOCIATE, MaximumLengthNotification

from dicom_node.network.receiver import Receiver
from dicom_node.network.settings import Listener
from tests.support.environment import free_port

NAME, PATIENT_ID = "Wiretest^Phantom", "WIRE-0042"
ACCEPTED, REJECTED, DATA, ABORTED = 2, 3, 4, 7  # PDU types


class Shelf:
    """An intake. Set `refusal` to an exception to have it raised."""

    def __init__(self, folder):
        self.spool, self.folder = folder / "spool", folder / "kept"
        self.spool.mkdir(parents=True)
        self.folder.mkdir()
        self.received, self.files, self.refusal = [], [], None

    @property
    def in_flight(self):
        return [path.name.partition("-")[0] for path in self.spool.glob("*")]

    def check_space(self):
        if self.refusal:
            raise self.refusal

    def store(self, received):
        self.files.append(received.path.rename(self.folder / received.path.name))
        self.received.append(received)


@contextmanager
def receiving(folder, **settings):
    """The shelf of a running receiver, with its `port`, `address` and STOW-RS `url`."""
    listener = Listener(port=free_port(), stow_port=free_port(), **settings)
    shelf = Shelf(folder)
    shelf.port, shelf.stow_port = listener.port, listener.stow_port
    shelf.address = f"SPINENODE@127.0.0.1:{listener.port}"
    shelf.url = f"{'https' if listener.tls else 'http'}://127.0.0.1:{listener.stow_port}/dicom-web"
    with Receiver(listener, shelf):
        yield shelf
    assert not shelf.in_flight


def image(side=16, sop_class=uid.MRImageStorage, syntax=uid.ExplicitVRLittleEndian, **attributes):
    """A small object of any class, with pixels."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.SOPClassUID, dataset.SOPInstanceUID = sop_class, uid.generate_uid()
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
    dataset.PatientName, dataset.PatientID, dataset.Modality = NAME, PATIENT_ID, "MR"
    dataset.Rows = dataset.Columns = side
    dataset.SamplesPerPixel, dataset.PhotometricInterpretation = 1, "MONOCHROME2"
    dataset.BitsAllocated = dataset.BitsStored = 16
    dataset.HighBit, dataset.PixelRepresentation = 15, 0
    dataset.PixelData = (bytes(range(251)) * (side * side // 125 + 1))[: 2 * side * side]
    dataset.update(attributes)
    return dataset


def encoded(dataset):
    dataset.save_as(buffer := BytesIO(), enforce_file_format=True)
    return buffer.getvalue()


def saved(dataset, folder):
    folder.mkdir(exist_ok=True)
    path = folder / f"{dataset.SOPInstanceUID}.dcm"
    path.write_bytes(encoded(dataset))
    return path


def data_set(content):
    """The bytes of a Part 10 file that follow its meta information."""
    return content[144 + struct.unpack_from("<L", content, 140)[0] :]


class RawSender:
    """Sends PDUs one at a time, so that a test can stop anywhere. `answer` is the first reply."""

    def __init__(
        self,
        port,
        *,
        title="SCANNER",
        source="127.0.0.1",
        sop_class=uid.MRImageStorage,
        syntax=uid.ExplicitVRLittleEndian,
        max_pdu=16384,
    ):
        self.sop_class = sop_class
        self.socket = socket.create_connection(("127.0.0.1", port), 120, (source, 0))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._replies = self.socket.makefile("rb")
        request, context = A_ASSOCIATE(), build_context(sop_class, syntax)
        context.context_id = 1
        length = MaximumLengthNotification()
        length.maximum_length_received = max_pdu
        request.application_context_name = "1.2.840.10008.3.1.1.1"
        request.calling_ae_title, request.called_ae_title = title, "SPINENODE"
        request.presentation_context_definition_list = [context]
        request.user_information = [length]
        self.socket.sendall(A_ASSOCIATE_RQ(request).encode())
        self.answer, self.answer_body = self.read()

    def pdus(self, data, sop_uid="1.2.3", size=16384):
        request = C_STORE()
        request.MessageID, request.Priority, request.DataSet = 7, 2, BytesIO(data)
        request.AffectedSOPClassUID, request.AffectedSOPInstanceUID = self.sop_class, sop_uid
        message = C_STORE_RQ()
        message.primitive_to_message(request)
        return [P_DATA_TF(value).encode() for value in message.encode_msg(1, size)]

    def store(self, data, **options):
        self.socket.sendall(b"".join(self.pdus(data, **options)))
        return self.response()

    def response(self):
        command, last = b"", False
        while not last:
            kind, body = self.read()
            assert kind == DATA
            command, last = command + body[6:], body[5] & 2
        return dcmread(BytesIO(command), force=True)

    def read(self):
        """A PDU's type and body. The type is None once the connection is closed."""
        try:
            kind, length = struct.unpack(">BxL", self._replies.read(6))
        except (struct.error, ConnectionResetError):
            return None, b""
        return kind, self._replies.read(length)

    def close(self):
        self._replies.close()
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
