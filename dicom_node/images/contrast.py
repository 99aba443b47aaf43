"""An MR frame's contrast and kind, from its acquisition attributes and never its description."""

from dicom_node.images.frames import Frame
from dicom_node.images.header import Unreadable
from spine_models.findings import Contrast

_NOT_ANATOMICAL = {
    "The image is a localiser.": {"LOCALIZER", "SCOUT", "SURVEY"},
    "The image is a Dixon fat or opposed-phase image.": {
        *("F", "FAT", "OP", "OPP", "OPP_PHASE", "OUT_PHASE", "OUT_OF_PHASE")
    },
    "The image is a phase image, a projection or a map.": {
        *("P", "PHASE", "PHASE MAP", "I", "IMAGINARY", "MIP", "PROJECTION IMAGE", "ADC"),
        *("DIFFUSION", "SUB", "SUBTRACTION", "T1 MAP", "T2 MAP", "SCREEN SAVE"),
    },
}


def contrast_of(frame: Frame) -> Contrast:
    """T2, T1, or unknown where the header has no timings. Any other image is `Unreadable`."""
    kind = frame.terms("FrameType", "ImageType") | frame.terms("ComplexImageComponent")
    if "DIXF" in frame.terms("ScanOptions"):  # Siemens, where the image type does not say
        kind.add("FAT")
    for reason, terms in _NOT_ANATOMICAL.items():
        if kind & terms:
            raise Unreadable(reason)
    sequence = frame.terms("ScanningSequence", "EchoPulseSequence")
    if "EP" in sequence or (sequence & {"GR", "GRADIENT"} and "SE" not in sequence):
        raise Unreadable("The image is not a spin-echo image.")
    inversion_ms = frame.number_of("InversionTime", "InversionTimes") or 0
    if 100 <= inversion_ms <= 250:
        raise Unreadable("The image is STIR, not T2 or T1.")
    echo_ms = frame.number_of("EffectiveEchoTime", "EchoTime")
    repetition_ms = frame.number_of("RepetitionTime")
    inverted = inversion_ms > 0 or "IR" in sequence or frame.text("InversionRecovery") == "YES"
    if not (echo_ms and repetition_ms):
        if inverted:
            raise Unreadable("The image is neither T2 nor T1.")
        stated = frame.text("AcquisitionContrast")
        return Contrast(stated) if stated in ("T1", "T2") else Contrast.UNKNOWN
    shortest_t2_ms = 1000 if frame.text("MRAcquisitionType") == "3D" else 1500
    if not inverted and echo_ms >= 70 and repetition_ms >= shortest_t2_ms:
        return Contrast.T2
    if echo_ms < 30 and (repetition_ms < 1000 or 600 <= inversion_ms <= 1300):  # or T1 FLAIR
        return Contrast.T1
    raise Unreadable("The image is neither T2 nor T1.")


def fat_suppressed(frame: Frame) -> bool:
    return bool(
        frame.terms("FrameType", "ImageType") & {"W", "WATER"}
        or frame.terms("ScanOptions") & {"FS", "SFS", "DIXW"}
        or frame.text("SpectrallySelectedSuppression") == "FAT"
    )
