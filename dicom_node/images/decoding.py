"""One frame of a file to grey values, higher where a viewer shows brighter."""

from pathlib import Path

import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.pixels import pixel_array

from dicom_node.images.frames import Frame
from dicom_node.images.header import DAMAGE, FOR_PROCESSING, Unreadable, is_system_error
from spine_models.inputs import Pixels

# pydicom tries GDCM first, which can end the process on a damaged stream.
_PLUGINS: dict[str, str] = {
    uid.JPEGBaseline8Bit: "pillow",
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "pyjpegls"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "pylibjpeg"),
}


def decode(path: Path, header: Dataset, frame: int | None) -> Pixels:
    """No window is applied, so that a change of window changes no measurement."""
    try:
        syntax = header.file_meta.TransferSyntaxUID
        stored = pixel_array(
            dcmread(path) if syntax.is_deflated else path,
            index=(frame or 1) - 1,
            decoding_plugin=_PLUGINS.get(syntax, ""),
        )
    except NotImplementedError as error:
        raise Unreadable("The image is compressed in a way that cannot be decoded.") from error
    except DAMAGE as error:
        if is_system_error(error):
            raise
        raise Unreadable("The image's pixel data is missing, damaged or cut short.") from error
    pixels: Pixels = stored.astype(np.float32, order="C")
    if (Frame(None, (header,)).number_of("RescaleSlope") or 1) < 0:
        pixels = pixels.max() - pixels
    if header.SOPClassUID == FOR_PROCESSING and header.get("PixelIntensityRelationship") == "LIN":
        pixels = np.log1p(pixels - pixels.min())
    # PresentationLUTShape INVERSE restates MONOCHROME1 and is no second inversion.
    if header.PhotometricInterpretation == "MONOCHROME1":
        pixels = pixels.max() - pixels
    return pixels
