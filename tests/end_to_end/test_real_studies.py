"""Real images from DCMTK's storescu, through a running node, to a report in Orthanc."""

import json
from collections import defaultdict

import numpy as np
import pytest

from dicom_node.results.reading import read_report
from spine_models.findings import Contrast
from spine_models.lumbar.data.split import split_patients
from tests.support.dcmtk import storescu
from tests.support.environment import real_images
from tests.support.node import running_node
from tests.support.studies import (
    REAL_SPACING_MM,
    film_study,
    mr_slice,
    mr_study,
    real_pixels,
    texture,
    write,
)

SECONDARY_CAPTURE = "1.2.840.10008.5.1.4.1.1.7"
CT = "1.2.840.10008.5.1.4.1.1.2"


def lumbar_patient(number):
    """A test patient's three slices as slabs, and each one's indices from its mask."""
    patients = {file.name.split("_")[1] for file in (real_images() / "lumbar-axial/T1").iterdir()}
    splits = split_patients(patients, "axial")
    patient = sorted(name for name in patients if splits[name] == "test")[number]
    slices, expected = [], {}
    for disc, z_mm in (("D3", 70), ("D4", 35), ("D5", 0)):
        slices.append(mr_slice(real_pixels(f"lumbar-axial/T1/T1_{patient}_{disc}.png"), z_mm))
        mask = real_pixels(f"lumbar-axial/labels/L1_{patient}_{disc}.png")
        for name, value in mask_indices(mask).items():
            expected[slices[-1].uid, name] = value
    return mr_study(slices, Contrast.T1), expected


def mask_indices(mask):
    """By counting pixels, which shares no code with the product's outlines."""
    disc, sac = (np.argwhere(mask == label).mean(axis=0) for label in (50, 150))
    along = np.arange(-60, 60, 0.05)[:, None] * (disc - sac) / np.linalg.norm(disc - sac)
    line = mask[tuple(np.round((disc + sac) / 2 + along).astype(int).T)]
    values = {}
    for name, label in (("disc", 50), ("dural_sac", 150)):
        values[f"{name}_area"] = (mask == label).sum() * REAL_SPACING_MM**2
        values[f"{name}_diameter"] = (line == label).sum() * 0.05 * REAL_SPACING_MM
    return values


def cervical_film(name):
    """A labelled film with C7 in view, and values from its published corners.

    The shipped model has trained on every labelled film, so this checks the path, not accuracy.
    """
    coco = json.loads((real_images() / "cervical-labelled/keypoints.json").read_text())
    image = next(image for image in coco["images"] if image["file_name"] == name)
    labels = next(a for a in coco["annotations"] if a["image_id"] == image["id"])
    points = np.reshape(labels["keypoints"], (-1, 3))[:, :2]
    at = dict(zip(coco["categories"][0]["keypoints"], points, strict=True))
    spacing_mm = 80 / np.linalg.norm((at["C2BB"] + at["C2BF"] - at["C7TB"] - at["C7TF"]) / 2)

    def span_mm(start, end):
        return np.linalg.norm(at[start] - at[end]) * spacing_mm

    def slope_deg(endplate):
        x, y = at[f"{endplate}F"] - at[f"{endplate}B"]
        return np.degrees(np.arctan2(y, x))

    expected = {
        ("C2-C7", "cobb_angle"): slope_deg("C7T") - slope_deg("C2B"),
        ("C4", "vertebral_height_anterior"): span_mm("C4TF", "C4BF"),
        ("C4-C5", "disc_height_posterior"): span_mm("C4BB", "C5TB"),
        ("C4-C5", "fsu_height"): (span_mm("C4TF", "C5BF") + span_mm("C4TB", "C5BB")) / 2,
    }
    pixels = real_pixels(f"cervical-labelled/images/{name}")
    return film_study(pixels, spacing_mm), expected, [at["C4TF"], at["C4BF"]]


def bad_studies():
    ct = mr_study([mr_slice(texture())], SOPClassUID=CT, Modality="CT")
    ct[0].file_meta.MediaStorageSOPClassUID = CT
    return ct, mr_study([mr_slice(texture())], ImagePositionPatient=None)


def tolerance(name):
    """For the median error, since single labels can be far off."""
    return {"dural_sac_area": 12, "disc_area": 45, "cobb_angle": 6}.get(name, 1.5)


def test_reports_in_the_pacs_agree_with_the_labels(tmp_path, orthanc, servers):
    backs = [lumbar_patient(number) for number in range(4)]
    necks = [cervical_film(name) for name in ("7.png", "9.png", "35.png")]
    good = [study for study, *_ in (*backs, *necks)]
    lumbar = good[0]
    ct, no_geometry = bad_studies()
    write([*ct, *no_geometry, *(image for study in good for image in study)], tmp_path / "in")

    settings = {"send_to": [orthanc.address], "quiet_seconds": 0.05, **servers}
    with running_node(tmp_path / "node", **settings) as node:
        storescu(node.port, tmp_path / "in")
        node.settle()
        listed = json.loads(node.cli("studies", "list", "--json").stdout)
        first = orthanc.instances()
        node.cli("reprocess", lumbar[0].StudyInstanceUID, "--force")
        node.settle()

    assert {entry["study_uid"]: (entry["status"], entry["images"]) for entry in listed} == {
        **{study[0].StudyInstanceUID: ("measured", len(study)) for study in good},
        no_geometry[0].StudyInstanceUID: ("declined", 1),
        ct[0].StudyInstanceUID: ("declined", 0),
    }

    def filed(study, objects=first):
        return [ds for ds in objects if ds.StudyInstanceUID == study[0].StudyInstanceUID]

    def reports(study, objects=first):
        return {
            d.SOPInstanceUID: read_report(d) for d in filed(study, objects) if d.Modality == "SR"
        }

    errors = defaultdict(list)
    for study, indices in backs:
        (report,) = reports(study).values()
        got = {(value.key.image_uid, value.name): value for value in report.measurements}
        for key, expected in indices.items():
            errors[key[1]].append(got[key].value - expected)
    for study, values, corners in necks:
        (report,) = reports(study).values()
        got = {(value.level, value.name): value for value in report.measurements}
        for key, expected in values.items():
            errors[key[1]].append(got[key].value - expected)
        drawn = got["C4", "vertebral_height_anterior"].points
        assert np.array(drawn) == pytest.approx(np.array(corners), abs=10)  # pixels of about 0.3 mm
    for name, found in errors.items():
        assert np.median(np.abs(found)) < tolerance(name), (name, found)

    for study in good:
        assert SECONDARY_CAPTURE in {dataset.SOPClassUID for dataset in filed(study)}
        assert {dataset.PatientID for dataset in filed(study)} == {study[0].PatientID}
    (note,) = reports(no_geometry).values()
    assert "geometry" in note.summary and not note.measurements
    assert not filed(ct)

    predecessors = [report.predecessors for report in reports(lumbar, orthanc.instances()).values()]
    assert sorted(predecessors) == [(), tuple(reports(lumbar))]
