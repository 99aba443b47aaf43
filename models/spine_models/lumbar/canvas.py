"""Drawing rounded shapes of exactly known size, in millimetres."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spine_models.inputs import Floats, Pixels


def rotation(angle_deg: float) -> Floats:
    """The matrix that turns a column vector clockwise on screen."""
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    return np.array([[cos, -sin], [sin, cos]])


@dataclass(frozen=True)
class Oval:
    """The superellipse |x/a|^power + |y/b|^power = 1: an ellipse at 2, and boxier above."""

    centre: Floats | tuple[float, float]
    radii: tuple[float, float]
    angle_deg: float = 0
    power: float = 2

    def polygon(self, corners: int = 360) -> Floats:
        turn = np.linspace(0, 2 * np.pi, corners, endpoint=False)
        rays = np.column_stack([np.cos(turn), np.sin(turn)])
        rays /= np.linalg.norm(rays, self.power, axis=1, keepdims=True)
        points: Floats = rays * self.radii @ rotation(self.angle_deg).T + self.centre
        return points


class Canvas:
    """A picture of (width, height) pixels whose centre is the origin."""

    def __init__(self, size: tuple[int, int], pixel_mm: float) -> None:
        self.pixels: Pixels = np.zeros(size[::-1], np.float32)
        self.pixel_mm = pixel_mm
        self._middle = np.array(size) / 2

    def to_image(self, points_mm: ArrayLike) -> Floats:
        points: Floats = np.asarray(points_mm, np.float64) / self.pixel_mm + self._middle
        return points

    def fill(self, oval: Oval, grey: float) -> None:
        """Each pixel on the edge takes the share of `grey` that the oval covers of it."""
        centre, turn = self.to_image(oval.centre), rotation(oval.angle_deg)
        a, b = np.array(oval.radii) / self.pixel_mm
        reach = np.abs(turn) @ (a, b) + 1
        left, top = np.clip(centre - reach, 0, 2 * self._middle).astype(int)
        right, bottom = np.clip(centre + reach + 1, 0, 2 * self._middle).astype(int)
        x = np.arange(left, right) + 0.5 - centre[0]
        y = (np.arange(top, bottom) + 0.5 - centre[1])[:, None]
        u = np.abs(x * turn[0, 0] + y * turn[1, 0]) / a + 1e-6
        v = np.abs(x * turn[0, 1] + y * turn[1, 1]) / b + 1e-6
        du, dv = u ** (oval.power - 1), v ** (oval.power - 1)
        level = du * u + dv * v
        radius = level ** (1 / oval.power)
        slope = np.hypot(du / a, dv / b) * radius / level
        cover = np.clip(0.5 + (1 - radius) / slope, 0, 1)
        window = self.pixels[top:bottom, left:right]
        window += cover * (grey - window)
