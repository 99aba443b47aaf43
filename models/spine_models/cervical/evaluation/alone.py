"""The landmark network by itself, on necks whose place is roughly given: for ablations."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from spine_models.cervical.anatomy import PAPER_CORNERS
from spine_models.cervical.data.case import Case
from spine_models.cervical.evaluation.oks import average_precision, similarity
from spine_models.cervical.networks import load
from spine_models.cervical.pose import NECK, Frame
from spine_models.cervical.pyramid import Pyramid
from spine_models.folder import ModelFolder
from spine_models.networks.dekr import decode, peaks
from spine_models.training.jobs import Figure
from spine_models.training.statistics import mean_figure

PLACEMENTS = ((0, 0, 0, 1), (3, 8, 6, 1.1), (-3, -8, -6, 1.1), (3, -8, -6, 0.9), (-3, 8, 6, 0.9))


@torch.inference_mode()
def landmarks_alone(
    folder: ModelFolder, cases: Sequence[Case], device: torch.device
) -> Iterator[Figure]:
    network = load(folder, "landmarks", device)
    labels, patients, images = [], [], []
    for case in cases:
        assert case.corners is not None
        film = Pyramid(case.pixels(), case.pixel_aspect)
        for placement in PLACEMENTS:
            frame = Frame.of_neck(case.corners).moved(*placement)
            images.append(film.crop(frame, NECK))
            labels.append(NECK.place(frame, case.corners.reshape(-1, 2)[:PAPER_CORNERS]))
            patients.append(case.patient)
    outputs = [
        network(batch[:, None].to(device)) for batch in torch.tensor(np.array(images)).split(5)
    ]
    scores = torch.cat([decode(maps)[1] for maps in outputs]).tolist()
    group = f"NF-DEKR alone in {folder.path.name}, five placements of each held-out film"
    decoded = {"heatmaps": [peaks(maps.heatmaps)[0] for maps in outputs]}
    if outputs[0].poses is not None:
        decoded["centre and offsets"] = [decode(maps)[0] for maps in outputs]
    for name, batches in decoded.items():
        found = torch.cat(batches)[:, :PAPER_CORNERS].cpu().numpy()
        errors = np.nanmean(np.linalg.norm(found - labels, axis=-1), axis=1) * NECK.mm_per_pixel
        yield mean_figure(group, f"corner error, {name}", "mm", errors, patients)
        similarities = [similarity(*pair) for pair in zip(found, labels, strict=True)]
        value = 100 * average_precision(similarities, scores, len(labels))
        yield Figure(group=group, name=f"OKS AP, {name}", value=value, unit="%", cases=len(labels))
