import pytest
import torch
from torch import nn

from spine_models.folder import ModelError, ModelFolder
from spine_models.networks.runtime import half_weights, load_part
from spine_models.training import loop
from spine_models.training.jobs import Recipe, Schedule, TrainingError
from spine_models.training.statistics import conformal_half_width, mean_figure

CPU = torch.device("cpu")
SCHEDULE = Schedule(steps=150, batch_size=16, learning_rate=0.1)


def fit_line(folder, schedule=SCHEDULE, stop_after=None):
    torch.manual_seed(0)
    network = nn.Linear(1, 1)
    calls = []

    def losses(rng):
        if len(calls) == stop_after:
            raise KeyboardInterrupt
        calls.append(1)
        x = torch.from_numpy(rng.normal(size=(schedule.batch_size, 1))).float()
        return {"line": (network(x) - (3 * x - 1)).square().mean()}

    loop.fit(network, losses, schedule, device=CPU, folder=folder, name="line")
    return network, len(calls)


def test_interrupted_run_goes_on_to_the_same_weights(tmp_path, monkeypatch):
    whole, _ = fit_line(tmp_path / "whole")
    assert whole.weight.item() == pytest.approx(3, abs=0.05)
    assert (tmp_path / "whole" / "line.png").exists()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "CHECKPOINT_SECONDS", -1)
        fit_line(tmp_path / "broken", stop_after=20)
    resumed, steps = fit_line(tmp_path / "broken")
    assert steps == 130
    assert torch.equal(resumed.weight, whole.weight)


def test_checkpoint_of_other_settings_is_not_resumed(tmp_path):
    fit_line(tmp_path, SCHEDULE.model_copy(update={"steps": 2}))
    with pytest.raises(TrainingError, match="other settings"):
        fit_line(tmp_path)


def test_time_budget_ends_a_long_schedule(tmp_path):
    _, steps = fit_line(tmp_path, Schedule(steps=10**9, batch_size=1, minutes=0.001))
    assert steps < 10**5


def test_rate_falls_tenfold_at_each_drop():
    schedule = Schedule(steps=140, batch_size=2, drops=(90 / 140, 120 / 140), warm_up=0)
    rates = [loop.learning_rate(schedule, epoch / 140) for epoch in (89, 90, 120)]
    assert rates == pytest.approx([1e-3, 1e-4, 1e-5])


def test_misspelt_recipe_key_is_named(tmp_path):
    (tmp_path / "site.toml").write_text("[line]\nsteps = 5\nbatch_size = 2\n")
    assert Recipe.read(tmp_path / "site.toml", ["line.steps=7"]).stage("line", Schedule).steps == 7
    with pytest.raises(TrainingError, match=r"line\.stepz"):
        Recipe.read(tmp_path / "site.toml", ["line.stepz=7"]).stage("line", Schedule)


def test_altered_weights_are_refused(tmp_path):
    network = nn.Linear(2, 2)
    folder = ModelFolder.create(tmp_path, "toy").with_part("line", half_weights(network), {})
    loaded = load_part(nn.Linear(2, 2), folder, "line", CPU)
    assert torch.equal(loaded.weight, network.weight.half().float())
    (tmp_path / "line.safetensors").write_bytes(half_weights(nn.Linear(2, 2)))
    with pytest.raises(ModelError, match="digest"):
        folder.read_weights("line")


def test_conformal_half_width_takes_the_finite_sample_rank():
    assert conformal_half_width([-error for error in range(1, 20)]) == 18


def test_confidence_interval_does_not_narrow_with_copies_of_a_patient_s_case():
    errors, patients = [1, 2, 3, 9], list("abcd")
    once = mean_figure("", "", "", errors, patients)
    assert mean_figure("", "", "", errors * 5, patients * 5).interval == once.interval
