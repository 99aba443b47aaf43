"""One frame of a file to grey values, higher where a viewer shows brighter."""

from pathlib import Path

import numpy as np
from pydicom import Dataset, dcmread, pixel_array, uid

from dicom_node.images.frames import Frame
from dicom_node.images.header import DAMAGE, FOR_PROCESSING, Unreadable, is_system_error
from dicom_node.images.streams import check_stream
from spine_models.inputs import Pixels

# pydicom tries GDCM first, which can end the process on a damaged stream.
_PLUGINS: dict[str, str] = {
    uid.JPEGBaseline8Bit: "pillow",
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "pyjpegls"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "pylibjpeg"),
}


def decode(path: Path, header: Dataset, frame: int | None) -> Pixels:
    """No window is applied, so that a change of window changes no measurement."""
    index = (frame or 1) - 1
    try:
        check_stream(path, header, index)
        syntax = header.file_meta.TransferSyntaxUID
        if syntax == uid.JPEGExtended12Bit and header.BitsStored > 8:
            # pydicom keeps this syntax from GDCM, which reads the process from the stream itself.
            syntax = uid.JPEGLossless
        stored = pixel_array(
            dcmread(path) if syntax.is_deflated else path,
            index=index,
            transfer_syntax_uid=syntax,
            decoding_plugin=_PLUGINS.get(syntax, ""),
        )
    except NotImplementedError as error:
        raise Unreadable("The image is compressed in a way that cannot be decoded.") from error
    except DAMAGE as error:
        if is_system_error(error):
            raise
        raise Unreadable("The image's pixel data is missing, damaged or cut short.") from error
    pixels: Pixels = stored.astype(np.float32, order="C")
    attributes = Frame(None, (header,))
    if (attributes.number_of("RescaleSlope") or 1) < 0:
        pixels = pixels.max() - pixels
    # PresentationLUTShape INVERSE restates MONOCHROME1 and is no second inversion.
    inverse = header.PhotometricInterpretation == "MONOCHROME1"
    if header.SOPClassUID == FOR_PROCESSING:
        if attributes.text("PixelIntensityRelationship") == "LIN":
            pixels = np.log1p(pixels - pixels.min())
        # Not being for display, it may have either polarity. +1 means that bone, which lets less
        # of the beam through, has the lower values.
        if sign := attributes.number_of("PixelIntensityRelationshipSign"):
            inverse = sign > 0
    return pixels.max() - pixels if inverse else pixels
