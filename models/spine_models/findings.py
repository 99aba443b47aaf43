"""The one value that every report, overlay, table and API answer is made from.

Points are (column, row) in the source image, with (0, 0) at the top left corner of its first
pixel, as in DICOM. A value describes itself, so that readers of it need not know its kind of study.
"""

from enum import StrEnum
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, model_validator

Point = tuple[float, float]
Unit = Literal["mm", "mm2", "deg"]

UNIT_SYMBOLS: dict[Unit, str] = {"mm": " mm", "mm2": " mm²", "deg": "°"}
DISCLAIMER = "Made by software and not verified. Not from a certified medical device."


class Status(StrEnum):
    MEASURED = "measured"
    DECLINED = "declined"
    FAILED = "failed"


class Contrast(StrEnum):
    T2 = "T2"
    T1 = "T1"
    PD = "PD"
    STIR = "STIR"
    UNKNOWN = "unknown"


class Position(StrEnum):
    NEUTRAL = "neutral"
    FLEXION = "flexion"
    EXTENSION = "extension"
    UNKNOWN = "unknown"


class Scale(StrEnum):
    """What a radiograph's millimetres rest on (PS3.3 10.7), in the words that reports print."""

    CALIBRATED = "calibrated"
    CORRECTED = "corrected for magnification"
    ESTIMATED = "estimated"
    DETECTOR = "at the detector"
    UNKNOWN = "calibration unknown"


class Shape(StrEnum):
    """How a measurement's points give its value."""

    LINE = "line"  # two points: their distance
    OUTLINE = "outline"  # a polygon, its first point not repeated: its area
    ANGLE = "angle"  # four points: the angle between lines 1-2 and 3-4


class Quantity(StrEnum):
    AREA = "area"
    DIAMETER = "diameter"
    HEIGHT = "height"
    DISTANCE = "distance"
    ANGLE = "angle"
    COBB_ANGLE = "cobb_angle"


class Structure(StrEnum):
    DURAL_SAC = "dural_sac"
    DISC = "disc"
    VERTEBRA = "vertebra"
    SPINE = "spine"  # a span of several vertebrae


class ImageKey(NamedTuple):
    image_uid: str
    frame: int | None


class Value(BaseModel):
    """An immutable value with finite numbers."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class OnImage(Value):
    image_uid: str
    frame: int | None = None  # counted from 1, in multi-frame images only

    @property
    def key(self) -> ImageKey:
        return ImageKey(self.image_uid, self.frame)


class View(OnImage):
    """An image that the result rests on, with what it takes to measure on it again."""

    role: Literal["measured", "supporting", "overview"] = "measured"
    """`supporting` may add a value to a level measured elsewhere; `overview` shows the levels."""
    title: str
    level: str | None = None
    spacing_mm: Point | None = None  # (between columns, between rows)
    pixel_aspect: float = 1.0  # a pixel's height over its width, where there is no spacing
    tilt_deg: float | None = None  # a slice's angle to its disc
    contrast: Contrast | None = None
    position: Position | None = None
    upright: bool | None = None
    scale: Scale | None = None


class Landmark(OnImage):
    name: str
    point: Point


class Outline(OnImage):
    structure: Structure
    points: tuple[Point, ...]


class Markup(Value):
    """What a model or a reader drew. Measurements follow from it by geometry alone."""

    views: tuple[View, ...] = ()
    landmarks: tuple[Landmark, ...] = ()
    outlines: tuple[Outline, ...] = ()


class Reading(Value):
    """A second model's value for a measurement."""

    model: str
    value: float
    agrees: bool


class Change(Value):
    """The difference from the same measurement in the patient's earlier study."""

    prior_study_uid: str
    prior_date: str | None  # ISO 8601
    prior_value: float
    significant: bool | None  # none where neither value has an interval


class Measurement(OnImage):
    name: str
    label: str  # without the level: "dural sac area"
    level: str | None
    value: float
    unit: Unit
    interval: tuple[float, float] | None = None  # 90%; none where a reader drew the points
    quantity: Quantity
    structure: Structure
    points: tuple[Point, ...] = ()
    shape: Shape | None = None  # none where the value is derived and not drawn directly
    headline: bool = False  # belongs in the few sentences of findings
    sense: str | None = None  # what the sign means: "lordosis"
    flags: tuple[str, ...] = ()  # thresholds crossed: "below 100 mm²"
    notes: tuple[str, ...] = ()
    contrast: Contrast | None = None
    position: Position | None = None
    scale: Scale | None = None
    second_reading: Reading | None = None
    change: Change | None = None

    @property
    def title(self) -> str:
        """The name that a reader sees: "L4-L5 dural sac area"."""
        return f"{self.level} {self.label}" if self.level else self.label

    @property
    def text(self) -> str:
        """The value that a reader sees: "68 mm²", "12.3° lordosis"."""
        number = format_value(self.value, self.unit)
        return f"{number} {self.sense}" if self.sense else number


class Assessment(Markup):
    """A model's answer for one study."""

    measurements: tuple[Measurement, ...] = ()
    unmeasured: tuple[str, ...] = ()  # what a reader would expect, and the result says nothing of
    notes: tuple[str, ...] = ()  # sentences that the report must carry


class Algorithm(Value):
    name: str
    version: str
    digest: str


class Review(Value):
    reader: str
    verdict: Literal["accepted", "corrected", "rejected"]
    comment: str = ""


class Findings(Assessment):
    study_uid: str
    kind: str | None  # none where no model takes the study's modality
    title: str  # "Lumbar MRI"
    body_part: str | None = None  # DICOM's term for what the kind measures: LSPINE
    status: Status
    reason: str | None = None
    of_spine: bool = True  # only spine studies send anything back
    summary: str = ""  # a few sentences, ready to paste into a report
    selection: tuple[str, ...] = ()  # what was chosen or passed over, and why
    algorithm: Algorithm | None = None
    review: Review | None = None

    @model_validator(mode="after")
    def _numbers_or_a_reason(self) -> Self:
        if self.status is Status.MEASURED and not self.measurements:
            raise ValueError("measured findings need a measurement")
        if self.status is not Status.MEASURED and (self.measurements or not self.reason):
            raise ValueError(f"{self.status} findings need a reason and no measurements")
        return self


class Declined(Exception):
    """The study cannot be measured. The message is one plain sentence that a person can act on.

    `of_spine` is true where the images themselves show the spine that the model measures.
    """

    def __init__(self, reason: str, *, of_spine: bool = False) -> None:
        super().__init__(reason)
        self.reason = reason
        self.of_spine = of_spine


def round_value(value: float, unit: Unit) -> float:
    """Round to the digits that are shown: whole mm², and tenths otherwise."""
    return round(value, _decimals(unit)) + 0.0  # adding zero turns -0.0 into 0.0


def format_value(value: float, unit: Unit) -> str:
    return f"{round_value(value, unit):.{_decimals(unit)}f}{UNIT_SYMBOLS[unit]}"


def _decimals(unit: Unit) -> int:
    return 0 if unit == "mm2" else 1
