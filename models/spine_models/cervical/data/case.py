"""One film for training or evaluation, whatever layout it was read from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from spine_models.cervical.anatomy import ENDPLATES, whole
from spine_models.findings import Point
from spine_models.inputs import Floats, Pixels
from spine_models.training.corruption import corrupt
from spine_models.training.jobs import Corruption, TrainingError

FEWEST_ENDPLATES = 3

Source = Literal["labelled", "model-labelled", "other views", "phantoms"]
"""`other views` are not lateral necks. Only `labelled` corners are ever scored against."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Case:
    name: str
    patient: str
    source: Source
    image: Path | Pixels
    spacing_mm: Point | None = None
    corners: Floats | None = None  # in square pixels, a column wide; may run on below C7
    visible: Floats | None = None  # for each corner: 1, 0, or NaN where that is not known
    fold: int | None = None  # where it is fixed
    disputed: bool = False  # its labels are scored against, but not learned from
    corruption: Corruption = field(default_factory=Corruption)

    def __post_init__(self) -> None:
        if isinstance(self.image, Path) and not self.image.is_file():
            raise TrainingError(f"The image {self.image} is missing.")
        if (
            self.corners is not None
            and whole(self.corners[: len(ENDPLATES)]).sum() < FEWEST_ENDPLATES
        ):
            raise TrainingError(f"{self.name} has fewer than three whole cervical endplates.")

        if isinstance(self.image, Path) and self.corners is not None and self.visible is not None:
            with _opened(self.image) as image:
                size = np.multiply(image.size, (1, self.pixel_aspect))
            seen = self.corners[self.visible == 1]
            if ((seen < -0.05 * size) | (seen > 1.05 * size)).any():
                raise TrainingError(f"{self.name} has corners outside its image; was it resized?")

    @property
    def pixel_aspect(self) -> float:
        return self.spacing_mm[1] / self.spacing_mm[0] if self.spacing_mm else 1

    def pixels(self) -> Pixels:
        """Grey levels from 0 to 1."""
        if not isinstance(self.image, Path):
            return self.image
        with _opened(self.image) as image:
            grey = np.array(image.convert("F"), np.float32)
        grey -= grey.min()
        return corrupt(grey / np.float32(max(grey.max(), 1)), self.corruption, self.name)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except OSError as error:
        raise TrainingError(f"Cannot read the image {path}.") from error


def visibility(endplates: int, clear: int, hidden_from: int) -> Floats:
    """The first `clear` endplates can be seen; from `hidden_from`, the neck's cannot."""
    visible = np.full((endplates, 2), np.nan)
    visible[:clear] = 1
    visible[hidden_from : len(ENDPLATES)] = 0
    return visible
