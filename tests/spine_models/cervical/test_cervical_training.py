import json
import shutil

import cv2
import numpy as np
import pytest
from safetensors.numpy import load
from safetensors.numpy import save as serialise

from spine_models.cervical.anatomy import LANDMARKS
from spine_models.cervical.data.case import Case
from spine_models.cervical.data.dataset import FOLDS, Dataset
from spine_models.cervical.drawing import draw_neck
from spine_models.cervical.kind import CERVICAL
from spine_models.cervical.measure import corners_on
from spine_models.cervical.pose import NECK, Frame
from spine_models.cervical.training.artefacts import Exposure
from spine_models.cervical.training.run import SETTINGS
from spine_models.cervical.training.warp import Warp, cut
from spine_models.findings import Markup
from spine_models.folder import ModelFolder
from spine_models.kind import Reviewed
from spine_models.training.jobs import (
    Corruption,
    EvaluationJob,
    Recipe,
    TrainingError,
    TrainingJob,
)
from tests.support.environment import real_images

DRAWING = draw_neck(0, 0.5)
CORNERS = DRAWING.corners[:11]


def save(path, pixels=DRAWING.pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), (pixels * 65535).astype(np.uint16))


def coco(folder, *, films=1, names=LANDMARKS, hidden=0, **image):
    table = np.column_stack([CORNERS.reshape(-1, 2), np.full(22, 2)])[: len(names)]
    table[len(table) - hidden :] = 0
    content = {
        "images": [{"id": n, "file_name": f"{n}.png", **image} for n in range(films)],
        "categories": [{"id": 1, "keypoints": list(names)}],
        "annotations": [
            {"image_id": n, "category_id": 1, "keypoints": table.ravel().tolist()}
            for n in range(films)
        ],
    }
    (folder / "keypoints.json").write_text(json.dumps(content))
    for n in range(films):
        save(folder / "images" / f"{n}.png")
    return folder


def csxa(folder, extra_label="C2 centroid"):
    words = {"upper": "top", "lower": "bottom", "anterior": "left", "posterior": "right"}
    mirrored = CORNERS.reshape(-1, 2) * (-1, 1) + (DRAWING.pixels.shape[1], 0)
    shapes = [
        {"label": " ".join(words.get(word, word) for word in name.split()), "points": [point]}
        for name, point in zip(LANDMARKS, mirrored.tolist(), strict=True)
    ]
    shapes.append({"label": extra_label, "points": [[1, 1]]})
    save(folder / "films" / "0001035.png", DRAWING.pixels[:, ::-1])
    (folder / "0001035.json").write_text(json.dumps({"shapes": shapes[::-1]}))
    return folder


def read(folder):
    return Dataset.read(folder, Corruption())


def train(data, out, name, *overrides, fold=None):
    recipe = Recipe.read(CERVICAL.recipes / f"{name}.toml", overrides)
    stages = recipe.ordered(())
    CERVICAL.train(TrainingJob(data=data, out=out, recipe=recipe, stages=stages, fold=fold))


def test_coco_gives_corners_spacing_and_patient_and_leaves_hidden_corners_unknown(tmp_path):
    [case] = read(coco(tmp_path, hidden=4, patient="A", spacing_mm=[0.5, 0.5])).cases
    np.testing.assert_allclose(case.corners[:9], CORNERS[:9])
    assert np.isnan(case.corners[9:]).all()
    assert case.visible[:, 0].tolist() == [1] * 9 + [0] * 2
    assert (case.patient, case.spacing_mm, case.fold) == ("A", (0.5, 0.5), None)
    placed, whole = Frame.of_neck(case.corners), Frame.of_neck(CORNERS)
    assert np.abs(whole.to_mm(placed.origin)).max() < 4


