"""The three networks at work on one film: find the neck, number its corners, refine each disc."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from spine_models.cervical.anatomy import ENDPLATES, NECK_MM, PITCH_MM
from spine_models.cervical.counting import count_down
from spine_models.cervical.evidence import Evidence
from spine_models.cervical.networks import OUTPUTS, disc_corners, expected, load
from spine_models.cervical.pose import DISC, NECK, SEARCH, Frame, Window
from spine_models.cervical.pyramid import Pyramid
from spine_models.folder import ModelFolder
from spine_models.geometry import transform
from spine_models.inputs import Floats
from spine_models.networks.adaptive import cell_centres
from spine_models.networks.dekr import STRIDE, Maps, decode, peaks, pose_at
from spine_models.networks.dekr_losses import PRESENCE_OFFSET, presence
from spine_models.networks.runtime import infer

SEARCH_ROUNDS = (  # the film's quarter turns, and its longer side in pixels
    ((0,), (96, 176)),
    ((0,), (320,)),
    ((1, 2, 3), (96, 176)),
)
CANDIDATES = 2  # looked at closely, in each round
LEAST_SEARCH_LOGIT = -2.0
SAME_PLACE_MM = 0.4 * PITCH_MM
LEVEL_VIEWS = (  # x, y, degrees, zoom: a model that numbers by position disagrees with itself
    (0, 0, 0, 1),
    (2, -0.75 * PITCH_MM, 5, 1.08),
    (-2, 0.75 * PITCH_MM, -5, 1.08),
)
DISC_VIEWS = (
    (0.7, 0.3, -5, 0.94),
    (-0.8, -0.7, 5, 0.94),
    (0.3, -1.2, -2, 1.06),
    (-0.3, 0.8, 2, 1.06),
    (1.2, -0.2, 7, 1),
    (-1.2, 1.3, -7, 1),
)


@dataclass(frozen=True)
class _Crops:
    """A network's maps for several frames of a film."""

    maps: Maps
    to_film: list[Floats]

    def on_film(self, points: Tensor) -> Floats:
        pairs = zip(self.to_film, points.cpu().numpy(), strict=True)
        return np.array([transform(matrix, crop) for matrix, crop in pairs])

    def counted(self) -> "_Crops":
        return _Crops(self.maps._replace(heatmaps=count_down(self.maps.heatmaps)), self.to_film)

    def peaks(self) -> Floats:
        return self.on_film(peaks(self.maps.heatmaps)[0])

    def mass_near(self, points: Floats, reach: float) -> Floats:
        """For each crop and keypoint, the heatmap's share within `reach` of its film point."""
        heatmaps = self.maps.heatmaps
        cells = (cell_centres(heatmaps) * STRIDE).flatten(1).T.expand(len(heatmaps), -1, -1)
        near = np.linalg.norm(self.on_film(cells)[:, None] - points[:, None], axis=-1) < reach
        return np.asarray((_array(heatmaps.flatten(2).softmax(dim=2)) * near).sum(axis=2))


