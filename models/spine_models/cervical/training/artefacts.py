"""What real films add to a neck: shoulders, collimation, metal, noise and processing."""

import cv2
import numpy as np
from numpy.random import Generator

from spine_models.cervical.anatomy import ANTERIOR, ENDPLATES, POSTERIOR, whole
from spine_models.inputs import Floats, Pixels


class Exposure:
    """A crop being degraded in place. `visible` follows what happens to each corner."""

    def __init__(
        self, pixels: Pixels, corners: Floats, visible: Floats, mm_per_pixel: float, rng: Generator
    ) -> None:
        self.pixels = (pixels - pixels.min()) / np.float32(np.ptp(pixels) + 1e-6)
        self.corners = corners
        self.visible = visible.copy()
        self.mm = mm_per_pixel
        self.rng = rng
        height, width = pixels.shape
        self.size = np.array([width, height])
        self.x = np.arange(width, dtype=np.float32) + 0.5
        self.y = np.arange(height, dtype=np.float32)[:, None] + 0.5

    def add_shoulder(self, apex: Floats, other_film: Pixels) -> None:
        """A bright dome from `apex` down, in which the spine fades behind other bones."""
        rng, mm = self.rng, self.mm
        slope, curve, edge_mm = rng.normal(0, 0.35), rng.uniform(0, 0.015), rng.uniform(1, 7)
        kept = rng.choice([0, 0.03, 0.25, 0.5], p=[0.45, 0.25, 0.15, 0.15])

        def depth_mm(x: Floats | Pixels, y: Floats | Pixels) -> Floats:
            across = (x - float(apex[0])) * mm
            return np.asarray((y - float(apex[1])) * mm - slope * across - curve * across**2)

        cover = np.clip(depth_mm(self.x, self.y) / edge_mm, 0, 1).astype(np.float32)
        detail = self.pixels - self._blurred(self.pixels, 8)
        strength = float(np.abs(detail).mean())
        clutter = other_film - self._blurred(other_film, 8)
        clutter *= rng.uniform(0, 0.3) * strength / (np.abs(clutter).mean() + 1e-4)
        grain = self._noise() * rng.uniform(0.03, 0.25) * strength
        level = self._blurred(self.pixels, 30) * 0.3 + rng.uniform(0.5, 1)
        self.pixels += cover * (level + float(kept) * detail + clutter + grain - self.pixels)
        depth = depth_mm(self.corners[..., 0], self.corners[..., 1]) / edge_mm
        if kept < 0.4:
            self.visible[(depth > 0.5) & (self.visible != 0)] = np.nan
        if kept < 0.1:
            self.visible[depth > 0.95] = 0

    def collimate(self, edge: Floats, outward: Floats) -> None:
        """Blank everything beyond the line through `edge`."""
        x, y = outward.tolist()
        beyond = (self.x - float(edge[0])) * x + (self.y - float(edge[1])) * y
        shade = float(self.rng.choice([0, self.rng.uniform(-1, 0), self.rng.uniform(0, 1.3)]))
        self.pixels += np.clip(beyond / self.rng.uniform(0.5, 3), 0, 1) * (shade - self.pixels)
        if self.rng.random() < 0.3:  # a cassette's rim
            rim = np.clip(self.rng.uniform(1, 3) - np.abs(beyond), 0, 1)
            self.pixels += rim * (self.rng.uniform(0.6, 1.3) - self.pixels)
        self.visible[(self.corners - edge) @ outward > 0] = 0

    def add_fusion(self, first_disc: int, discs: int) -> None:
        """An anterior plate with screws, and a cage in each disc that it spans."""
        rng = self.rng
        span = self.corners[2 * first_disc :][: 2 * discs]
        if not len(span) or len(span) % 2 or not np.isfinite(span).all():
            return
        metal = np.zeros(self.pixels.shape, np.uint8)
        forward = (span[:, ANTERIOR] - span[:, POSTERIOR]).mean(axis=0)
        down = np.array([-forward[1], forward[0]]) * np.sign(forward[0])
        front = span[:, ANTERIOR] + 0.08 * forward
        heads = np.array([front[0] - 0.35 * down, *(front[1::2] + 0.35 * down)])
        if rng.random() < 0.8:
            self._draw(metal, heads, rng.uniform(2, 3.5))
            for head in heads:
                tip = head - rng.uniform(0.7, 0.95) * forward + rng.normal(0, 0.1) * down
                self._draw(metal, np.array([head, tip]), rng.uniform(2.5, 4))
        solid = rng.random() < 0.4
        for disc in span.reshape(-1, 2, 2, 2):
            middle = disc.mean(axis=(0, 1))
            if solid:
                self._draw(metal, middle + np.outer([-0.2, 0.3], forward), rng.uniform(3, 5))
            else:
                for place in (-0.25, 0.3):
                    self._draw(metal, middle + place * forward + np.outer([-0.1, 0.1], down), 0.8)
        self._expose(metal, rng.uniform(0.6, 1))

    def turn_oblique(self) -> None:
        """Imitate an oblique view: open foramina, short arches, and their ghost on the bodies."""
        rng, mm = self.rng, self.mm
        neck = self.corners[: len(ENDPLATES)]
        rear = neck[whole(neck), POSTERIOR]
        behind = np.interp(self.y, rear[:, 1], rear[:, 0]).astype(np.float32) - self.x
        rows = self.y + 0 * behind - 0.5
        arches = self.x - 0.5 - np.maximum(behind, 0) * rng.uniform(0.3, 0.9)
        short = cv2.remap(self.pixels, arches, rows, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
        ghost = np.roll(self.pixels, int(rng.uniform(14, 24) / mm), axis=1)
        self.pixels = np.asarray(0.7 * short + 0.3 * ghost, np.float32)
        strength = float(np.abs(self.pixels - self._blurred(self.pixels, 8)).mean())
        half_width, half_height = rng.uniform(3.2, 4.5), rng.uniform(5, 6.5)
        plain = self._blurred(self.pixels, 14)
        for x, y in rear[::2].tolist():
            across = ((self.x - x) * mm + half_width + 1) / half_width
            radius = np.hypot(across, ((self.y - y) * mm + 2) / half_height)
            hole = np.clip(3 * (1.1 - radius), 0, 1)
            self.pixels += hole * (plain - rng.uniform(2.5, 5) * strength - self.pixels)
            self.pixels += 2 * strength * np.clip(1 - 3 * np.abs(radius - 1.25), 0, 1)

    def add_earrings(self, near: Floats) -> None:
        """One or a pair of hoops or clusters, scattered so widely that they mark no level."""
        rng = self.rng
        if rng.random() < 0.5:
            turn = np.linspace(0, rng.uniform(4, 8), 20) + rng.uniform(0, 7)
            radii = np.array([rng.uniform(0.4, 1), 1]) * rng.uniform(3, 17)
            line_mm = np.column_stack([np.cos(turn), np.sin(turn)]) * radii
        else:
            line_mm = rng.uniform(-1, 1, (rng.integers(2, 12), 2)) * rng.uniform((1, 2), (8, 14))
        metal = np.zeros(self.pixels.shape, np.uint8)
        width_mm = rng.uniform(1, 4)
        place_mm = rng.normal((0, -10), (12, 20))
        for _ in range(rng.integers(1, 3)):
            self._draw(metal, near + (line_mm + place_mm) / self.mm, width_mm)
            place_mm += rng.normal(0, (8, 22))
        self._expose(metal, rng.uniform(0.5, 1))

    def add_wires(self) -> None:
        rng = self.rng
        metal = np.zeros(self.pixels.shape, np.uint8)
        tilt = rng.normal(0, 0.25)
        for angle in tilt + np.pi / 2 * rng.integers(2, size=rng.integers(1, 4)):
            ends = np.outer([-300, 300], [np.cos(angle), np.sin(angle)])
            self._draw(metal, ends + rng.random(2) * self.size, 0.6)
        self._expose(metal, rng.uniform(0.1, 0.4))

    def develop(self) -> Pixels:
        """Another detector and its processing: tone curve, sharpness, haze and noise."""
        rng = self.rng
        pixels = np.maximum(self.pixels - self.pixels.min(), 1e-3) ** float(rng.lognormal(0, 0.35))
        strength = float(np.abs(pixels - self._blurred(pixels, 8)).mean())
        haze = cv2.resize(self._noise()[:9, :7], self.size.tolist(), interpolation=cv2.INTER_CUBIC)
        pixels += haze * (rng.uniform(0, 0.8) * strength)
        pixels += self._noise() * (rng.uniform(0, 0.65) ** 2 * strength)
        if rng.random() < 0.6:
            pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.3, 1.0))
        if rng.random() < 0.5:
            pixels += rng.uniform(0, 2) * (pixels - self._blurred(pixels, rng.uniform(2, 6)))
        return np.asarray(pixels, np.float32)

    def _noise(self) -> Pixels:
        return np.asarray(self.rng.standard_normal(self.pixels.shape, np.float32))

    def _blurred(self, pixels: Pixels, reach_mm: float) -> Pixels:
        side = max(3, int(reach_mm / self.mm) | 1)
        return np.asarray(cv2.blur(pixels, (side, side)))

    def _draw(self, metal: np.ndarray, line: Floats, width_mm: float) -> None:
        points = np.round((line - 0.5) * 16).astype(np.int32)
        thickness = max(1, round(width_mm / self.mm))
        cv2.polylines(metal, [points], False, 255, thickness, cv2.LINE_AA, 4)

    def _expose(self, metal: np.ndarray, opacity: float) -> None:
        self.pixels += metal * np.float32(opacity / 255) * (self.rng.uniform(1, 1.6) - self.pixels)

    def degrade(self, other_film: Pixels, shoulders: float) -> Pixels:
        """Apply a random choice of everything; a shoulder with the given chance."""
        rng = self.rng
        neck = self.corners[: len(ENDPLATES)].reshape(-1, 2)
        inside = neck[((neck > 0) & (neck < self.size)).all(axis=1)]
        if not len(inside):
            inside = rng.uniform(0.2, 0.8, (4, 2)) * self.size
        low = inside[int(len(inside) * (1 - 0.65 * rng.random()) - 1e-6)]
        if rng.random() < 0.15:
            self.add_fusion(int(rng.integers(1, 5)), int(rng.integers(1, 4)))
        if rng.random() < shoulders:
            self.add_shoulder(low + rng.normal(0, 5, 2) / self.mm, other_film)
        if rng.random() < 0.3:
            self.add_earrings(inside[0])
        if rng.random() < 0.2:
            self.add_wires()
        tilt = rng.normal(0, 0.2)
        for side, (least_mm, most_mm) in enumerate([(5, 50), (-25, 40), (15, 70), (-15, 60)]):
            if rng.random() < 0.18:  # in front, below, behind and above
                angle = tilt + side * np.pi / 2
                outward = np.array([np.cos(angle), np.sin(angle)])
                margin = rng.uniform(least_mm, most_mm) / self.mm
                self.collimate(inside[(inside @ outward).argmax()] + margin * outward, outward)
        return self.develop()
