"""Drawing a lateral neck whose corners are known exactly.

Shapes are in millimetres, x to the front and y to the feet. Shadows add up, as on a radiograph.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from spine_models.geometry import transform
from spine_models.inputs import Floats, Pixels

FIELD_MM = (180, 240)
BODIES = 8  # C2 to T2

_JAW = [
    (20, -62),
    (17, -25),
    (22, 2),
    (45, 15),
    (95, 30),
    (100, 5),
    (55, -14),
    (40, -30),
    (38, -60),
]
_SKULL = [(30, -75), (12, -47), (-6, -40), (-28, -47), (-65, -48), (-100, -80), (-40, -150)]
_ATLAS = [(-8, -31), (-20, -29), (-31, -33), (-37, -28), (-32, -22), (-20, -24), (-8, -23)]
_PILLAR = [(-8, -11), (-13, -10), (-22, 0), (-23, 10), (-19, 9), (-9, -1)]


@dataclass(frozen=True)
class Drawing:
    pixels: Pixels
    corners: Floats  # from C2's lower endplate to T2's, in pixels


def draw_neck(seed: int, spacing_mm: float, *, wear: float = 0) -> Drawing:
    """A right-facing neck. `wear`, from 0 to 1, narrows discs, grows spurs and adds slips."""
    rng = np.random.default_rng([seed, 7])
    bodies = _stack_bodies(rng, wear)
    film = _Film(spacing_mm, rng)
    film.soft_tissue(bodies)
    film.head(bodies[0])
    for index, body in enumerate(bodies):
        film.body(body, wear, axis=index == 0)
        film.arch(body, index)
    return Drawing(film.expose(), bodies.reshape(-1, 2, 2)[1:] / spacing_mm)


def _stack_bodies(rng: np.random.Generator, wear: float) -> Floats:
    """(body, upper or lower, posterior or anterior, xy), each hung from the one above it."""
    lordosis = np.radians(rng.normal(3, 1.5 + 1.5 * wear))
    depth, height = rng.uniform(15, 18 + 4 * wear), rng.uniform(12.5 - wear, 15.5)
    angle = np.radians(rng.normal(13, 3 + 4 * wear)) - 2.5 * lordosis  # of the lower endplate
    rear = np.array([rng.normal(102, 3), rng.normal(62, 3)])
    bodies = []
    for index in range(BODIES):
        forward = np.array([np.cos(angle), np.sin(angle)])
        down = np.array([-forward[1], forward[0]])
        deep = depth + 0.25 * index + rng.normal(0, 0.5)
        high = height + rng.normal(0, 0.7) + 1.5 * (index > 4)
        wedge, skew = rng.normal(0.2, 0.8), rng.normal(1.2, 0.7)
        lower = rear + down * high + forward * skew
        upper_front = rear + forward * (deep + rng.normal(0, 0.5)) + down * wedge
        bodies.append([(rear, upper_front), (lower, lower + forward * deep)])
        gap = rng.uniform(3, 4.6) * (1 - 0.6 * wear * rng.random())
        rear = lower + down * gap + forward * rng.normal(0, 0.4 + wear)
        angle += max(lordosis + np.radians(rng.normal(0, 2 + wear)), (1.5 - gap) / deep)
    return np.array(bodies)


def _arc(start: Floats, end: Floats, bulge_mm: float, lean: float = 1) -> Floats:
    """From start to end, bulging to the right of that direction on screen."""
    t = np.linspace(0, 1, 11)[:, None]
    chord = end - start
    normal = np.array([-chord[1], chord[0]]) / np.linalg.norm(chord)
    arc: Floats = start + t * chord + bulge_mm * np.sin(np.pi * t**lean) * normal
    return arc


def _rounded(polygon: Floats, passes: int = 2) -> Floats:
    """Chaikin's corner cutting."""
    for _ in range(passes):
        step = np.roll(polygon, -1, axis=0) - polygon
        polygon = np.stack([polygon + step / 4, polygon + 3 * step / 4], axis=1).reshape(-1, 2)
    return polygon


