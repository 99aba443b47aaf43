"""A U-Net (Ronneberger et al. 2015) that does all its work at half the input's resolution."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval


class Convolution(nn.Module):
    """Convolution, batch normalisation and ReLU."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs)

    def forward(self, maps: Tensor) -> Tensor:
        return functional.relu(self.norm(self.conv(maps)), inplace=True)


class Residual(nn.Module):
    def __init__(self, first: Convolution) -> None:
        super().__init__()
        self.first = first
        self.second = Convolution(first.conv.out_channels, first.conv.out_channels)

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.first(maps)
        return torch.add(maps, self.second(maps))


class UNet(nn.Module):
    """(n, 1, h, w) images to (n, outputs, h, w) logits; h and w are multiples of 2**len(widths).

    Full-resolution layers cost most of a CPU's time and add little, so the first layer strides
    and the last predicts each 2×2 block of pixels at once.
    """

    def __init__(self, outputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.multiple: int = 2 ** len(widths)
        steps = list(pairwise(widths))
        self.down = nn.ModuleList(
            [Residual(Convolution(1, widths[0], 6, 2))]
            + [Residual(Convolution(fine, coarse, 3, 2)) for fine, coarse in steps]
        )
        self.narrow = nn.ModuleList(Convolution(coarse, fine, 1) for fine, coarse in steps[::-1])
        self.up = nn.ModuleList(Residual(Convolution(fine, fine)) for fine, _ in steps[::-1])
        self.head = nn.Conv2d(widths[0], 4 * outputs, 1)

    def forward(self, images: Tensor) -> Tensor:
        maps, skips = images, []
        for block in self.down:
            maps = block(maps)
            skips.append(maps)
        for narrow, block, skip in zip(self.narrow, self.up, skips[-2::-1], strict=True):
            maps = block(functional.interpolate(narrow(maps), scale_factor=2.0) + skip)
        return functional.pixel_shuffle(self.head(maps).contiguous(), 2)

    def fold(self) -> Self:
        """Merge each batch normalisation into its convolution, for inference only."""
        for layer in list(self.modules()):
            if isinstance(layer, Convolution) and isinstance(layer.norm, nn.BatchNorm2d):
                layer.conv, layer.norm = fuse_conv_bn_eval(layer.conv, layer.norm), nn.Identity()
        return self
