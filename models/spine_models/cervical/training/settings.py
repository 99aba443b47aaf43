"""The keys of a cervical recipe's stages."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeFloat

from spine_models.cervical.data.case import Source
from spine_models.networks.dekr import Architecture
from spine_models.training.jobs import Schedule, Settings


class Stage(Schedule):
    network: Architecture = Architecture()
    loss: Literal["likelihood", "paper"] = "likelihood"
    imagenet: bool = False  # start a ResNet from ImageNet's weights
    frozen: int = Field(0, ge=0, le=4)  # of a ResNet: 1 fixes the stem, 2 also the first layer
    backbone_rate: float = Field(1, gt=0)  # the backbone's share of the learning rate
    shares: dict[Source, NonNegativeFloat] = {"labelled": 1}  # of the examples, by source
    phantoms: int = Field(300, gt=0)  # how many different ones are drawn


class Paper(Schedule):
    """NF-DEKR alone, on whole images and any list of keypoints, as its paper trains it."""

    steps: int = 1  # worked out from `epochs`
    epochs: float = Field(gt=0)
    size: int = Field(512, gt=0, multiple_of=32)
    keypoints: tuple[str, ...] = ()  # names in a COCO file; by default the paper's 20 corners
    network: Architecture = Architecture()


class Averaging(Settings):
    models: tuple[Path, ...] = Field(min_length=2)


class Calibrating(Settings):
    folds: tuple[Path, ...] = ()  # cross-validation's models, whose errors set the intervals
    thresholds: bool = True  # choose them on the training films; else keep the base model's