class _Film:
    def __init__(self, spacing_mm: float, rng: np.random.Generator) -> None:
        self.spacing = spacing_mm
        self.rng = rng
        self.size = [round(side / spacing_mm) for side in FIELD_MM]
        self.bone = np.zeros(self.size[::-1], np.float32)
        self.soft = np.zeros(FIELD_MM[::-1], np.float32)
        self.cortex = rng.uniform(0.3, 1.1)

    def body(self, corners: Floats, wear: float, *, axis: bool) -> None:
        rng = self.rng
        (rear_top, front_top), (rear_low, front_low) = corners
        waist = rng.uniform(0.3, 1.3) + wear * rng.uniform(0, 2)
        roof = _arc(rear_top, front_top, rng.uniform(-0.9, 0.9), rng.uniform(0.7, 1.5))
        floor = _arc(front_low, rear_low, rng.uniform(0.6, 2.4), rng.uniform(0.75, 1.2))
        front = _arc(front_top, front_low, waist, rng.uniform(0.8, 1.4))
        back = _arc(rear_low, rear_top, rng.uniform(0.1, 1))
        if axis:
            roof = self._placed([(-6, -15), (-6, -27), (-2, -33), (3, -30), (5, -15)], corners)
        self._add(_rounded(np.vstack([roof, front, floor, back]), 1), rng.uniform(0.7, 1.1), 0.7)
        self._add(floor, 0, rng.uniform(0.2, 1 + wear), closed=False)
        self._add(back, 0, rng.uniform(0, 0.8), closed=False)
        # A beam that is not parallel to an endplate shows its near and far rims apart.
        rim = _arc(front_low, rear_low, rng.uniform(-1.4, 0.8))
        self._add(np.vstack([floor, rim[::-1]]), rng.uniform(0, 0.5), rng.uniform(0, 0.3))
        if not axis:
            plate = _arc(rear_top, front_top, rng.uniform(0.5, 2), rng.uniform(0.6, 1))
            self._add(plate, 0, rng.uniform(0, 1 + wear), closed=False)
            uncinate = _arc(rear_top, roof[rng.integers(5, 10)], -rng.uniform(0.5, 3.5), 0.7)
            self._add(uncinate, rng.uniform(0.05, 0.45), rng.uniform(0, 0.2))
        process = self._placed([(-8, -8), (-7, 1), (-1, 3), (2, -4), (0, -8)], corners, 1.5)
        self._add(_rounded(process), rng.uniform(0, 0.35), rng.uniform(0, 0.6))

    def arch(self, corners: Floats, index: int) -> None:
        """The two articular pillars, the lamina and the spinous process."""
        rng = self.rng
        pillar = self._placed(_PILLAR, corners, 0.7)
        for _ in range(2):
            self._add(_rounded(pillar + rng.normal(0, 0.8, 2)), 0.45, 0.7)
        tip = -rng.uniform(38, 45) - {0: 4, 4: 5, 5: 13, 6: 14, 7: 12}.get(index, 0)
        thick = rng.uniform(11, 15) if index == 0 else rng.uniform(4, 8)
        spinous = [(-21, 4), (-25, 2 - thick), (-32, 7 - thick), (tip, 12 - thick), (tip, 15)]
        self._add(_rounded(self._placed([*spinous, (-30, 11)], corners, 0.8)), 0.5, 0.6)

    def head(self, axis: Floats) -> None:
        rng = self.rng
        self._add(_rounded(self._placed(_ATLAS, axis, 0.8)), 0.6, 0.7)
        tubercle = [(5, -32), (11, -32), (12, -23), (5, -22)]
        self._add(_rounded(self._placed(tubercle, axis, 0.6)), 0.7, 0.7)
        self._add(_rounded(self._placed(_SKULL, axis, 2), 3), 1.3, 1.5)
        for _ in range(2):
            self._add(_rounded(self._placed(_JAW, axis, 2) + rng.normal(0, 2, 2), 3), 0.5, 0.6)

    def soft_tissue(self, bodies: Floats) -> None:
        rng = self.rng
        spine = bodies.mean(axis=(1, 2))
        line = np.vstack([spine[0] - (0, 90), spine, spine[-1] + (-10, 70)])
        neck = np.vstack([line + np.array([rng.uniform(42, 55), 0]), line[::-1] - (68, 0)])
        cv2.fillPoly(self.soft, [_rounded(neck).astype(np.int32)], 2.5)
        airway = line[1:] + np.linspace((17, 0), (28, 0), len(line) - 1)
        cv2.polylines(self.soft, [airway.astype(np.int32)], False, 1.7, int(rng.integers(7, 13)))
        shoulder = np.zeros_like(self.soft)
        centre = spine[-1] + (rng.normal(-20, 10), rng.uniform(45, 58))
        cv2.ellipse(shoulder, centre.astype(int).tolist(), (95, 60), 0, 0, 360, 2.5, cv2.FILLED)
        self.soft += shoulder

    def expose(self) -> Pixels:
        rng = self.rng
        soft = cv2.resize(cv2.GaussianBlur(self.soft, (0, 0), 2.5), self.size)
        texture = sum(self._noise(mm) * rng.uniform(0.03, 0.11) for mm in (0.8, 1.8, 4.5))
        shadow = cv2.GaussianBlur(self.bone, (0, 0), rng.uniform(0.25, 0.45) / self.spacing)
        shadow = np.asarray(shadow, np.float32) + soft + texture * (0.25 + np.minimum(self.bone, 1))
        pixels = 1 - np.exp(-shadow / 4) + 0.004 * self._noise(self.spacing)
        return np.asarray(np.clip(pixels, 0, 1), np.float32)

    def _noise(self, grain_mm: float) -> Pixels:
        shape = [round(side / grain_mm) for side in FIELD_MM[::-1]]
        coarse = self.rng.standard_normal(shape, np.float32)
        return np.asarray(cv2.resize(coarse, self.size, interpolation=cv2.INTER_CUBIC), np.float32)

    def _placed(self, shape: ArrayLike, corners: Floats, jitter_mm: float = 0.3) -> Floats:
        """A shape given about a body's middle, for a body 16 mm deep."""
        forward = (corners[:, 1] - corners[:, 0]).mean(axis=0)
        depth = float(np.linalg.norm(forward))
        forward /= depth
        matrix = np.column_stack(
            [forward * depth / 16, (-forward[1], forward[0]), corners.mean(axis=(0, 1))]
        )
        return transform(matrix, self.rng.normal(np.asarray(shape, np.float64), jitter_mm))

    def _add(self, outline: Floats, fill: float, edge: float, *, closed: bool = True) -> None:
        points = outline / self.spacing - 0.5
        left, top = np.clip(points.min(axis=0) - 4, 0, None).astype(int)
        right, bottom = np.clip(points.max(axis=0) + 5, 0, None).astype(int)
        region = self.bone[top:bottom, left:right]
        if not region.size:
            return
        fixed = [np.round((points - (left, top)) * 16).astype(np.int32)]
        inside, rim = np.zeros((2, *region.shape), np.uint8)
        cv2.fillPoly(inside, fixed, 255, cv2.LINE_AA, 4)
        cv2.polylines(rim, fixed, closed, 255, 1, cv2.LINE_AA, 4)
        # The rim is one pixel wide, so its strength makes up for the pixel's size.
        region += inside * np.float32(fill / 255)
        region += rim * np.float32(edge * self.cortex * 0.5 / self.spacing / 255)
