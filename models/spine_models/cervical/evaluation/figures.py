"""The figures that sum up a group of outcomes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from spine_models.cervical.anatomy import PAPER_CORNERS
from spine_models.cervical.evaluation.oks import average_precision, similarity
from spine_models.cervical.evaluation.outcome import Outcome
from spine_models.cervical.training.calibrate import half_widths
from spine_models.training.jobs import CaseError, Figure
from spine_models.training.statistics import mean_figure, share_figure


def reported(group: str, outcomes: Sequence[Outcome]) -> Figure:
    return share_figure(group, "measured", [outcome.neck is not None for outcome in outcomes])


def accuracy(group: str, outcomes: Sequence[Outcome]) -> Iterator[Figure]:
    """Against the labels, over the films and corners that were reported."""
    yield reported(group, outcomes)
    measured = [outcome for outcome in outcomes if outcome.neck]
    if not measured:
        return
    wrong = sum(outcome.level_off for outcome in measured)
    yield Figure(group=group, name="films a level off", value=wrong, cases=len(measured))
    errors = np.concatenate([outcome.corner_errors_mm for outcome in measured])
    patients = [o.case.patient for o in measured for _ in o.corner_errors_mm]
    yield mean_figure(group, "corner error", "mm", errors, patients)
    yield mean_figure(group, "corners within 2 mm", "%", 100 * (errors <= 2), patients)
    yield _precision(group, outcomes)
    by_name = defaultdict(list)
    for error in case_errors(measured):
        by_name[error.name].append(error)
    by_name.pop("corner")
    for name, found in by_name.items():
        sizes, patients = [abs(e.error) for e in found], [e.patient for e in found]
        yield mean_figure(group, f"{name} error", found[0].unit, sizes, patients)


def case_errors(outcomes: Sequence[Outcome]) -> Iterator[CaseError]:
    for outcome in outcomes:
        if outcome.neck is None:
            continue
        patient, film = outcome.case.patient, outcome.case.name
        mean = float(outcome.corner_errors_mm.mean())
        yield CaseError(patient=patient, case=film, name="corner", unit="mm", error=mean)
        for m, error in outcome.pairs:
            case = f"{film} {m.level}"
            yield CaseError(patient=patient, case=case, name=m.name, unit=m.unit, error=error)


def coverage(group: str, folds: Sequence[Sequence[Outcome]]) -> Iterator[Figure]:
    """How often the interval holds the label. With several folds, the others set its width."""
    hits, patients = [], []
    for fold in folds:
        widths = half_widths(o for other in folds if other is not fold for o in other)
        for outcome in fold:
            for m, error in outcome.pairs:
                if m.name in widths and outcome.neck:
                    hits.append(abs(error) <= widths[m.name] * outcome.neck.doubt.of(m))
                elif m.interval and len(folds) == 1:
                    hits.append(m.interval[0] <= m.value - error <= m.interval[1])
                else:
                    continue
                patients.append(outcome.case.patient)
    if hits:
        yield mean_figure(group, "labels in the 90% interval", "%", 100 * np.array(hits), patients)


def _precision(group: str, outcomes: Sequence[Outcome]) -> Figure:
    """On the paper's 20 corners, hidden ones too. A declined film counts as a miss."""
    similarities, scores = [], []
    for outcome in outcomes:
        if outcome.neck and outcome.case.corners is not None:
            found, labelled = outcome.neck.evidence.corners, outcome.case.corners
            similarities.append(
                similarity(*(c.reshape(-1, 2)[:PAPER_CORNERS] for c in (found, labelled)))
            )
            scores.append(outcome.neck.evidence.level_confidence)
    value = 100 * average_precision(similarities, scores, len(outcomes))
    return Figure(group=group, name="OKS AP", value=value, unit="%", cases=len(outcomes))
