"""The keys of each stage of a lumbar recipe, which a trained model keeps with its weights."""

from typing import Literal

from pydantic import Field, PositiveInt

from spine_models.training.jobs import Schedule


class UNetStage(Schedule):
    """The stages `locator`, `outlines` and `discs`."""

    widths: tuple[PositiveInt, ...] = Field(min_length=2, max_length=5)
    painted: float = Field(0.5, ge=0, le=1)  # share of T1 slices repainted in another contrast
    phantoms: float = Field(0.04, ge=0, le=1)  # share of samples that are drawn
    negatives: float = Field(0, ge=0, le=1)  # share of samples that show no lumbar spine


class OSBPStage(Schedule):
    """The stage `osbp`. The defaults are the paper's network and loss."""

    width: int = Field(1024, ge=8)
    size: int = Field(168, ge=48)  # pixels across the same 89 mm
    bi_path: bool = True
    different_strides: bool = True
    pooling: Literal["average", "max"] = "average"
    attention: Literal["none", "non_local", "spatial"] = "none"
    ipdc: float = Field(0.0005, ge=0)  # α of Eq. 1
    iicr: float = Field(0.01, ge=0)  # β
    epochs: PositiveInt | None = None  # where given, it sets `steps` from the number of slices
    painted: float = Field(0, ge=0, le=1)
    phantoms: float = Field(0, ge=0, le=1)
