"""The model's values on labelled slices, as figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spine_models.findings import Assessment, Declined, Measurement, Reading, round_value
from spine_models.inputs import MRStudy, Stack
from spine_models.lumbar.data.cases import AxialCase
from spine_models.lumbar.indices import Indices
from spine_models.lumbar.measurements import DEFINITIONS
from spine_models.lumbar.model import LumbarModel
from spine_models.training.jobs import CaseError, Figure
from spine_models.training.statistics import mean_figure, share_figure

STENOSIS_MM2 = 100


def assess_slab(model: LumbarModel, slab: Stack) -> Assessment | None:
    """The answer that a study of this slab alone gets, or none where it is declined."""
    try:
        return model.assess(MRStudy(axial=(slab,)))
    except Declined:
        return None


@dataclass(frozen=True)
class Outcome:
    """A slice that was measured."""

    case: AxialCase
    assessment: Assessment

    def __getitem__(self, name: str) -> Measurement:
        return next(each for each in self.assessment.measurements if each.name == name)

    def label(self, name: str) -> float:
        return self.case.indices[Indices._fields.index(name)]

    def error(self, name: str) -> float:
        return self[name].value - self.label(name)

    def second(self, name: str) -> Reading:
        reading = self[name].second_reading
        assert reading is not None, "each of the four indices is read twice"
        return reading

    def covers(self, name: str) -> bool:
        interval = self[name].interval
        return interval is not None and interval[0] <= self.label(name) <= interval[1]


def run(model: LumbarModel, cases: Sequence[AxialCase]) -> list[Outcome]:
    answers = ((case, assess_slab(model, case.as_slab())) for case in cases)
    return [Outcome(case, answer) for case, answer in answers if answer]


def outline_figures(group: str, outcomes: Sequence[Outcome], offered: int) -> Iterator[Figure]:
    yield share_figure(group, "slices measured", [n < len(outcomes) for n in range(offered)])
    if not outcomes:
        return
    patients = [outcome.case.patient for outcome in outcomes]
    for name in Indices._fields:
        label, unit = DEFINITIONS[name].label, DEFINITIONS[name].unit
        errors = np.array([outcome.error(name) for outcome in outcomes])
        yield mean_figure(group, f"{label}, mean absolute error", unit, abs(errors), patients)
        yield mean_figure(group, f"{label}, bias", unit, errors, patients)
        yield share_figure(group, f"{label}, interval coverage", [o.covers(name) for o in outcomes])
    calls = [
        (
            outcome.label("dural_sac_area") < STENOSIS_MM2,
            round_value(outcome["dural_sac_area"].value, "mm2") < STENOSIS_MM2,
        )
        for outcome in outcomes
    ]
    for name, wanted in (("sensitivity", True), ("specificity", False)):
        if hits := [called == wanted for truth, called in calls if truth == wanted]:
            yield share_figure(group, f"sac under {STENOSIS_MM2} mm², {name}", hits)


def second_reader_figures(group: str, outcomes: Sequence[Outcome]) -> Iterator[Figure]:
    patients = [outcome.case.patient for outcome in outcomes]
    for name in Indices._fields:
        label, unit = DEFINITIONS[name].label, DEFINITIONS[name].unit
        pairs = np.array(
            [(outcome.second(name).value, outcome.label(name)) for outcome in outcomes]
        )
        errors = abs(pairs[:, 0] - pairs[:, 1])
        yield mean_figure(group, f"{label}, mean absolute error", unit, errors, patients)
        if unit == "mm2":
            roots = abs(np.sqrt(pairs) @ (1, -1))
            yield mean_figure(group, f"root of {label}, mean absolute error", "mm", roots, patients)
    agreed = [all(outcome.second(name).agrees for name in Indices._fields) for outcome in outcomes]
    yield share_figure(group, "agrees with the outlines on all four", agreed)


def case_errors(outcomes: Sequence[Outcome]) -> Iterator[CaseError]:
    """A slice without a mask can only have trained OSBP-Net, so there both readers are listed."""
    for outcome in outcomes:
        about = {"patient": outcome.case.patient, "case": outcome.case.name}
        for name in Indices._fields:
            unit = DEFINITIONS[name].unit
            yield CaseError(**about, name=name, unit=unit, error=outcome.error(name))
            if outcome.case.mask is None:
                second = outcome.second(name)
                error = second.value - outcome.label(name)
                yield CaseError(**about, name=f"{name} by {second.model}", unit=unit, error=error)
