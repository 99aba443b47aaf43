import numpy as np
import pytest
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy.integrate import solve_ivp
from torch.nn import functional

from spine_models.cervical.evaluation.oks import average_precision, paper_sigmas, similarity
from spine_models.networks.adaptive import AdaptiveBlock, cell_centres
from spine_models.networks.dekr import (
    NFDEKR,
    STRIDE,
    Architecture,
    Maps,
    MultiResolutionFocus,
    Transition,
    decode,
)
from spine_models.networks.dekr_losses import gaussians, likelihood_losses, paper_losses
from spine_models.networks.nmode import NmODE


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def parameters(**architecture):
    with torch.device("meta"):
        network = NFDEKR(Architecture(**architecture), keypoints=20)
    return sum(parameter.numel() for parameter in network.parameters())


def scales(widths=(3, 5, 7)):
    return [torch.randn(2, width, 16 >> i, 24 >> i) for i, width in enumerate(widths)]


def enlarged(maps):
    return torch.cat([functional.interpolate(x, (16, 24), mode="bilinear") for x in maps], dim=1)


def test_the_w32_model_has_the_papers_size():
    assert parameters() == pytest.approx(29.696e6, rel=0.003)
    assert parameters(nmode="none") == parameters()
    assert parameters(mrf=False) < parameters() < parameters(width=48) / 2


def test_nmode_matches_an_ode_solver_in_values_and_gradients():
    gamma = torch.linspace(-9, 9, 301, requires_grad=True)
    g = gamma.detach().double().numpy()

    def slopes(_, state):
        y, sensitivity = np.split(state, 2)
        change = np.sin(2 * (y + g)) * (sensitivity + 1) - sensitivity
        return np.concatenate([np.sin(y + g) ** 2 - y, change])

    solved = solve_ivp(slopes, (0, 1), np.zeros(2 * len(g)), rtol=1e-10, atol=1e-12).y[:, -1]
    values = NmODE()(gamma)
    values.sum().backward()
    np.testing.assert_allclose(values.detach(), solved[: len(g)], atol=1e-5)
    np.testing.assert_allclose(gamma.grad, solved[len(g) :], atol=1e-3)


def test_focus_equals_equations_six_to_eight_written_out():
    focus, maps = MultiResolutionFocus((3, 5, 7)), scales()

    def conv(linear, x):
        return functional.conv2d(x, linear.weight[..., None, None], linear.bias)

    aligned = [conv(align, x) for align, x in zip(focus.align, maps, strict=True)]
    weights = conv(focus.compress, enlarged(aligned)).mean(dim=(2, 3)).sigmoid()
    weights = weights * focus.gain + focus.shift
    for index, weighted in enumerate(focus(maps)):
        torch.testing.assert_close(weighted, maps[index] * weights[:, index, None, None, None])


def test_a_transition_equals_a_convolution_of_the_joined_scales():
    transition, maps = Transition((3, 5, 7), 4, 0, nmode=False).eval(), scales()
    weight = torch.cat([part.weight for part in transition.parts], dim=1)
    joined = transition.finish(functional.conv2d(enlarged(maps), weight))
    torch.testing.assert_close(transition(maps), joined)


@pytest.mark.parametrize(("stretch", "dilation"), [(0, 1), (1, 2)])
def test_an_adaptive_block_is_a_grouped_convolution_whose_taps_move(stretch, dilation):
    block, x = AdaptiveBlock(groups=2, width=3).eval(), torch.randn(2, 6, 7, 9)
    block.affine.bias.data = torch.tensor([stretch, 0, 0, 0, stretch, 0.0] * 2)
    weight = block.weight.reshape(6, 3, 3, 3)
    plain = functional.conv2d(x, weight, padding=dilation, dilation=dilation, groups=2)
    torch.testing.assert_close(block(x), (block.norm(plain) + x).relu(), atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("switches", "odes"),
    [
        ({}, ["offsets"]),
        ({"nmode": "heatmaps"}, ["heatmaps"]),
        ({"nmode": "both"}, ["heatmaps", "offsets"]),
        ({"nmode": "none", "mrf": False}, []),
        ({"offset_width": 0}, []),
    ],
)
def test_every_variant_trains_on_nine_keypoints(switches, odes):
    network = NFDEKR(Architecture(width=2, **switches), keypoints=9)
    found = [name.split(".")[0] for name, m in network.named_modules() if isinstance(m, NmODE)]
    maps = network(torch.randn(2, 1, 48, 40))
    sum(paper_losses(maps, torch.rand(2, 9, 2) * 40).values()).backward()
    assert found == odes
    assert decode(maps)[0].shape == (2, 9, 2)
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


def perfect_maps(points):
    blank = torch.zeros(1, 1, 16, 20)
    cells = points / STRIDE
    centre = gaussians(blank, cells.mean(dim=1, keepdim=True), 4)
    poses = points[..., None, None] + 0 * cell_centres(blank)
    return Maps(gaussians(blank, cells, 2), centre, blank[:, :0], poses)


def test_perfect_maps_have_no_loss_and_decode_to_their_points():
    points = torch.tensor([[[21.3, 17.9], [50.0, 41.2], [33.1, 30.5]]])
    maps = perfect_maps(points)
    assert sum(paper_losses(maps, points).values()) == 0
    assert all(loss > 0 for loss in paper_losses(maps, points + 3).values())
    torch.testing.assert_close(decode(maps)[0], points)
    torch.testing.assert_close(decode(maps._replace(poses=None))[0], points, atol=0.1, rtol=0)


@pytest.mark.parametrize("losses", [paper_losses, likelihood_losses])
def test_missing_labels_leave_the_loss_finite(losses):
    points = torch.full((1, 3, 2), 30.0)
    for missing in (1, 3):
        labels = points.clone()
        labels[:, :missing] = torch.nan
        assert all(loss.isfinite() for loss in losses(perfect_maps(points), labels).values())


def test_average_precision_matches_pycocotools():
    rng, images, detected = np.random.default_rng(0), 40, 36
    labels = rng.uniform(0, (80, 300), (images, 20, 2))
    found = labels + rng.normal(size=labels.shape) * rng.uniform(0, 8, (images, 1, 1))
    known, scores = rng.random((images, 20)) > 0.1, rng.random(images)

    def entry(index, points, visible, **more):
        keypoints = np.column_stack([points, 2 * visible]).ravel().tolist()
        return {"image_id": index, "category_id": 1, "keypoints": keypoints, **more}

    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": index} for index in range(images)],
        "categories": [{"id": 1}],
        "annotations": [
            entry(i, labels[i], known[i], id=i + 1, iscrowd=0, num_keypoints=20, bbox=[0] * 4)
            | {"area": np.ptp(labels[i][known[i]], axis=0).prod()}
            for i in range(images)
        ],
    }
    truth.createIndex()
    results = [entry(i, found[i], np.ones(20), score=scores[i]) for i in range(detected)]
    reference = COCOeval(truth, truth.loadRes(results), "keypoints")
    reference.params.kpt_oks_sigmas = paper_sigmas(20)
    reference.evaluate()
    reference.accumulate()
    reference.summarize()

    labels[~known] = np.nan
    ours = [similarity(found[i], labels[i]) for i in range(detected)]
    assert 0.2 < reference.stats[0] < 0.8
    assert average_precision(ours, scores[:detected], images) == pytest.approx(reference.stats[0])
