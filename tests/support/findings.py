"""Small studies with exact findings, in any geometry, for testing what is made from findings."""

from collections import defaultdict
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import pairwise

import cv2
import numpy as np
from pydicom import dcmread, uid

from dicom_node.images.sources import Sources
from dicom_node.results.encoding import encode
from spine_models import geometry
from spine_models.findings import Algorithm, Findings, Landmark, Markup, Measurement, Outline, View
from spine_models.inputs import RadiographStudy
from spine_models.thresholds import flag
from spine_workers.kinds import KINDS
from tests.support import studies

ALGORITHM = Algorithm(name="test shapes", version="1.0", digest="0123abcd")
LEVELS = ("L3-L4", "L4-L5", "L5-S1")


@dataclass(frozen=True)
class Case:
    findings: Findings
    datasets: list

    def sources(self, folder):
        return Sources(studies.write(self.datasets, folder))

    def encoded(self, folder, **options):
        """The objects of each kind, as a PACS would read them."""
        found = defaultdict(list)
        for result in encode(self.findings, self.sources(folder), **options):
            found[result.kind].append(dcmread(BytesIO(result.content)))
        return found

    def declined(self, reason="The neck is not seen from the side.", **fields):
        empty = dict.fromkeys(("views", "landmarks", "outlines", "measurements", "notes"), ())
        return self.changed(**empty | {"status": "declined", "reason": reason} | fields)

    def changed(self, **fields):
        return replace(self, findings=Findings(**dict(self.findings) | fields))


def measured(name, level, value, unit, **fields):
    defaults = {
        "image_uid": "1.2.3",
        "label": name.replace("_", " "),
        "interval": (value - 2, value + 3),
        "quantity": {"mm": "diameter", "mm2": "area", "deg": "angle"}[unit],
        "structure": "disc",
    }
    return Measurement(name=name, level=level, value=value, unit=unit, **defaults | fields)


def slices(*, slabs=False, turn_deg=0, spacing_mm=(0.8, 0.8), enhanced=False, **attributes):
    """Three levels, each an elliptical disc and sac on a slice of its own. L4-L5 is flagged."""
    shape = round(100 / spacing_mm[1]), round(110 / spacing_mm[0])
    cos, sin = np.cos(np.radians(turn_deg)), np.sin(np.radians(turn_deg))
    turns = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    circle = np.column_stack([np.cos(turns), np.sin(turns)])
    images, shapes = [], []
    for index, height_mm in enumerate((61.0, 28.5, 0.0)):
        tilt = np.radians(8 * index * slabs)
        back = np.array([0, np.cos(tilt), np.sin(tilt)])
        right, down = cos * np.eye(3)[0] + sin * back, cos * back - sin * np.eye(3)[0]
        pixels = np.full(shape, 40, np.float32)
        image = studies.mr_slice(pixels, height_mm, spacing_mm=spacing_mm, right=right, down=down)
        sac = (5.5, 4) if index == 1 else (9, 7)
        ellipses = {"disc": circle * (26, 19) + (0, -12), "dural_sac": circle * sac + (0, 17)}
        drawn = {}
        for grey, (structure, mm) in zip((120, 250), ellipses.items(), strict=True):
            points = image.plane.to_image(mm @ [np.eye(3)[0], back] + (0, 0, height_mm))
            cv2.fillPoly(pixels, [np.round((points - 0.5) * 16).astype(np.int32)], grey, shift=4)
            drawn[structure] = geometry.as_points(points)
        images.append(image)
        shapes.append(drawn)
    datasets = studies.mr_study(images, **attributes)
    keys = [{"image_uid": image.uid} for image in images]
    if enhanced:
        datasets = [studies.enhanced(datasets[::-1])]
        keys = [{"image_uid": datasets[0].SOPInstanceUID, "frame": frame} for frame in (3, 2, 1)]
    views, outlines, values = [], [], []
    for level, key, drawn in zip(LEVELS, keys, shapes, strict=True):
        views.append(View(title=level, level=level, spacing_mm=spacing_mm, contrast="T2", **key))
        for structure, points in drawn.items():
            outlines.append(Outline(structure=structure, points=points, **key))
            common = {"structure": structure, "contrast": "T2", **key}
            area = geometry.area(np.multiply(points, spacing_mm))
            chord = points[12], points[36]
            values += [
                measured(
                    *(f"{structure}_area", level, area, "mm2"),
                    points=points,
                    shape="outline",
                    headline=structure == "dural_sac",
                    flags=("below 75 mm²", "below 100 mm²") if area < 75 else (),
                    **common,
                ),
                _line(f"{structure}_diameter", level, chord, spacing_mm, **common),
            ]
    return _case(datasets, "Lumbar MRI", "LSPINE", views=views, outlines=outlines, values=values)


