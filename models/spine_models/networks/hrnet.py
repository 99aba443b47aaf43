"""HRNet (Sun et al. 2019): four resolutions side by side, Eqs. 1 and 2 of the NF-DEKR paper."""

from torch import Tensor, nn
from torch.nn import functional

from spine_models.networks.resnet import BasicBlock, conv_norm

EXCHANGES = {2: 1, 3: 4, 4: 3}  # how many units run at each number of resolutions


def _conv_relu(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    return conv_norm(inputs, outputs, kernel, stride).append(nn.ReLU(inplace=True))


class Bottleneck(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _conv_relu(inputs, 64, 1), _conv_relu(64, 64, 3), conv_norm(64, 256, 1)
        )
        self.skip = nn.Identity() if inputs == 256 else conv_norm(inputs, 256, 1)

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.body(x) + self.skip(x))


class Exchange(nn.Module):
    """Eq. 2: four blocks on each resolution, then every resolution is added to every other."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(*(BasicBlock(width, width) for _ in range(4))) for width in widths
        )
        scales = range(len(widths))
        self.paths = nn.ModuleList(self._path(widths, a, b) for b in scales for a in scales)

    @staticmethod
    def _path(widths: tuple[int, ...], source: int, target: int) -> nn.Module:
        inputs, outputs = widths[source], widths[target]
        if source == target:
            return nn.Identity()
        if source > target:
            return conv_norm(inputs, outputs, 1)
        halvings = [_conv_relu(inputs, inputs, 3, 2) for _ in range(target - source - 1)]
        return nn.Sequential(*halvings, conv_norm(inputs, outputs, 3, 2))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        maps = [branch(x) for branch, x in zip(self.branches, maps, strict=True)]
        paths = iter(self.paths)
        arriving = [
            [functional.interpolate(next(paths)(x), target.shape[-2:]) for x in maps]
            for target in maps
        ]
        return [functional.relu(sum(rest, first)) for first, *rest in arriving]


class HRNet(nn.Module):
    """Gives maps at 1/4 to 1/32 of the input's size."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.widths = (width, 2 * width, 4 * width, 8 * width)
        self.stem = nn.Sequential(
            _conv_relu(1, 64, 3, 2),
            _conv_relu(64, 64, 3, 2),
            *(Bottleneck(inputs) for inputs in (64, 256, 256, 256)),
        )
        self.first = _conv_relu(256, width, 3)
        self.new_branches = nn.ModuleList(
            _conv_relu(inputs, outputs, 3, 2)
            for inputs, outputs in zip((256, *self.widths[1:3]), self.widths[1:], strict=True)
        )
        self.stages = nn.ModuleList(
            nn.Sequential(*(Exchange(self.widths[:scales]) for _ in range(units)))
            for scales, units in EXCHANGES.items()
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        coarsest = self.stem(x)
        maps: list[Tensor] = [self.first(coarsest)]
        for branch, stage in zip(self.new_branches, self.stages, strict=True):
            maps = stage([*maps, branch(coarsest)])
            coarsest = maps[-1]
        return maps