def test_reviewed_studies_read_back_with_the_readers_corners(tmp_path):
    phantom = CERVICAL.phantom(0)
    markup = Markup(views=phantom.truth.views, landmarks=phantom.truth.landmarks[:20])
    CERVICAL.save_reviewed([Reviewed("a1", "b2", phantom.study, markup)], tmp_path)
    [case] = read(tmp_path).cases
    np.testing.assert_array_equal(case.corners, corners_on(markup.views[0], markup))
    assert (case.patient, case.spacing_mm) == ("a1", (0.3, 0.3))
    assert np.corrcoef(case.pixels().ravel(), phantom.study.films[0].pixels.ravel())[0, 1] > 0.9999


def test_csxa_faces_left_and_its_centroid_is_passed_over(tmp_path):
    [case] = read(csxa(tmp_path)).cases
    assert Frame.of_neck(case.corners).facing == -1
    np.testing.assert_allclose(case.corners[..., 1], CORNERS[..., 1])
    assert case.pixels().shape == DRAWING.pixels.shape


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda folder: (coco(folder) / "images/0.png").unlink(), "0.png is missing"),
        (lambda folder: (coco(folder) / "images/0.png").write_text("x"), "read the image"),
        (lambda folder: save(coco(folder) / "images/0.png", DRAWING.pixels[:99, :99]), "outside"),
        (lambda folder: coco(folder, names=["C9 up", *LANDMARKS[1:]]), "'C9 up'"),
        (lambda folder: coco(folder, hidden=20), "fewer than three"),
        (lambda folder: coco(folder, spacing_mm=0), "spacing_mm"),
        (lambda folder: csxa(folder, "C3 middle"), "'C3 middle'"),
        (lambda folder: save(csxa(folder) / "more/0001035.png", DRAWING.pixels), "may label"),
        (lambda folder: shutil.copy(coco(folder) / "keypoints.json", folder / "b.json"), "twice"),
        (lambda folder: None, "holds neither"),
    ],
)
def test_a_fault_in_the_data_is_named_before_training(tmp_path, spoil, named):
    spoil(tmp_path)
    with pytest.raises(TrainingError, match=named):
        train(tmp_path, tmp_path / "model", "default")
    assert not (tmp_path / "model").exists()


def test_films_of_one_name_are_told_apart_by_their_folders(tmp_path):
    for folder in (csxa(tmp_path / "a"), csxa(tmp_path / "b")):
        (folder / "films/0001035.png").rename(folder / "0001035.png")
    cases = read(tmp_path).cases
    assert [case.image.parent.name for case in cases] == ["a", "b"]
    assert cases[0].name != cases[1].name


def test_a_patients_films_stay_in_one_split(tmp_path):
    dataset = read(coco(tmp_path, films=6, patient="A"))
    for fold in (None, *range(FOLDS)):
        sizes = [len(dataset.part(split, fold)) for split in ("train", "validation", "test")]
        assert sorted(sizes) == [0, 0, 6]


def test_the_public_films_are_each_tested_once_and_no_test_study_is_trained_on():
    dataset, tested = read(real_images()), []
    for fold in range(FOLDS):
        trained, held_out = dataset.part("train", fold), dataset.part("test", fold)
        assert not {case.patient for case in trained} & {case.patient for case in held_out}
        assert all(case.corners is None for case in held_out if case.source != "labelled")
        tested += [case.name for case in held_out if case.source == "labelled"]
    assert len(tested) == len(set(tested)) == 33


def test_corners_follow_the_pixels_through_a_warp():
    rows, columns = np.indices(DRAWING.pixels.shape, np.float32) + 0.5
    frame, warp = Frame.of_neck(CORNERS).moved(3, 5, 12, 1.1), Warp(0.008, 0.1, 0.1, 2, 80, 1)
    for axis, ramp in enumerate((columns, rows)):
        ramp[:64, :64] = 0  # or its darkest part would be taken off
        case = Case(name="ramp", patient="", source="phantoms", image=ramp, corners=CORNERS)
        pixels, corners = cut(case, frame, NECK, warp)
        x, y = (corners.astype(np.float32) - 0.5).transpose(2, 0, 1)
        sampled = cv2.remap(pixels, x, y, cv2.INTER_LINEAR)
        np.testing.assert_allclose(sampled, CORNERS[..., axis], atol=0.4)


