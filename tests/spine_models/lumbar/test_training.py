from dataclasses import replace

import cv2
import numpy as np
import pytest

from spine_models.folder import ModelFolder
from spine_models.kind import Reviewed
from spine_models.lumbar.data.dataset import Dataset
from spine_models.lumbar.kind import LUMBAR
from spine_models.lumbar.settings import OSBPStage, UNetStage
from spine_models.lumbar.training.axial_samples import painted_case
from spine_models.training.jobs import EvaluationJob, Recipe, TrainingError, TrainingJob
from tests.support.studies import phantom

BRIEF = [f"{stage}.steps=2" for stage in ("locator", "outlines", "discs", "osbp")]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, drawn = tmp_path_factory.mktemp("site"), phantom("lumbar")
    markup = drawn.truth.model_copy(update={"views": drawn.truth.views[2:3]})
    LUMBAR.save_reviewed([Reviewed(f"p{n}", "s", drawn.study, markup) for n in range(6)], folder)
    return folder


def train(data, out, *overrides, stages=()):
    recipe = Recipe.read(LUMBAR.recipes / "default.toml", [*BRIEF, *overrides])
    LUMBAR.train(TrainingJob(data=data, out=out, recipe=recipe, stages=recipe.ordered(stages)))
    new, old = ModelFolder.open(out).manifest, LUMBAR.folder().manifest
    return new, {name for name, part in old.parts.items() if new.parts[name].sha256 != part.sha256}


def test_fine_tuning_on_a_few_patients_makes_a_whole_model_with_the_old_calibration(site, tmp_path):
    manifest, changed = train(site, tmp_path)
    assert changed == {"locator", "outlines", "osbp"}
    assert manifest.calibration == LUMBAR.folder().manifest.calibration
    job = EvaluationJob(data=site, out=tmp_path, models=(tmp_path,), errors_only=True)
    errors = [each.error for each in LUMBAR.evaluate(job).errors if each.name == "disc_diameter"]
    assert errors and max(map(abs, errors)) < 2


def test_a_table_of_indices_trains_osbp_net_alone(site, tmp_path):
    rows = [f"p{n},{file},0.6875,12,160,38,1600" for n, file in enumerate(site.glob("T2/*"))]
    table = tmp_path / "values.csv"
    table.write_text("\n".join(["patient,image,spacing,DSMD,DSCA,IDMD,IDCA", *rows]))
    assert train(table, tmp_path / "model")[1] == {"osbp"}


def test_the_disc_finder_trains_on_sagittal_masks(tmp_path):
    mask = np.zeros((400, 300), np.uint8)
    for top in (60, 135, 210, 285):
        mask[top - 55 : top, 100:180], mask[top : top + 20, 100:180] = 76, 29
    for folder in ("images", "labels"):
        (tmp_path / "lumbar-sagittal" / folder).mkdir(parents=True)
        cv2.imwrite(str(tmp_path / "lumbar-sagittal" / folder / "005_001.png"), mask)
    assert train(tmp_path, tmp_path / "model")[1] == {"discs"}


def test_fine_tuning_refuses_another_architecture(site, tmp_path):
    with pytest.raises(TrainingError, match=r"osbp\.width cannot change"):
        train(site, tmp_path, "osbp.width=512")


def test_the_shipped_weights_are_those_of_the_shipped_recipe():
    recipe = Recipe.read(LUMBAR.recipes / "shipped.toml")
    for name, part in LUMBAR.folder().manifest.parts.items():
        stage = recipe.stage(name, OSBPStage if name == "osbp" else UNetStage)
        assert stage == stage.model_validate(part.settings)


def test_the_paper_recipe_has_the_schedule_of_the_paper():
    stage = Recipe.read(LUMBAR.recipes / "paper.toml").stage("osbp", OSBPStage)
    assert [round(drop * stage.epochs) for drop in stage.drops] == [150, 400]
    assert (stage.width, stage.size, stage.batch_size, stage.optimiser) == (1024, 168, 8, "sgd")


def test_painting_turns_a_dark_sac_bright(site):
    case = Dataset.read(site).all_axial[0]
    t1 = replace(case, pixels=np.where(case.mask == 2, 8000, case.pixels))
    painted = [painted_case(replace(t1, name=str(n))).pixels for n in range(9)]
    assert np.median([pixels[case.mask == 2].mean() for pixels in painted]) > 0.6


def test_evaluation_prints_its_figures_and_draws_its_plots(site, tmp_path):
    figures = {f.name: f for f in LUMBAR.evaluate(EvaluationJob(data=site, out=tmp_path)).figures}
    assert figures["slices measured"].value == 100
    assert figures["mirrored, largest change in an area"].value < 0.1
    assert figures["largest error in the four indices"].value < 3
    assert {file.name for file in tmp_path.iterdir()} == {"bland-altman.png", "worst-cases.png"}
