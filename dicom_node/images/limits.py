"""Limits on what is decoded, set well above real studies."""

from pydicom import Dataset
from pydicom.datadict import dictionary_has_tag, dictionary_VR

from dicom_node.images.header import Unreadable

MAX_FRAME_PIXELS = 64_000_000  # a stitched whole-spine film has about 30 million
MAX_MR_FRAME_PIXELS = 2048 * 2048
MAX_FRAMES = 5000
MAX_NESTING = 16


def check_size(dataset: Dataset, max_pixels: int) -> None:
    """Raise `Unreadable` for an image past a limit, from its header alone."""
    if int(dataset.get("Rows") or 0) * int(dataset.get("Columns") or 0) > max_pixels:
        raise Unreadable(f"The image has more than {max_pixels:,} pixels a frame.")
    if int(dataset.get("NumberOfFrames") or 1) > MAX_FRAMES:
        raise Unreadable(f"The image has more than {MAX_FRAMES:,} frames.")
    _check_nesting(dataset, MAX_NESTING)


def _check_nesting(dataset: Dataset, levels_left: int) -> None:
    if levels_left < 0:
        raise Unreadable(f"The header's sequences are nested more than {MAX_NESTING} deep.")
    # Raw elements are looked at so that only sequences get parsed.
    for element in list(dataset.values()):
        if (element.VR or (dictionary_has_tag(element.tag) and dictionary_VR(element.tag))) == "SQ":
            for item in dataset[element.tag].value:
                _check_nesting(item, levels_left - 1)
