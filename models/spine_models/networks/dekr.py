"""NF-DEKR: DEKR with nmODE and multi-resolution focus, as in Fig. 1 of its paper.

    network = NFDEKR(Architecture(), keypoints=20)
    points, scores = decode(network(torch.zeros(1, 1, 512, 512)))

Points are (x, y) in the input's pixels, from the corner of its first pixel.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from spine_models.networks.adaptive import AdaptiveBlock, cell_centres
from spine_models.networks.hrnet import HRNet
from spine_models.networks.nmode import NmODE
from spine_models.networks.resnet import BasicBlock, ResNet18
from spine_models.training.jobs import Settings

STRIDE = 4  # input pixels to a heatmap cell


class Architecture(Settings):
    """The defaults are the paper's W32 model. Without `mrf` and `nmode` it is plain DEKR."""

    backbone: Literal["hrnet", "resnet18"] = "hrnet"
    width: int = Field(32, gt=0)  # HRNet's: 32 or 48
    scales: int = Field(4, ge=1, le=4)  # ResNet's
    mrf: bool = True
    nmode: Literal["offsets", "heatmaps", "both", "none"] = "offsets"  # the rows of Table 1
    heatmap_width: int = Field(32, gt=0)
    offset_width: int = Field(15, ge=0)  # channels for each keypoint; none leaves heatmaps alone
    offset_scale: int = Field(0, ge=0, le=3)  # the offset branch runs at 1 / (4 × 2^this)


class Maps(NamedTuple):
    heatmaps: Tensor  # (batch, keypoints, h, w)
    centre: Tensor  # (batch, 1, h, w)
    extras: Tensor  # (batch, extras, h, w)
    poses: Tensor | None  # (batch, keypoints, 2, h', w'): where each cell puts each keypoint


class MultiResolutionFocus(nn.Module):
    """Eqs. 6 to 8: one learned weight for each scale.

    Eq. 6 is linear and resizing keeps a map's mean, so Eq. 7's mean is taken first.
    """

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.align = nn.ModuleList(nn.Linear(width, 32) for width in widths)
        self.compress = nn.Linear(32 * len(widths), len(widths))
        self.gain = nn.Parameter(torch.ones(len(widths)))
        self.shift = nn.Parameter(torch.full((len(widths),), 0.5))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        means = [align(x.mean(dim=(2, 3))) for align, x in zip(self.align, maps, strict=True)]
        excitation = self.compress(torch.cat(means, dim=1)).sigmoid() * self.gain + self.shift
        return [x * excitation[:, i, None, None, None].to(x.dtype) for i, x in enumerate(maps)]


class Transition(nn.Module):
    """A 1×1 convolution of all scales, joined at one of them.

    Convolving each scale before it is enlarged gives the same sum for a fraction of the work.
    """

    def __init__(self, widths: Sequence[int], outputs: int, scale: int, *, nmode: bool) -> None:
        super().__init__()
        self.scale = scale
        self.parts = nn.ModuleList(nn.Conv2d(width, outputs, 1, bias=False) for width in widths)
        self.finish = nn.Sequential(nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
        if nmode:
            self.finish.append(NmODE())

    def forward(self, maps: list[Tensor]) -> Tensor:
        size = maps[self.scale].shape[-2:]
        terms = []
        for index, (part, x) in enumerate(zip(self.parts, maps, strict=True)):
            if index < self.scale:
                x = functional.avg_pool2d(x, 2 ** (self.scale - index), ceil_mode=True)
            x = part(x)
            terms.append(
                functional.interpolate(x, size, mode="bilinear") if index > self.scale else x
            )
        joined: Tensor = self.finish(sum(terms))
        return joined


class NFDEKR(nn.Module):
    """Takes (batch, 1, height, width). `extras` are further maps from the heatmap branch."""

    def __init__(self, architecture: Architecture, keypoints: int, extras: int = 0) -> None:
        super().__init__()
        a = architecture
        self.outputs = [keypoints, 1, extras]
        self.backbone = HRNet(a.width) if a.backbone == "hrnet" else ResNet18(a.scales)
        widths = self.backbone.widths
        self.focus = MultiResolutionFocus(widths) if a.mrf else nn.Identity()
        self.heatmaps = nn.Sequential(
            Transition(widths, a.heatmap_width, 0, nmode=a.nmode in ("heatmaps", "both")),
            BasicBlock(a.heatmap_width, a.heatmap_width),
            nn.Conv2d(a.heatmap_width, sum(self.outputs), 1),
        )
        self.offset_stride = STRIDE * 2**a.offset_scale
        self.offsets: nn.Module | None = None
        if channels := keypoints * a.offset_width:
            self.offsets = nn.Sequential(
                Transition(widths, channels, a.offset_scale, nmode=a.nmode in ("offsets", "both")),
                AdaptiveBlock(keypoints, a.offset_width),
                AdaptiveBlock(keypoints, a.offset_width),
                nn.Conv2d(channels, 2 * keypoints, 1, groups=keypoints),
            )

    def forward(self, images: Tensor) -> Maps:
        features = self.focus(self.backbone(images))
        heatmaps, centre, extras = self.heatmaps(features).float().split(self.outputs, dim=1)
        if self.offsets is None:
            return Maps(heatmaps, centre, extras, None)
        offsets = self.offsets(features).float().unflatten(1, (-1, 2))
        poses = (cell_centres(offsets) + offsets) * self.offset_stride
        return Maps(heatmaps, centre, extras, poses)


def peaks(maps: Tensor) -> tuple[Tensor, Tensor]:
    """Each (batch, n, h, w) map's highest point, between cells by a parabola, and its value."""
    values, index = maps.flatten(2).max(dim=2)
    width = maps.shape[-1]
    cell = torch.stack([index % width, index // width], dim=-1)
    padded = functional.pad(maps, (1, 1, 1, 1), mode="replicate").flatten(2)
    middle = ((cell[..., 1] + 1) * (width + 2) + cell[..., 0] + 1)[..., None]
    steps = index.new_tensor([1, width + 2])
    before, after = padded.gather(2, middle - steps), padded.gather(2, middle + steps)
    bend = (2 * values[..., None] - before - after).clamp(min=1e-6)
    return (cell + 0.5 + (after - before) / (2 * bend)) * STRIDE, values


def pose_at(maps: Maps, centres: Tensor) -> Tensor:
    """The (batch, keypoints, 2) that the offset branch regresses from (batch, 2) centres."""
    assert maps.poses is not None
    size = centres.new_tensor(maps.centre.shape[:1:-1]) * STRIDE
    grid = (2 * centres / size - 1)[:, None, None]
    poses = maps.poses.flatten(1, 2)
    sampled = functional.grid_sample(poses, grid, padding_mode="border", align_corners=False)
    return sampled.reshape(len(centres), -1, 2)


def decode(maps: Maps) -> tuple[Tensor, Tensor]:
    """Keypoints and a score for each image: centre plus offsets, or else the heatmaps' peaks."""
    if maps.poses is None:
        points, values = peaks(maps.heatmaps)
        return points, values.mean(dim=1)
    centres, values = peaks(maps.centre)
    return pose_at(maps, centres[:, 0]), values[:, 0]
