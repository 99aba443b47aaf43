"""The coded concepts that our objects use. docs/conformance.md lists the private ones."""

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from spine_models.findings import Findings, Measurement, Quantity, Structure, Unit

SCHEME = "99SPINENODE"


def private(value: str, meaning: str) -> Code:
    return Code(value, SCHEME, meaning)


LEVEL = private("level", "Level")
SENSE = private("sense", "Direction")
FLAG = private("flag", "Threshold crossed")
NOTE = private("note", "Note")
CONTRAST = private("contrast", "Image contrast")
POSITION = private("position", "Position")
SCALE = private("scale", "Scale")
SECOND_READING = private("second_reading", "Second reading")
PRIOR_VALUE = private("prior_value", "Value in the earlier study")
PRIOR_STUDY = private("prior_study", "Earlier study")
CHANGE = private("change", "Change since the earlier study")
SELECTION = private("selection", "Choice of images")
PROVENANCE = private("provenance", "Provenance")

# Two standard codes that pydicom lacks: TID 1500 row 12, and the name highdicom gives a source.
QUALITATIVE_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
SOURCE = Code("260753009", "SCT", "Source")

UPPER_UNCERTAINTY: Code = codes.SCT.RangeOfUpperMeasurementUncertainty
LOWER_UNCERTAINTY: Code = codes.SCT.RangeOfLowerMeasurementUncertainty

UNITS: dict[Unit, Code] = {
    "mm": Code("mm", "UCUM", "mm"),
    "mm2": Code("mm2", "UCUM", "mm2"),
    "deg": Code("deg", "UCUM", "deg"),
}
QUANTITIES: dict[Quantity, Code] = {
    Quantity.AREA: codes.SCT.Area,
    Quantity.DIAMETER: codes.SCT.Diameter,
    Quantity.HEIGHT: codes.DCM.Height,
    Quantity.DISTANCE: codes.DCM.Distance,
    Quantity.ANGLE: codes.DCM.Angle,
    Quantity.COBB_ANGLE: codes.SCT.CobbAngle,
}
STRUCTURES: dict[Structure, Code] = {
    Structure.DURAL_SAC: private("dural_sac", "Dural sac"),
    Structure.DISC: private("disc", "Intervertebral disc"),
    Structure.VERTEBRA: codes.SCT.Vertebra,
    Structure.SPINE: codes.SCT.Spine,
}
_REGIONS: dict[str | None, Code] = {
    "LSPINE": codes.SCT.LumbarSpine,
    "CSPINE": codes.SCT.CervicalSpine,
}


def method(measurement: Measurement) -> Code:
    """Which of our definitions a value follows: its name in findings.json."""
    return private(measurement.name, measurement.label)


def site(level: str | None, findings: Findings) -> Code:
    """The disc ("L4-L5") or vertebra ("C5") of a level; else the part of the spine."""
    if level:
        keyword = level.replace("-", "") + ("Disc" if "-" in level else "Vertebra")
        if code := getattr(codes.SCT, keyword, None):
            return Code(*code)
    return _REGIONS.get(findings.body_part, STRUCTURES[Structure.SPINE])
