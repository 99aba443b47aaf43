import pytest
from pydantic import ValidationError

from spine_models.findings import Findings, Measurement, format_value
from spine_models.thresholds import Thresholds, flag


def area(value):
    return Measurement(
        name="area",
        label="area",
        level=None,
        value=value,
        unit="mm2",
        quantity="area",
        structure="dural_sac",
        image_uid="1.2",
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"status": "measured"},
        {"status": "declined"},
        {"status": "failed", "reason": "A fault.", "measurements": [area(90)]},
    ],
)
def test_findings_hold_numbers_or_a_reason_and_never_both(fields):
    with pytest.raises(ValidationError):
        Findings(study_uid="1", kind=None, title="Study", **fields)


def test_value_that_is_not_a_number_is_refused():
    with pytest.raises(ValidationError):
        area(float("nan"))


def test_no_negative_zero_is_printed():
    assert format_value(-0.04, "deg") == "0.0°"


@pytest.mark.parametrize(
    ("value", "flags"),
    [(68, ("below 75 mm²", "below 100 mm²")), (99.4, ("below 100 mm²",)), (99.6, ())],
)
def test_flags_agree_with_the_printed_value(value, flags):
    assert flag(area(value), {"area": Thresholds(below=(100, 75))}).flags == flags
