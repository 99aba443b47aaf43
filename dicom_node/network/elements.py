"""The few elements that C-STORE itself reads and writes, as bytes.

pydicom's data sets would take longer over these than the disk takes over the image.
"""

import struct
from dataclasses import dataclass

from pynetdicom import PYNETDICOM_IMPLEMENTATION_UID

# Element numbers in group 0000, PS3.7 table E.1-1.
_GROUP_LENGTH, _SOP_CLASS, _COMMAND_FIELD, _MESSAGE_ID = 0x0000, 0x0002, 0x0100, 0x0110
_RESPONDING_TO, _DATA_SET_TYPE, _STATUS, _COMMENT, _SOP_UID = 0x0120, 0x0800, 0x0900, 0x0902, 0x1000
_C_STORE_RQ, _C_STORE_RSP, _NO_DATA_SET = b"\x01\x00", b"\x01\x80", b"\x01\x01"
_IMPLICIT = struct.Struct("<HHL")


class Malformed(Exception):
    """The peer broke the protocol."""


@dataclass(frozen=True)
class StoreRequest:
    """C-STORE-RQ, PS3.7 9.3.1.1."""

    message_id: bytes
    sop_class: str
    sop_uid: str

    def response(self, status: int, comment: str = "") -> bytes:
        """C-STORE-RSP, PS3.7 9.3.1.2."""
        values = {
            _SOP_CLASS: _uid(self.sop_class),
            _COMMAND_FIELD: _C_STORE_RSP,
            _RESPONDING_TO: self.message_id,
            _DATA_SET_TYPE: _NO_DATA_SET,
            _STATUS: struct.pack("<H", status),
            _COMMENT: _even(comment.encode("ascii", "replace")[:64], b" "),
            _SOP_UID: _uid(self.sop_uid),
        }
        body = b"".join(_IMPLICIT.pack(0, tag, len(v)) + v for tag, v in values.items() if v)
        return _IMPLICIT.pack(0, _GROUP_LENGTH, 4) + struct.pack("<L", len(body)) + body


def store_request(command: bytes) -> StoreRequest | None:
    """None if the command set is another message's."""
    values, offset = {}, 0
    while offset + _IMPLICIT.size <= len(command):
        _, element, length = _IMPLICIT.unpack_from(command, offset)
        offset += _IMPLICIT.size + length
        values[element] = command[offset - length : offset]
    if values.get(_COMMAND_FIELD) != _C_STORE_RQ:
        return None
    if len(values.get(_MESSAGE_ID, b"")) != 2 or values.get(_DATA_SET_TYPE) == _NO_DATA_SET:
        raise Malformed("a C-STORE request has no message id or no data set")
    sop_class, sop_uid = (
        values.get(tag, b"").strip(b"\0 ").decode("latin-1") for tag in (_SOP_CLASS, _SOP_UID)
    )
    return StoreRequest(values[_MESSAGE_ID], sop_class, sop_uid)


def file_meta(sop_class: str, sop_uid: str, transfer_syntax: str, source: str) -> bytes:
    """The preamble and group 0002 of a Part 10 file, PS3.10 table 7.1-1."""
    elements = [
        (0x0002, b"UI", _uid(sop_class)),
        (0x0003, b"UI", _uid(sop_uid)),
        (0x0010, b"UI", _uid(transfer_syntax)),
        (0x0012, b"UI", _uid(PYNETDICOM_IMPLEMENTATION_UID)),
        (0x0013, b"SH", b"SPINENODE "),
        (0x0017, b"AE", _even(source.encode("ascii", "replace"), b" ")),
    ]
    body = struct.pack("<HH2sxxL2s", 2, 0x0001, b"OB", 2, b"\0\1") + b"".join(
        struct.pack("<HH2sH", 2, tag, vr, len(value)) + value for tag, vr, value in elements
    )
    return struct.pack("<128x4sHH2sHL", b"DICM", 2, 0x0000, b"UL", 4, len(body)) + body


def _uid(uid: str) -> bytes:
    return _even(uid.encode("latin-1"), b"\0")


def _even(value: bytes, padding: bytes) -> bytes:
    return value + padding * (len(value) % 2)
