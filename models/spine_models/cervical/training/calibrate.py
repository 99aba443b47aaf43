"""Choosing a model's thresholds for declining, and the widths of its intervals."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from spine_models.cervical.calibration import Calibration
from spine_models.cervical.data.case import Case
from spine_models.cervical.data.dataset import Dataset, read_shapes
from spine_models.cervical.evaluation.outcome import Outcome, held_out_fold, is_level_off
from spine_models.cervical.model import CervicalModel
from spine_models.cervical.networks import OUTPUTS
from spine_models.cervical.shapes import ShapePrior
from spine_models.cervical.training.settings import Calibrating
from spine_models.cervical.training.stages import base_of
from spine_models.folder import ModelFolder
from spine_models.training.jobs import TrainingError, TrainingJob
from spine_models.training.statistics import conformal_half_width

FEWEST_FILMS = 10  # fewer cannot give a 90% interval
MOST_FILMS = 200
MOST_OTHER_VIEWS = 40


def calibrate(job: TrainingJob, settings: Calibrating, dataset: Dataset) -> None:
    """Networks that were not trained, and whatever the data cannot set, are the base model's."""
    folder = ModelFolder.create(job.out, "cervical")
    for part in OUTPUTS.keys() - folder.manifest.parts.keys():
        base = base_of(job)
        folder = folder.with_part(part, base.read_weights(part), base.manifest.parts[part].settings)
    model = CervicalModel(folder, job.device)
    inherits = not settings.thresholds
    calibration = Calibration.model_validate(base_of(job).manifest.calibration if inherits else {})
    if (shapes := read_shapes(job.data)) is not None:
        calibration = calibration.model_copy(update={"shapes": ShapePrior.fit(shapes)})
    model.calibration = calibration
    if settings.thresholds:
        model.calibration = _thresholds(model, dataset.part("train", job.fold))

    unseen = [Outcome.of(model, case) for case in _labelled(dataset.part("validation", job.fold))]
    for path in settings.folds:
        fold_folder = ModelFolder.open(path, "cervical")
        if (fold := held_out_fold(fold_folder)) is None:
            raise TrainingError(f"The model in {path} was not trained with --fold.")
        fold_model = CervicalModel(fold_folder, job.device)
        unseen += [Outcome.of(fold_model, case) for case in _labelled(dataset.part("test", fold))]
    widths = model.calibration.half_widths | half_widths(unseen)
    folder.with_calibration(
        model.calibration.model_copy(update={"half_widths": widths}).model_dump(mode="json")
    )


def half_widths(outcomes: Iterable[Outcome]) -> dict[str, float]:
    """Split conformal prediction on each error divided by the network's own doubt."""
    scores, films = defaultdict(list), defaultdict(set)
    for outcome in outcomes:
        for measurement, error in outcome.pairs:
            assert outcome.neck is not None
            scores[measurement.name].append(error / outcome.neck.doubt.of(measurement))
            films[measurement.name].add(outcome.case.name)
    return {
        name: round(conformal_half_width(values), 3)
        for name, values in scores.items()
        if len(films[name]) >= FEWEST_FILMS
    }


def _thresholds(model: CervicalModel, cases: Sequence[Case]) -> Calibration:
    """Raise each default just past the training films that it would let through wrongly."""
    calibration = model.calibration
    others = [case for case in cases if case.source == "other views"][:MOST_OTHER_VIEWS]
    presence, confidence = [calibration.presence], [calibration.level_confidence]
    for case in [*_labelled(cases), *others]:
        if (evidence := Outcome.of(model, case).evidence) is None:
            continue
        if case.corners is None:
            presence.append(evidence.presence + 0.5)
        elif is_level_off(evidence.corners[:4], case):
            confidence.append(evidence.level_confidence + 0.02)
    # The caps keep one wrongly labelled film from making the model decline everything.
    limits = np.minimum([max(presence), max(confidence)], [4, 0.85]).round(3).tolist()
    return calibration.model_copy(update={"presence": limits[0], "level_confidence": limits[1]})


def _labelled(cases: Iterable[Case]) -> list[Case]:
    return [case for case in cases if case.source == "labelled" and not case.disputed][:MOST_FILMS]
