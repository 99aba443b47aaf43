"""Two models' errors on the same cases, with the confidence of their difference."""

from collections import defaultdict

from pydantic import computed_field

from spine_models.findings import Value
from spine_models.training.jobs import CaseError, Evaluation, Figure
from spine_models.training.statistics import mean_figure

FEWEST_PATIENTS = 4  # a bootstrap over fewer says nothing
_Errors = dict[tuple[str, str], CaseError]  # by patient and case


class Comparison(Value):
    """Mean absolute errors of one measurement, over the cases that both models measured."""

    current: Figure
    candidate: Figure
    difference: Figure  # candidate minus current
    patients: int
    only_current: int  # cases that only this model measured
    only_candidate: int

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> str:
        if self.patients < FEWEST_PATIENTS or self.difference.interval is None:
            return "too few patients"
        low, high = self.difference.interval
        return "better" if high < 0 else "worse" if low > 0 else "no clear change"


def compare(current: Evaluation, candidate: Evaluation) -> list[Comparison]:
    old, new = _by_name(current), _by_name(candidate)
    return [_paired(old[name], new[name]) for name in old if old[name].keys() & new[name].keys()]


def _by_name(evaluation: Evaluation) -> dict[str, _Errors]:
    errors: dict[str, _Errors] = defaultdict(dict)
    for error in evaluation.errors:
        errors[error.name][error.patient, error.case] = error
    return errors


def _paired(old: _Errors, new: _Errors) -> Comparison:
    cases = sorted(old.keys() & new.keys())
    patients = [old[case].patient for case in cases]
    before, after = ([abs(errors[case].error) for case in cases] for errors in (old, new))
    changes = [b - a for a, b in zip(before, after, strict=True)]
    first = old[cases[0]]
    current, candidate, difference = (
        mean_figure(group, first.name, first.unit, values, patients)
        for group, values in (("current", before), ("candidate", after), ("difference", changes))
    )
    return Comparison(
        current=current,
        candidate=candidate,
        difference=difference,
        patients=len(set(patients)),
        only_current=len(old) - len(cases),
        only_candidate=len(new) - len(cases),
    )