def film(*, spacing_mm=(0.4, 0.4), zoom=1, digital=False, **attributes):
    """C3 to C5 as tilted boxes, with an angle, lengths, a derived value and one with no points."""
    spacing_mm = tuple(step / zoom for step in spacing_mm)
    pixels = np.full((round(120 / spacing_mm[1]), round(100 / spacing_mm[0])), 30, np.float32)
    corners = {}
    for index, name in enumerate(("C3", "C4", "C5")):
        cos, sin = np.cos(0.12 * (index - 1)), np.sin(0.12 * (index - 1))
        box = np.array([(-9, -7), (9, -7), (9, 7), (-9, 7)]) @ [(cos, -sin), (sin, cos)]
        points = (box + np.array([50, 40 + 20 * index])) / spacing_mm
        cv2.fillPoly(pixels, [np.round(points - 0.5).astype(np.int32)], 200)
        corners[name] = geometry.as_points(points)
    datasets = studies.film_study(pixels, 1, **attributes)
    image = datasets[0]
    image.ImagerPixelSpacing = [f"{step:.6g}" for step in spacing_mm[::-1]]
    if digital:
        _make_digital(image)
    key = {"image_uid": image.SOPInstanceUID}
    common = {"position": "neutral", "scale": "at the detector", **key}
    sides = ("upper anterior", "upper posterior", "lower posterior", "lower anterior")
    landmarks = [
        Landmark(name=f"{name} {side}", point=point, **key)
        for name, points in corners.items()
        for side, point in zip(sides, points, strict=True)
    ]
    values = [
        measured(
            *("cobb_angle", "C3-C5", float(np.degrees(0.24)), "deg"),
            label="Cobb angle",
            points=corners["C3"][:1:-1] + corners["C5"][:2],
            shape="angle",
            quantity="cobb_angle",
            structure="spine",
            headline=True,
            sense="lordosis",
            **common,
        ),
        measured("range_of_motion", "C3-C5", 41.0, "deg", structure="spine", **key),
    ]
    for name, points in corners.items():
        height = "vertebral_height_anterior", name, points[::3], spacing_mm
        values.append(_line(*height, structure="vertebra", **common))
    for (upper, lower), offset in zip(pairwise(corners), (-0.4, 2.6), strict=True):
        level, points = f"{upper}-{lower}", (corners[upper][2], corners[lower][1])
        flags = ("above 2 mm",) if offset > 2 else ()
        values += [
            _line("disc_height_posterior", level, points, spacing_mm, **common),
            measured("listhesis", level, offset, "mm", points=points, flags=flags, **common),
        ]
    views = [View(title="Neutral", spacing_mm=spacing_mm, **common)]
    return _case(datasets, "Cervical X-ray", "CSPINE", views, values, landmarks=landmarks)


def phantom(kind, *positions):
    """A kind's phantom with its exact findings; with `positions`, a different film for each."""
    definition = KINDS[kind]
    study, truth = studies.phantom(kind).study, studies.phantom(kind).truth
    views, landmarks = truth.views, truth.landmarks
    if positions:
        drawn = [studies.phantom(kind, seed) for seed in range(len(positions))]
        study = RadiographStudy(films=tuple(each.study.films[0] for each in drawn))
        landmarks = [mark for each in drawn for mark in each.truth.landmarks]
        views = [
            View(**dict(each.truth.views[0]) | {"position": position, "title": position.title()})
            for each, position in zip(drawn, positions, strict=True)
        ]
    markup = {"landmarks": landmarks, "outlines": truth.outlines}
    values = [
        flag(m, definition.thresholds).model_copy(update={"interval": (m.value - 2, m.value + 2)})
        for m in definition.measure(Markup(views=views, **markup))
    ]
    datasets = studies.to_datasets(study)
    return _case(datasets, definition.title, definition.body_part, views, values, **markup)


def _make_digital(image):
    image.SOPClassUID = uid.DigitalXRayImageStorageForPresentation
    image.file_meta.MediaStorageSOPClassUID = image.SOPClassUID
    image.Modality, image.PresentationIntentType = "DX", "FOR PRESENTATION"
    image.PhotometricInterpretation, image.PresentationLUTShape = "MONOCHROME1", "INVERSE"
    image.RescaleSlope, image.RescaleIntercept, image.RescaleType = 1, 0, "US"
    image.PixelData = (4095 - np.frombuffer(image.PixelData, np.uint16)).tobytes()


def _line(name, level, points, spacing_mm, **fields):
    length = float(np.linalg.norm(np.subtract(*points) * spacing_mm))
    return measured(name, level, length, "mm", points=points, shape="line", **fields)


def _case(datasets, title, body_part, views, values, **markup):
    findings = Findings(
        study_uid=datasets[0].StudyInstanceUID,
        kind=title.split()[0].lower(),
        title=title,
        body_part=body_part,
        status="measured",
        algorithm=ALGORITHM,
        notes=("These are test shapes.",),
        views=views,
        measurements=values,
        **markup,
    )
    return Case(findings, datasets)