def test_collimation_marks_the_corners_that_it_hides():
    exposure = Exposure(DRAWING.pixels, CORNERS, np.ones((11, 2)), 0.5, np.random.default_rng(0))
    exposure.collimate(CORNERS[7:9].mean(axis=(0, 1)), np.array([0.0, 1.0]))
    assert exposure.visible[:, 0].tolist() == [1] * 8 + [0] * 3
    assert np.ptp(exposure.pixels[int(CORNERS[9, 0, 1]) :]) < 1e-5


@pytest.mark.parametrize("file", sorted(CERVICAL.recipes.glob("*.toml")), ids=lambda f: f.stem)
def test_every_recipe_is_valid(file):
    recipe = Recipe.read(file)
    assert [recipe.stage(name, SETTINGS[name]) for name in recipe.stages]


def test_fine_tuning_makes_a_whole_model_that_still_measures(tmp_path):
    short = [f"{s}.{k}=2" for s in ("landmarks", "endplates") for k in ("steps", "phantoms")]
    train(coco(tmp_path, films=2), tmp_path / "model", "default", *short)
    tuned, shipped = CERVICAL.folder(tmp_path / "model"), CERVICAL.folder()
    changed = {
        p for p in shipped.manifest.parts if tuned.read_weights(p) != shipped.read_weights(p)
    }
    assert changed == {"landmarks", "endplates"}
    assert tuned.manifest.calibration == shipped.manifest.calibration
    assert CERVICAL.load(tuned, "cpu").assess(CERVICAL.phantom(1).study).measurements


def test_the_average_of_two_models_lies_between_them(tmp_path):
    shipped, other = CERVICAL.folder(), ModelFolder.create(tmp_path / "other", "cervical")
    for name, part in shipped.manifest.parts.items():
        zeros = {
            key: np.zeros_like(value) for key, value in load(shipped.read_weights(name)).items()
        }
        other.with_part(name, serialise(zeros), part.settings)
    models = [str(shipped.path), str(other.path)]
    train(tmp_path, tmp_path / "mean", "average", f"average.models={models}")
    before, after = (
        load(folder.read_weights("search"))["backbone.conv1.weight"]
        for folder in (shipped, CERVICAL.folder(tmp_path / "mean"))
    )
    np.testing.assert_allclose(after, before / 2, atol=1e-6)


def test_the_papers_recipe_trains_and_scores_any_keypoints(tmp_path):
    names = [f"centre {n}" for n in range(9)]
    small = ["size=64", "epochs=1", "network.width=2", f"keypoints={names}"]
    data, out = coco(tmp_path, films=6, names=names), tmp_path / "model"
    train(data, out, "paper", *(f"paper.{line}" for line in small), fold=0)
    [figure] = CERVICAL.evaluate(EvaluationJob(data=data, out=tmp_path, models=(out,))).figures
    assert (figure.name, figure.value) == ("OKS AP", 0)
    assert 0 < figure.cases < 6


def test_evaluation_sees_labels_that_are_a_level_off(tmp_path, monkeypatch):
    monkeypatch.setattr("spine_models.cervical.evaluation.run.PHANTOMS", 1)
    data = coco(tmp_path, names=[*LANDMARKS[4:], *(f"T1{c}" for c in ("TB", "TF", "BB", "BF"))])
    evaluation = CERVICAL.evaluate(EvaluationJob(data=data, out=tmp_path))
    off = [figure.value for figure in evaluation.figures if figure.name == "films a level off"]
    assert off == [1, 0]  # the labelled film, and the phantom
    assert (tmp_path / "worst.png").exists()
