"""The body of a STOW-RS request: Part 10 files in, the Store Instances Response out."""

from dataclasses import dataclass
from io import BytesIO
from typing import Any

from pydicom import Dataset
from pydicom.filereader import read_dataset, read_preamble
from python_multipart import MultipartParser

from dicom_node.images.header import Unreadable, parsing, text
from dicom_node.network.contexts import readable
from dicom_node.network.intake import NotUnderstood, OutOfResources, Refused
from dicom_node.network.spool import Inlet, SpooledObject

_HEAD_BYTES = 2**16  # holds any file's meta information


class _UnknownSyntax(Refused):
    status = 0xC122  # PS3.18 table I.2-2


@dataclass
class _Part:
    sop_class: str = ""
    sop_uid: str = ""
    refusal: Refused | None = None


class Parts:
    """Stores each part as soon as it has ended. `write` raises `FormParserError`."""

    def __init__(self, inlet: Inlet, boundary: bytes) -> None:
        self._inlet = inlet
        self._done: list[_Part] = []
        self._begin()
        self.ended = False
        self.write = MultipartParser(
            boundary,
            {
                "on_part_begin": self._begin,
                "on_part_data": self._data,
                "on_part_end": self._finish,
                "on_end": self._end,
            },
        ).write

    def discard(self) -> None:
        if self._spooled:
            self._spooled.discard()

    @property
    def status(self) -> int:
        """PS3.18 table 10.5.3-1."""
        refusals = [part.refusal for part in self._done if part.refusal]
        if not self._done:
            return 400
        if any(isinstance(refusal, OutOfResources) for refusal in refusals):
            return 503  # also if some were stored: many senders take any 2xx for the whole
        return 409 if len(refusals) == len(self._done) else 202 if refusals else 200

    def response(self) -> dict[str, Any]:
        """PS3.18 table I.1-1, as DICOM JSON. Nothing can be retrieved, so the URL is empty."""
        sequences: dict[str, Any] = {"00081190": {"vr": "UR"}}
        for part in self._done:
            item: dict[str, Any] = {
                "00081150": {"vr": "UI", "Value": [part.sop_class]},
                "00081155": {"vr": "UI", "Value": [part.sop_uid]},
            }
            if part.refusal:
                tag = "00081198" if part.sop_uid else "0008119A"
                reason = {"00081197": {"vr": "US", "Value": [part.refusal.status]}}
                item = item | reason if part.sop_uid else reason
            else:
                tag, item = "00081199", item | {"00081190": {"vr": "UR"}}
            sequences.setdefault(tag, {"vr": "SQ", "Value": []})["Value"].append(item)
        return dict(sorted(sequences.items()))

    def _begin(self) -> None:
        self._part = _Part()
        self._head: bytearray | None = bytearray()
        self._spooled: SpooledObject | None = None

    def _data(self, data: bytes, start: int, end: int) -> None:
        if self._spooled:
            self._spooled.write(memoryview(data)[start:end])
        elif self._head is not None:
            self._head += data[start:end]
            if len(self._head) >= _HEAD_BYTES:
                self._open()

    def _open(self) -> None:
        head, self._head, part = bytes(self._head or b""), None, self._part
        try:
            with parsing():
                meta, length = _file_meta(head)
                part.sop_class = text(meta, "MediaStorageSOPClassUID")
                part.sop_uid = text(meta, "MediaStorageSOPInstanceUID")
                syntax = text(meta, "TransferSyntaxUID")
        except Unreadable as error:
            part.refusal = NotUnderstood(str(error))
            return
        if not (part.sop_class and syntax):
            part.refusal = NotUnderstood("The file names no SOP class or no transfer syntax.")
        elif not readable(part.sop_class, syntax):
            part.refusal = _UnknownSyntax()
        else:
            self._spooled = SpooledObject(
                self._inlet, part.sop_class, part.sop_uid, syntax, head[:length]
            )
            self._spooled.write(head[length:])

    def _finish(self) -> None:
        if self._head is not None:
            self._open()
        if self._spooled:
            self._part.refusal = self._spooled.finish()
        self._done.append(self._part)

    def _end(self) -> None:
        self.ended = True


def _file_meta(head: bytes) -> tuple[Dataset, int]:
    """Group 0002, and where the data set starts."""
    file = BytesIO(head)
    read_preamble(file, force=False)
    meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    return meta, file.tell()
