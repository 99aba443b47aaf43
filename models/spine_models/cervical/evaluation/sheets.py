"""Contact sheets of necks with their corners."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from spine_models.cervical.anatomy import ENDPLATES, whole
from spine_models.cervical.evaluation.outcome import Outcome
from spine_models.cervical.pose import Frame, Window
from spine_models.cervical.pyramid import Pyramid
from spine_models.inputs import Floats

TILE = Window((240, 440), 0.4, (-10, -12))
COLUMNS = 7
LABELLED, REPORTED, WITHHELD = (0, 220, 0), (0, 230, 255), (60, 60, 255)  # blue, green, red


def draw_sheet(outcomes: Sequence[Outcome], file: Path) -> None:
    """Reported endplates are yellow and withheld ones red; labels are green dots."""
    tiles = [_tile(outcome) for outcome in outcomes]
    if tiles:
        tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % COLUMNS)
        rows = [np.hstack(tiles[start:][:COLUMNS]) for start in range(0, len(tiles), COLUMNS)]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(cv2.imencode(".png", np.vstack(rows))[1].tobytes())


def _tile(outcome: Outcome) -> np.ndarray:
    case, evidence = outcome.case, outcome.evidence
    film = Pyramid(case.pixels(), case.pixel_aspect)
    frame = Frame.between(film.size * (0.5, 0.3), film.size * (0.5, 0.7), 1)
    if evidence:
        frame = evidence.frame
    elif case.corners is not None:
        frame = Frame.of_neck(case.corners)
    grey = np.clip(128 + 45 * film.crop(frame, TILE), 0, 255).astype(np.uint8)
    tile = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)

    def drawable(corners: Floats) -> list[list[tuple[int, int]]]:
        """Endplates in sixteenths of the tile's pixels."""
        points = TILE.place(frame, corners[whole(corners)]) - 0.5
        return list(np.round(points * 16).astype(int).tolist())

    if evidence:
        shown = outcome.neck.corners if outcome.neck else evidence.corners[:0]
        for corners, colour in ((evidence.corners, WITHHELD), (shown, REPORTED)):
            for start, end in drawable(corners):
                cv2.line(tile, start, end, colour, 1, cv2.LINE_AA, 4)
    if case.corners is not None and case.source != "model-labelled":
        for endplate in drawable(case.corners[: len(ENDPLATES)]):
            for point in endplate:
                cv2.circle(tile, point, 24, LABELLED, cv2.FILLED, cv2.LINE_AA, 4)
    verdict = f"{evidence.level_confidence:.2f}" if evidence else "no neck"
    cv2.putText(tile, f"{case.name} {verdict}", (4, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.5, REPORTED)
    return tile