class NeckReader:
    def __init__(self, folder: ModelFolder, device: torch.device) -> None:
        self.device = device
        self.networks = {part: load(folder, part, device) for part in OUTPUTS}

    def read(self, film: Pyramid, least_presence: float) -> Evidence | None:
        """What the networks make of the likeliest neck, or none if nothing looks like one."""
        for turns, sides in SEARCH_ROUNDS:
            found = [one for side in sides for one in self._search(film, turns, side)]
            found.sort(key=lambda candidate: -candidate[0])
            frames = [frame for logit, frame in found[:CANDIDATES] if logit > LEAST_SEARCH_LOGIT]
            for _ in range(2):
                frames = self._centred(film, frames)[:1]
            if frames and (evidence := self._examine(film, frames[0], least_presence)):
                return evidence
        return None

    def _search(
        self, film: Pyramid, turns: Sequence[int], side: int
    ) -> Iterator[tuple[float, Frame]]:
        step = film.size.max() / side
        down = np.array([0, step / SEARCH.mm_per_pixel])
        for turn in turns:
            width, height = np.ceil(np.roll(film.size, turn) / step / 16 - 1e-6).astype(int) * 16
            frames = [
                Frame(film.size / 2, facing * down[::-1], down).moved(degrees=90 * turn)
                for facing in (1, -1)
            ]
            crops = self._run("search", film, frames, Window((width, height), SEARCH.mm_per_pixel))
            top = crops.maps.centre.amax(dim=(2, 3), keepdim=True)
            nearby = 25 * functional.avg_pool2d((crops.maps.centre - top).exp(), 5, 1, 2)
            logits = nearby.amax(dim=(1, 2, 3)).log() + top.flatten() - PRESENCE_OFFSET
            ends = crops.on_film(pose_at(crops.maps, peaks(crops.maps.centre)[0][:, 0]))
            for logit, (upper, lower), frame in zip(logits.tolist(), ends, frames, strict=True):
                if np.linalg.norm(lower - upper) > 8 * step:
                    yield logit, Frame.between(upper, lower, frame.facing)

    def _centred(self, film: Pyramid, frames: Sequence[Frame]) -> list[Frame]:
        """Each frame moved onto the neck that it shows, the likeliest first."""
        if not frames:
            return []
        crops = self._run("landmarks", film, frames, NECK)
        poses = crops.counted().peaks().reshape(len(frames), -1, 2, 2)
        moved = [Frame.of_neck(pose) for pose in poses]
        logits = presence(crops.maps.centre)
        return [
            moved[index]
            for index in logits.argsort(descending=True).tolist()
            if logits[index] > -4 and moved[index].pixels_per_mm > frames[index].pixels_per_mm / 2
        ]

    def _examine(self, film: Pyramid, frame: Frame, least_presence: float) -> Evidence | None:
        crops = self._run("landmarks", film, [frame.moved(*view) for view in LEVEL_VIEWS], NECK)
        coarse = self._run("search", film, [frame, frame.moved(4, -12, 0, 0.85)], SEARCH)
        neck = min(float(presence(each.maps.centre).mean()) for each in (crops, coarse))
        if neck < least_presence:
            return None
        reach = SAME_PLACE_MM * frame.pixels_per_mm
        counted = crops.counted()
        points = np.median(counted.peaks(), axis=0)
        regressed = np.median(crops.on_film(decode(crops.maps)[0]), axis=0)
        rough = points.reshape(-1, 2, 2)
        ends = np.array([rough[0].mean(axis=0), frame.moved(y=NECK_MM / 2).origin])
        corners, readable, spread_mm = self._refine(film, frame, rough)
        return Evidence(
            frame=frame,
            film_size=film.size,
            presence=neck,
            anchor=float(coarse.mass_near(ends, PITCH_MM / 2 * frame.pixels_per_mm)[:, 0].mean()),
            named=_by_endplate(crops.mass_near(points, reach).mean(axis=0)),
            counted=_by_endplate(counted.mass_near(points, reach).mean(axis=0)),
            unobscured=_by_endplate(_array(expected(counted.maps).extras.sigmoid()).mean(axis=0)),
            rough=rough,
            regressed=regressed.reshape(rough.shape),
            corners=corners,
            readable=readable,
            spread_mm=spread_mm,
        )

    def _refine(self, film: Pyramid, neck: Frame, rough: Floats) -> tuple[Floats, Floats, Floats]:
        """Each endplate's corners, the chance that it can be seen, and its likely error."""
        count = len(ENDPLATES)
        frames = [neck.of_disc(rough[index : index + 2]) for index in range(0, count, 2)]
        first = self._run("endplates", film, frames, DISC)
        discs = first.on_film(disc_corners(first.maps).points).reshape(-1, 2, 2, 2)
        frames = [neck.of_disc(disc).moved(*view) for view in DISC_VIEWS for disc in discs]
        crops = self._run("endplates", film, frames, DISC)
        found, views = disc_corners(crops.maps), len(DISC_VIEWS)
        corners = crops.on_film(found.points).reshape(views, -1, 2, 2)[:, :count]
        scatter_mm = np.linalg.norm(corners.std(axis=0), axis=-1) / neck.pixels_per_mm
        visible, spread = (
            _array(values).reshape(views, -1, 2).mean(axis=0)[:count]
            for values in (found.visible.sigmoid(), found.spread * DISC.mm_per_pixel)
        )
        return corners.mean(axis=0), visible.mean(axis=1), np.hypot(spread, scatter_mm)

    def _run(self, part: str, film: Pyramid, frames: Sequence[Frame], window: Window) -> _Crops:
        images = torch.from_numpy(np.array([film.crop(frame, window) for frame in frames]))
        maps = infer(self.networks[part], images[:, None].to(self.device))
        return _Crops(maps, [window.to_film(frame) for frame in frames])


def _array(values: Tensor) -> Floats:
    return values.cpu().numpy().astype(np.float64)


def _by_endplate(values: Floats) -> Floats:
    return np.asarray(values.reshape(-1, 2).mean(axis=1))
