"""NF-DEKR trained and scored as in section 4.2 of its paper: whole images, any keypoints."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from spine_models.cervical.anatomy import PAPER_CORNERS
from spine_models.cervical.data.case import Case
from spine_models.cervical.data.coco import read_keypoints
from spine_models.cervical.data.dataset import Dataset, json_files
from spine_models.cervical.evaluation.oks import average_precision, similarity
from spine_models.cervical.training.settings import Paper
from spine_models.folder import ModelFolder
from spine_models.geometry import resample, transform
from spine_models.inputs import Floats, Pixels
from spine_models.networks.dekr import NFDEKR, decode
from spine_models.networks.dekr_losses import paper_losses
from spine_models.networks.runtime import choose_device, half_weights, load_part
from spine_models.training.jobs import (
    Corruption,
    EvaluationJob,
    Figure,
    TrainingError,
    TrainingJob,
)
from spine_models.training.loop import fit
from spine_models.training.splits import Split


@dataclass(frozen=True)
class _Example:
    case: Case
    points: Floats

    def crop(self, size: int, rng: np.random.Generator | None = None) -> tuple[Pixels, Floats]:
        """The whole image in a square; with a generator, also shifted, scaled and turned."""
        pixels = self.case.pixels()
        extent = np.array(pixels.shape[::-1])
        shift, zoom, turn = np.zeros(2), 1.0, 0.0
        if rng is not None:
            shift, zoom = rng.uniform(-0.2, 0.2, 2), rng.uniform(0.75, 1.5)
            turn = math.radians(rng.uniform(-30, 30))
        cos, sin = np.array([math.cos(turn), math.sin(turn)]) * extent.max() / size / zoom
        axes = np.array([[cos, -sin], [sin, cos]])
        matrix = np.column_stack([axes, extent * (0.5 + shift) - axes @ (size / 2, size / 2)])
        inverse = np.linalg.inv(np.vstack([matrix, (0, 0, 1)]))[:2]
        return resample(pixels, matrix, (size, size)) * 4 - 2, transform(inverse, self.points)


def train_paper(job: TrainingJob, settings: Paper) -> None:
    examples = _examples(job.data, settings.keypoints, job.corruption, "train", job.fold)
    steps = math.ceil(settings.epochs * len(examples) / settings.batch_size)
    device = choose_device(job.device)
    torch.manual_seed(settings.seed)
    network = NFDEKR(settings.network, len(examples[0].points))

    def step(rng: np.random.Generator) -> Mapping[str, Tensor]:
        drawn = rng.integers(len(examples), size=settings.batch_size)
        crops = [examples[index].crop(settings.size, rng) for index in drawn]
        images, points = (
            torch.tensor(np.array(column), dtype=torch.float32, device=device)
            for column in zip(*crops, strict=True)
        )
        inside = ((points >= 0) & (points < settings.size)).all(dim=2, keepdim=True)
        return paper_losses(network(images[:, None]), points.where(inside, torch.nan))

    settings = settings.model_copy(update={"steps": steps})
    fit(network, step, settings, device=device, folder=job.out / "training", name="paper")
    ModelFolder.create(job.out, "cervical").with_part(
        "paper", half_weights(network), settings.model_dump(mode="json") | {"fold": job.fold}
    )


@torch.inference_mode()
def score_paper(job: EvaluationJob, folder: ModelFolder) -> Figure:
    stored = dict(folder.manifest.parts["paper"].settings)
    fold = stored.pop("fold")
    settings, device = Paper.model_validate(stored), choose_device(job.device)
    held_out = fold if isinstance(fold, int) else None
    examples = _examples(job.data, settings.keypoints, job.corruption, job.split, held_out)
    network = load_part(NFDEKR(settings.network, len(examples[0].points)), folder, "paper", device)
    similarities, scores = [], []
    for example in examples:
        pixels, labels = example.crop(settings.size)
        points, score = decode(network(torch.from_numpy(pixels)[None, None].to(device)))
        similarities.append(similarity(points[0].cpu().numpy(), labels))
        scores.append(float(score))
    value = 100 * average_precision(similarities, scores, len(examples))
    group = f"the paper's network in {folder.path.name}, {job.split} images"
    return Figure(group=group, name="OKS AP", value=value, unit="%", cases=len(examples))


def _examples(
    data: Path, names: Sequence[str], corruption: Corruption, split: Split, fold: int | None
) -> list[_Example]:
    if names:
        points = {}
        for file in json_files(data, "annotations"):
            for entry in read_keypoints(file):
                if missing := [name for name in names if name not in entry.points]:
                    raise TrainingError(f"{file} has no keypoint {missing[0]!r}.")
                table = np.array([entry.points[name] for name in names])
                case = Case(
                    name=entry.image.name,
                    patient=entry.patient,
                    source="labelled",
                    image=entry.image,
                    corruption=corruption,
                )
                points[case] = np.where(table[:, 2:] > 0, table[:, :2], np.nan)
        examples = [_Example(case, points[case]) for case in Dataset([*points]).part(split, fold)]
    else:
        examples = [
            _Example(case, case.corners.reshape(-1, 2)[:PAPER_CORNERS] / (1, case.pixel_aspect))
            for case in Dataset.read(data, corruption).part(split, fold)
            if case.source == "labelled" and case.corners is not None
        ]
    examples = [example for example in examples if np.isfinite(example.points).any()]
    if not examples:
        raise TrainingError(f"{data} has no labelled images in its {split} split; try --fold 0.")
    return examples
