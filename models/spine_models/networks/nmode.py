"""The neural memory ODE of NF-DEKR (Eqs. 3 to 5), without a solver at run time."""

import math
from functools import cache

import torch
from torch import Tensor, nn

NODES = 8192
RUNGE_KUTTA_STEPS = 32


class NmODE(nn.Module):
    """y(1), where dy/dt = −y + sin²(y + γ) and y(0) = 0, for each element γ of the input.

    That is one smooth function of γ with period π, so it is solved once on a grid and interpolated.
    Values are within 1e-5 of a solver's and gradients within 1e-3.
    """

    table: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("table", _solutions().clone(), persistent=False)

    def forward(self, gamma: Tensor) -> Tensor:
        position = gamma.float() * (NODES / math.pi)
        node = position.detach().floor()
        value, rise = self.table[node.long() % NODES].unbind(-1)
        return torch.addcmul(value, rise, position - node).to(gamma.dtype)


@cache
def _solutions() -> Tensor:
    """Each node's value, and its rise to the next node."""
    gamma = torch.linspace(0, math.pi, NODES + 1, dtype=torch.float64, device="cpu")

    def slope(y: Tensor) -> Tensor:
        return (y + gamma).sin().square() - y

    y, h = torch.zeros_like(gamma), 1 / RUNGE_KUTTA_STEPS
    for _ in range(RUNGE_KUTTA_STEPS):
        k1 = slope(y)
        k2 = slope(y + h / 2 * k1)
        k3 = slope(y + h / 2 * k2)
        y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(y + h * k3))
    return torch.stack([y[:-1], y.diff()], dim=1).float()
