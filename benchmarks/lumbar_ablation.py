"""The ablations of the OSBP-Net paper, and its HOG and random-forest baseline, on T1 slices.

python benchmarks/lumbar_ablation.py DATA --out DIR [--table 3] [--width 1024 --size 168 ...]
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import typer
from sklearn.ensemble import RandomForestRegressor

from spine_models.inputs import Floats, Pixels
from spine_models.lumbar.axial import Spot, locate
from spine_models.lumbar.data.cases import AxialCase
from spine_models.lumbar.data.dataset import Dataset
from spine_models.lumbar.framing import OSBP_FIELD_MM
from spine_models.lumbar.indices import Indices
from spine_models.lumbar.kind import LUMBAR
from spine_models.lumbar.parts import build_osbp, load_unet
from spine_models.lumbar.second_reader import SecondReader, decode, encode
from spine_models.lumbar.settings import OSBPStage
from spine_models.lumbar.training.osbp_losses import osbp_losses
from spine_models.networks.runtime import choose_device
from spine_models.training.loop import fit
from spine_models.training.statistics import mean_figure

NAIVE: dict[str, Any] = {"ipdc": 0, "iicr": 0}
TABLES: dict[int, dict[str, dict[str, Any]]] = {
    2: {
        "single path": NAIVE | {"bi_path": False, "pooling": "max"},
        "+ two paths": NAIVE | {"different_strides": False, "pooling": "max"},
        "+ different strides": NAIVE | {"pooling": "max"},
        "+ average pooling": NAIVE,
        "+ IPDC": {"iicr": 0},
        "+ IICR": {},
    },
    3: {
        "naive": NAIVE,
        "non-local block": NAIVE | {"attention": "non_local"},
        "spatial attention": NAIVE | {"attention": "spatial"},
        "IPDC": {"iicr": 0},
    },
}


def main(
    data: Path,
    out: Annotated[Path, typer.Option(help="For checkpoints, so that a run can go on.")],
    table: Annotated[int, typer.Option(min=2, max=3)] = 2,
    width: int = 32,
    size: int = 64,
    steps: int = 400,
    seed: int = 0,
    fold: int | None = None,
) -> None:
    """Print each row's mean absolute errors on the validation patients, with 95% intervals."""
    device, dataset = choose_device("auto"), Dataset.read(data, fold)
    train, held_out = dataset.axial("train"), dataset.axial("validation")
    locator = load_unet(LUMBAR.folder(), "locator", device)
    train_spots, spots = (
        [locate(locator, [case.as_slice()])[0] for case in cases] for cases in (train, held_out)
    )
    targets = encode([case.indices for case in train])
    rows = {"the training mean": decode(np.tile(targets.mean(axis=0), (len(spots), 1)))}
    forest = RandomForestRegressor(200, max_features="sqrt", min_samples_leaf=2, random_state=seed)
    forest.fit([hog(spot) for spot in train_spots], targets)
    rows["HOG and random forest"] = decode(forest.predict([hog(spot) for spot in spots]))
    for name, switches in TABLES[table].items():
        stage = OSBPStage(
            width=width,
            size=size,
            steps=steps,
            seed=seed,
            batch_size=16,
            learning_rate=3e-3,
            **switches,
        )
        torch.manual_seed(seed)
        network = build_osbp(stage)
        losses = osbp_losses(network, train, [spot.centre for spot in train_spots], stage)
        fit(network, losses, stage, device=device, folder=out / f"{fold}-{seed}", name=name)
        reader = SecondReader(network, size)
        rows[name] = np.array([reader.read([spot])[0] for spot in spots])
    print("| |", " | ".join(Indices._fields), "|\n|---|---|---|---|---|")
    for name, predicted in rows.items():
        print(f"| {name} |", " | ".join(errors(predicted, held_out)), "|")


def hog(spot: Spot, side: int = 128, cell: int = 8, bins: int = 9) -> Pixels:
    """Histograms of oriented gradients (Dalal and Triggs 2005), normalised in blocks of 2×2."""
    down, across = np.gradient(spot.patch((side, side), OSBP_FIELD_MM / side)[0])
    orientation = (np.arctan2(down, across) / np.pi * bins).round().astype(int) % bins
    votes = np.hypot(down, across)[..., None] * np.eye(bins)[orientation]
    cells = votes.reshape(side // cell, cell, side // cell, cell, bins).sum(axis=(1, 3))
    blocks = np.concatenate([cells[:-1, :-1], cells[:-1, 1:], cells[1:, :-1], cells[1:, 1:]], 2)
    return np.asarray(blocks / (np.linalg.norm(blocks, axis=2, keepdims=True) + 1e-3), "f4").ravel()


def errors(predicted: Floats, cases: Sequence[AxialCase]) -> list[str]:
    patients = [case.patient for case in cases]
    sizes = np.abs(predicted - [case.indices for case in cases]).T
    figures = [mean_figure("", "", "", each, patients) for each in sizes]
    return [
        "{:.{n}f} ({:.{n}f}–{:.{n}f})".format(figure.value, *figure.interval or (), n=digits)
        for figure, digits in zip(figures, (2, 1, 2, 0), strict=True)
    ]


if __name__ == "__main__":
    typer.run(main)
