"""Change since the patient's earlier study."""

from collections import Counter
from typing import NamedTuple

from spine_models.findings import (
    Change,
    Contrast,
    Findings,
    Measurement,
    Position,
    Quantity,
    Scale,
    Structure,
)
from spine_models.summary import has_values, summarise

LEAST_COBB_CHANGE_DEG = 5.0  # readers repeat the angle to about 1.8° (PMID 31668048)
_OF_THE_SCAN = ("slice_tilt",)  # says how the slice was laid, and nothing of the patient
_NOT_COMPARED = "was not compared: its levels, contrast, position or scale differ."


class Footing(NamedTuple):
    """What two values must share to be compared."""

    name: str
    level: str | None
    contrast: Contrast | None
    position: Position | None
    scale: Scale | None


def compare(findings: Findings, prior: Findings, prior_date: str | None) -> Findings:
    """Give each value its change from its like in `prior`, a study of the same patient."""
    if not (has_values(findings) and has_values(prior)):
        return findings
    now, before = comparable(findings), comparable(prior)
    measurements = []
    for measurement in findings.measurements:
        footing, change = _footing(measurement), None
        if footing in now and footing in before:
            change = Change(
                prior_study_uid=prior.study_uid,
                prior_date=prior_date,
                prior_value=before[footing].value,
                significant=_has_changed(measurement, before[footing]),
            )
        measurements.append(measurement.model_copy(update={"change": change}))
    notes = findings.notes
    if not now.keys() & before.keys():
        study = f"The study of {prior_date}" if prior_date else "The earlier study"
        note = f"{study} {_NOT_COMPARED}"
        notes = tuple(dict.fromkeys([*notes, note]))
    compared = findings.model_copy(update={"measurements": tuple(measurements), "notes": notes})
    return compared.model_copy(update={"summary": summarise(compared)})


def uncompared(findings: Findings) -> Findings:
    """Without what `compare` added, since the earlier study may no longer count."""
    measurements = tuple(m.model_copy(update={"change": None}) for m in findings.measurements)
    notes = tuple(note for note in findings.notes if not note.endswith(_NOT_COMPARED))
    bare = findings.model_copy(update={"measurements": measurements, "notes": notes})
    return bare.model_copy(update={"summary": summarise(bare)})


def _footing(m: Measurement) -> Footing:
    scale = None if m.unit == "deg" else m.scale  # magnification leaves angles alone
    return Footing(m.name, m.level, m.contrast, m.position, scale)


def comparable(findings: Findings) -> dict[Footing, Measurement]:
    """Leave out what could be paired wrongly: unnumbered discs, unknown contrast, and repeats."""
    counts = Counter(map(_footing, findings.measurements))
    return {
        _footing(m): m
        for m in findings.measurements
        if counts[_footing(m)] == 1
        and m.name not in _OF_THE_SCAN
        and m.contrast is not Contrast.UNKNOWN
        and (m.level or m.structure not in (Structure.DISC, Structure.DURAL_SAC))
    }


def _has_changed(now: Measurement, before: Measurement) -> bool | None:
    """Whether the two intervals fail to meet; None where neither value has one.

    A value that a reader drew has no interval, and is allowed the error of the other.
    """
    lower, higher = sorted([now, before], key=lambda m: m.value)
    difference = higher.value - lower.value
    if now.quantity is Quantity.COBB_ANGLE and difference < LEAST_COBB_CHANGE_DEG:
        return False
    reaches = []
    if lower.interval:
        reaches.append(lower.interval[1] - lower.value)
    if higher.interval:
        reaches.append(higher.value - higher.interval[0])
    return difference > reaches[0] + reaches[-1] if reaches else None
