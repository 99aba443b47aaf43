"""DEKR's adaptive convolution (Geng et al. 2021), for all keypoints' branches at once."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class AdaptiveBlock(nn.Module):
    """A residual 3×3 convolution whose taps move by an affine map predicted at each pixel.

    Each of the `groups` has its own `width` channels, maps and weights, and sees no other group.
    """

    taps: Tensor

    def __init__(self, groups: int, width: int) -> None:
        super().__init__()
        self.groups = groups
        channels = groups * width
        self.affine = nn.Conv2d(channels, groups * 6, 3, padding=1, groups=groups)
        for parameter in self.affine.parameters():
            nn.init.zeros_(parameter)  # starts as a plain convolution
        self.weight = nn.Parameter(torch.randn(groups, width, width * 9) / (width * 9) ** 0.5)
        self.norm = nn.BatchNorm2d(channels)
        taps = [(x, y, 1.0) for y in (-1, 0, 1) for x in (-1, 0, 1)]
        self.register_buffer("taps", torch.tensor(taps), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        batch, _, height, width = x.shape
        affine = self.affine(x).reshape(batch * self.groups, 2, 3, height * width)
        # Half precision cannot hold a position to a fraction of a pixel.
        with torch.autocast(x.device.type, enabled=False):
            moves = (self.taps @ affine.float()).permute(0, 2, 3, 1)
            places = cell_centres(x).flatten(1).T + self.taps[:, None, :2] + moves
            grid = places * places.new_tensor([2 / width, 2 / height]) - 1
            groups = x.float().reshape(batch * self.groups, -1, height, width)
            sampled = functional.grid_sample(groups, grid, align_corners=False)
        mixed = self.weight @ sampled.reshape(batch, self.groups, -1, height * width)
        return functional.relu(self.norm(mixed.reshape(x.shape)) + x)


def cell_centres(maps: Tensor) -> Tensor:
    """The (x, y) of each cell's centre, in cells from the corner: (2, height, width)."""
    rows, columns = (torch.arange(size, device=maps.device) + 0.5 for size in maps.shape[-2:])
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"))
