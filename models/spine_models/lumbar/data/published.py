"""Axial slices laid out as the Lumbar Spine MRI Dataset is, and as reviewed studies are exported.

The mask `L1_<patient>_<slice>.png` labels `T1_<patient>_<slice>.png`, its T2 twin, or both.
"""

from collections.abc import Iterator
from pathlib import Path

from spine_models.findings import Contrast
from spine_models.lumbar.data.cases import DISC, SAC, AxialCase, as_mask, read_picture
from spine_models.training.jobs import TrainingError

PIXEL_MM = 0.6875
CLASSES = {0: 0, 50: DISC, 100: 0, 150: SAC, 200: 0, 250: 0}


def read_published(root: Path) -> Iterator[AxialCase]:
    masks = _index(root, "L1", ("labels", "Label_Images"))
    images = {
        contrast: _index(root, contrast, (contrast, f"{contrast}_Output"))
        for contrast in (Contrast.T1, Contrast.T2)
    }
    for files in images.values():
        for name in sorted(files.keys() - masks.keys()) if masks else ():
            raise TrainingError(f"The image {files[name]} has no mask L1_{name}.png.")
    for name, file in masks.items():
        found = {contrast: files[name] for contrast, files in images.items() if name in files}
        if not found:
            raise TrainingError(f"The mask {file} has no image T1_{name}.png or T2_{name}.png.")
        labels = read_picture(file)
        for contrast, image in found.items():
            pixels = read_picture(image)
            yield AxialCase(
                patient=name.rpartition("_")[0],
                name=image.stem,
                pixels=pixels,
                spacing_mm=(PIXEL_MM, PIXEL_MM),
                contrast=contrast,
                mask=as_mask(labels, CLASSES, pixels.shape, file),
            )


def _index(root: Path, prefix: str, folders: tuple[str, ...]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for file in sorted(root.rglob(f"{prefix}_*_*.png")):
        name = file.stem.removeprefix(f"{prefix}_")
        if file.parent.name in folders and files.setdefault(name, file) != file:
            raise TrainingError(f"{files[name]} and {file} name the same slice; rename one.")
    return files
