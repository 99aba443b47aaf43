"""OSBP-Net, the object-specific bi-path network for axial spine quantification.

Section, equation and table numbers are the paper's. The defaults are its full-size network.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

Attention = Literal["none", "non_local", "spatial"]

SFE_FILTERS = 8
BLOCK_FILTERS = ((8, 16), (32, 64), (128, 256), (512, 1024))  # Table I: first, then three more


class Prediction(NamedTuple):
    indices: Tensor  # (n, 4): DSMD, DSCA, IDMD, IDCA
    shallow: tuple[Tensor, ...]  # each path's SFE maps, which IPDC compares


class OSBPNet(nn.Module):
    """(n, 1, 168, 168) slices, or any other square size, to four indices.

    The switches give the rows of Table II (`bi_path`, `different_strides`, `pooling`) and of
    Table III (`attention`). `width` is the number of filters in the widest layer.
    """

    def __init__(
        self,
        *,
        width: int = 1024,
        bi_path: bool = True,
        different_strides: bool = True,
        pooling: Literal["average", "max"] = "average",
        attention: Attention = "none",
    ) -> None:
        super().__init__()
        # Section V-C2: without different strides, both SFEs are 7×7 with a stride of 2.
        kernel, sac_stride = (5, 1) if bi_path and different_strides else (7, 2)
        strides = (sac_stride, 2) if bi_path else (2,)
        pool = nn.AvgPool2d if pooling == "average" else nn.MaxPool2d
        self.sfe = nn.ModuleList(_sfe(kernel, stride, attention) for stride in strides)
        self.dfe = nn.ModuleList(DFE(width, pool, 4 // len(strides)) for _ in strides)

    def forward(self, slices: Tensor) -> Prediction:
        shallow = tuple(sfe(slices) for sfe in self.sfe)
        indices = [dfe(maps) for dfe, maps in zip(self.dfe, shallow, strict=True)]
        return Prediction(torch.cat(indices, 1), shallow)

    def structure_matrices(self) -> list[Tensor]:
        """S of Eq. 6: the weights of each path's last layer."""
        return [dfe.fc1.weight for dfe in self.dfe if isinstance(dfe, DFE)]

    def fold(self) -> Self:
        """Merge each batch normalisation into the convolution before it, for inference only."""
        for layers in [each for each in self.modules() if isinstance(each, nn.Sequential)]:
            for n in range(len(layers) - 1):
                conv, norm = layers[n], layers[n + 1]
                if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    layers[n], layers[n + 1] = fuse_conv_bn_eval(conv, norm), nn.Identity()
        return self


def _sfe(kernel: int, stride: int, attention: Attention) -> nn.Sequential:
    """Shallow feature extraction, Section III-B."""
    attend = {"none": nn.Identity, "non_local": NonLocalBlock, "spatial": SpatialAttention}
    return nn.Sequential(
        nn.Conv2d(1, SFE_FILTERS, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(SFE_FILTERS),
        nn.ReLU(inplace=True),
        attend[attention](),
    )


class DFE(nn.Module):
    """Deep feature extraction, Section III-C: 17 convolutions, 13 normalisations and 12 ReLUs."""

    def __init__(self, width: int, pool: type[nn.AvgPool2d | nn.MaxPool2d], indices: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        inputs = SFE_FILTERS
        for first, rest in BLOCK_FILTERS:
            outputs = _narrowed(rest, width)
            layers += [*_block(inputs, _narrowed(first, width), outputs), pool(2, ceil_mode=True)]
            inputs = outputs
        self.layers = nn.Sequential(*layers, nn.Conv2d(inputs, inputs, 1), nn.BatchNorm2d(inputs))
        self.pool = pool
        self.fc0 = nn.Linear(4 * inputs, indices)
        self.fc1 = nn.Linear(indices, indices)
        nn.init.eye_(
            self.fc1.weight
        )  # it refines the coarse prediction, so it starts by keeping it

    def forward(self, shallow: Tensor) -> Tensor:
        maps = self.layers(shallow)
        # AP4 halves the map: 3×3 on the disc path's 6 px, and 6×6 on the sac path's 11 px.
        quarters = self.pool((maps.shape[-1] + 1) // 2, ceil_mode=True)(maps)
        indices: Tensor = self.fc1(self.fc0(quarters.flatten(1)))
        return indices


def _block(inputs: int, first: int, rest: int) -> Iterator[nn.Module]:
    """A convolution block: a plain convolution, then three that follow normalisation and ReLU."""
    yield nn.Conv2d(inputs, first, 3, padding=1, bias=False)
    for channels in (first, rest, rest):
        yield nn.BatchNorm2d(channels)
        yield nn.ReLU(inplace=True)
        yield nn.Conv2d(channels, rest, 3, padding=1, bias=False)


def _narrowed(filters: int, width: int) -> int:
    """Table I doubles the filters seven times. A narrower network grows by a smaller factor."""
    doublings = filters.bit_length() - SFE_FILTERS.bit_length()
    return 8 * round(float((width / 8) ** (doublings / 7)))


class NonLocalBlock(nn.Module):
    """Embedded-Gaussian self-attention (Wang et al. 2018), with keys pooled to bound its cost."""

    def __init__(self) -> None:
        super().__init__()
        inner = SFE_FILTERS // 2
        self.theta, self.phi, self.g = (nn.Conv2d(SFE_FILTERS, inner, 1) for _ in range(3))
        self.out = nn.Conv2d(inner, SFE_FILTERS, 1, bias=False)
        nn.init.zeros_(self.out.weight)

    def forward(self, maps: Tensor) -> Tensor:
        pooled = functional.max_pool2d(maps, 8, ceil_mode=True)
        query, key, value = (
            each.flatten(2).transpose(1, 2)[:, None]
            for each in (self.theta(maps), self.phi(pooled), self.g(pooled))
        )
        gathered = functional.scaled_dot_product_attention(query, key, value)[:, 0]
        return torch.add(maps, self.out(gathered.transpose(1, 2).unflatten(2, maps.shape[2:])))


class SpatialAttention(nn.Module):
    """The spatial attention module of CBAM (Woo et al. 2018)."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, maps: Tensor) -> Tensor:
        summary = torch.cat([maps.mean(1, keepdim=True), maps.amax(1, keepdim=True)], 1)
        return maps * torch.sigmoid(self.conv(summary))


def primary_loss(predicted: Tensor, labels: Tensor) -> Tensor:
    """The first term of Eq. 2. Its second is the optimiser's weight decay."""
    return (predicted - labels).abs().mean()


def ipdc_loss(sac: Tensor, disc: Tensor) -> Tensor:
    """The inter-path dissimilarity constraint, Eqs. 4 and 5: the cosine of the two SFEs' maps.

    The paper does not say how maps of two sizes are compared; the larger is pooled. Dividing by
    the l1 norm (Eq. 4) cannot change a cosine, so it is left out.
    """
    sac = functional.avg_pool2d(sac, round(sac.shape[-1] / disc.shape[-1]), ceil_mode=True)
    return functional.cosine_similarity(sac.float().flatten(1), disc.float().flatten(1)).mean()


def iicr_loss(structure_matrices: list[Tensor]) -> Tensor:
    """The inter-index correlation regularisation, Eqs. 6 and 7: each largest absolute row sum."""
    return torch.stack([matrix.abs().sum(1).max() for matrix in structure_matrices]).sum()
