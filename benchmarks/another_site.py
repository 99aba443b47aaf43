"""Does fine-tuning on 20 corrected studies help? `python -m benchmarks.another_site DATA`.

Real axial slices are altered to look like another site's. Twenty validation patients, with their
labels standing in for a reader's corrections, are trained on; the test patients are compared on.
The shipped model has trained on neither.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import typer

from spine_models.lumbar.data.split import split_patients

CORRECTED_STUDIES = 20


def altered(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A low-field scanner with a surface coil: coarse, ringing, ghosted, shaded and noisy."""
    rows, columns = pixels.shape
    shaded = (pixels / 255) ** 0.7 * np.linspace(0.15, 1, rows)[:, None]
    spectrum = np.fft.fft2(shaded)
    spectrum[np.abs(np.fft.fftfreq(rows)) > 0.25] = 0
    spectrum[:, np.abs(np.fft.fftfreq(columns)) > 0.2] = 0
    spectrum[::4] *= 0.7
    noise = rng.normal(0, 0.03, (2, rows, columns))
    image = np.abs(np.fft.ifft2(spectrum) + noise[0] + 1j * noise[1])
    return np.round(255 * image.clip(0, 1)).astype(np.uint8)


def copy_patients(source: Path, names: dict[str, str], folder: Path) -> None:
    rng = np.random.default_rng(0)
    for kind in ("T1", "labels"):
        (folder / kind).mkdir(parents=True)
        for file in sorted((source / kind).iterdir()):
            prefix, patient, rest = file.name.split("_")
            if patient in names:
                pixels = cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)
                target = folder / kind / f"{prefix}_{names[patient]}_{rest}"
                cv2.imwrite(str(target), altered(pixels, rng) if kind == "T1" else pixels)


def main(data: Path) -> None:
    source = data / "lumbar-axial"
    splits = split_patients({file.name.split("_")[1] for file in source.glob("T1/*")}, "axial")
    corrected = sorted(p for p in splits if splits[p] == "validation")[:CORRECTED_STUDIES]
    with TemporaryDirectory() as name:
        folder = Path(name)
        copy_patients(source, {p: f"site{p}" for p in corrected}, folder / "corrected")
        copy_patients(source, {p: p for p in splits if splits[p] == "test"}, folder / "others")
        for arguments in (
            ["train", "lumbar", "corrected", "--out", "model"],
            ["models", "compare", "lumbar", "model", "others"],
        ):
            subprocess.run(
                [sys.executable, "-m", "spine_admin", *arguments], cwd=folder, check=True
            )


if __name__ == "__main__":
    typer.run(main)
