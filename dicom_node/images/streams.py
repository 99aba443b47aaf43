"""The size that a compressed frame claims, which is what its decoder allocates."""

import struct
from pathlib import Path

from openjpeg.utils import get_parameters
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import get_frame

from dicom_node.images.header import Unreadable

_JPEG = {*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes}
# ITU T.81 table B.1, and SOF55 of T.87
_FRAME_MARKERS = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}
_ELEMENT_HEAD_BYTES = 12


def check_stream(path: Path, header: Dataset, index: int) -> None:
    """The limits go by the header, so a stream must agree with it before it is decoded."""
    syntax = header.file_meta.TransferSyntaxUID
    if syntax in _JPEG:
        shape = _jpeg_shape(_stream(path, header, index))
    elif syntax in uid.JPEG2000TransferSyntaxes:
        claimed = get_parameters(_stream(path, header, index))
        shape = int(claimed["rows"]), int(claimed["columns"]), int(claimed["samples_per_pixel"])
    else:
        return
    if shape != (header.Rows, header.Columns, 1):
        raise Unreadable("The compressed image has another size than its header says.")


def _stream(path: Path, header: Dataset, index: int) -> bytes:
    with path.open("rb") as file:
        dcmread(file, stop_before_pixels=True, force=True, specific_tags=["Rows"])
        file.read(_ELEMENT_HEAD_BYTES)
        return get_frame(file, index, number_of_frames=int(header.get("NumberOfFrames") or 1))


def _jpeg_shape(stream: bytes) -> tuple[int, ...]:
    at = 2
    while (marker := stream[at + 1]) not in _FRAME_MARKERS:
        at += 1 if marker == 0xFF else 2 + struct.unpack_from(">H", stream, at + 2)[0]
    return struct.unpack_from(">HHB", stream, at + 5)
