"""`spinenode evaluate cervical`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from spine_models.cervical.data.case import Case, Source
from spine_models.cervical.data.dataset import Dataset
from spine_models.cervical.data.phantoms import phantom_cases
from spine_models.cervical.evaluation.alone import landmarks_alone
from spine_models.cervical.evaluation.figures import accuracy, case_errors, coverage, reported
from spine_models.cervical.evaluation.outcome import Outcome, held_out_fold
from spine_models.cervical.evaluation.repeatability import repeatability
from spine_models.cervical.evaluation.sheets import draw_sheet
from spine_models.cervical.model import CervicalModel
from spine_models.cervical.networks import OUTPUTS
from spine_models.cervical.training.paper import score_paper
from spine_models.folder import SHIPPED, ModelFolder
from spine_models.networks.runtime import choose_device
from spine_models.training.jobs import Evaluation, EvaluationJob, Figure, TrainingError

PHANTOMS = 12
WORST = 14


def evaluate(job: EvaluationJob) -> Evaluation:
    """A model trained with `--fold` is scored on that fold, and several such are pooled."""
    folders = [ModelFolder.open(path, "cervical") for path in job.models or [SHIPPED / "cervical"]]
    if all("paper" in folder.manifest.parts for folder in folders):
        return Evaluation(figures=tuple(score_paper(job, folder) for folder in folders))
    dataset = Dataset.read(job.data, job.corruption)
    folds = [held_out_fold(folder) for folder in folders]
    unseen = [
        _of(dataset.part(job.split if fold is None else "test", fold), "labelled") for fold in folds
    ]
    if not any(OUTPUTS.keys() <= folder.manifest.parts.keys() for folder in folders):
        if not all(unseen):
            raise TrainingError(f"{job.data} has no labelled films in its {job.split} split.")
        device = choose_device(job.device)
        scored = (landmarks_alone(*pair, device) for pair in zip(folders, unseen, strict=True))
        return Evaluation(figures=tuple(figure for figures in scored for figure in figures))
    if len(folders) > 1 and (None in folds or len(set(folds)) < len(folds)):
        raise TrainingError("Several models must each be trained with a different --fold.")

    models = [CervicalModel(folder, job.device) for folder in folders]
    by_fold = [_run(model, cases) for model, cases in zip(models, unseen, strict=True)]
    outcomes = [outcome for fold in by_fold for outcome in fold]
    if job.errors_only:
        return Evaluation(figures=(), errors=tuple(case_errors(outcomes)))
    figures: list[Figure] = []
    notes = ["Where a film has no spacing, millimetres are nominal: 80 from C2 to C7."]
    if outcomes:
        group = f"labelled films, {'cross-validation' if folds[0] is not None else job.split}"
        figures += [*accuracy(group, outcomes), *coverage(group, by_fold)]
        sound = [[outcome for outcome in fold if not outcome.case.disputed] for fold in by_fold]
        if 0 < sum(map(len, sound)) < len(outcomes):
            group += ", without disputed labels"
            figures += [*accuracy(group, [*chain(*sound)]), *coverage(group, sound)]
        draw_sheet(sorted(outcomes, key=_badness)[::-1][:WORST], job.out / "worst.png")
    elif trained := _run(models[0], _of(dataset.part("train"), "labelled")):
        figures += accuracy("labelled films of the training split", trained)
        draw_sheet(sorted(trained, key=_badness)[::-1][:WORST], job.out / "worst.png")
        notes.append(
            f"No labelled film is in the {job.split} split, so those figures may flatter the "
            "model. Pass one --model for each --fold to cross-validate."
        )
    if len(models) == 1:
        figures += _without_labels(job, models[0], dataset)
    return Evaluation(figures=tuple(figures), errors=(*case_errors(outcomes),), notes=tuple(notes))


def _without_labels(job: EvaluationJob, model: CervicalModel, dataset: Dataset) -> Iterator[Figure]:
    phantoms = [replace(case, corruption=job.corruption) for case in phantom_cases(range(PHANTOMS))]
    yield from accuracy("phantoms", _run(model, phantoms))
    for split in ("test", "train"):
        if necks := _run(model, _of(dataset.part(split), "model-labelled")):
            group = f"lateral necks without published corners, {split}"
            yield reported(group, necks)
            draw_sheet(necks, job.out / f"necks-{split}.png")
            if split == "test":
                yield from repeatability(group, model, necks)
    if others := _run(model, _of(dataset.part("test"), "other views")):
        yield reported("other views and body parts, test", others)
        draw_sheet([other for other in others if other.evidence], job.out / "taken-for-necks.png")


def _of(cases: Sequence[Case], source: Source) -> list[Case]:
    return [case for case in cases if case.source == source]


def _run(model: CervicalModel, cases: Sequence[Case]) -> list[Outcome]:
    return [Outcome.of(model, case) for case in cases]


def _badness(outcome: Outcome) -> tuple[bool, bool, float]:
    error = float(outcome.corner_errors_mm.mean()) if outcome.neck else 0
    return outcome.level_off, outcome.neck is None, error
