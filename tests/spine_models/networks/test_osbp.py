import pytest
import torch
from torch import nn

from spine_models.networks.osbp import OSBPNet, iicr_loss, ipdc_loss, primary_loss


def layer_outputs(dfe, sfe, kinds):
    """The (filters, side) that each such layer of a path gives for a 168 px slice."""
    shapes = []
    for layer in [*sfe.modules(), *dfe.modules()]:
        if isinstance(layer, kinds):
            layer.register_forward_hook(lambda _, __, out: shapes.append(tuple(out.shape[1:3])))
    dfe(sfe(torch.empty(2, 1, 168, 168, device="meta")))
    return shapes


@pytest.fixture
def full_size():
    with torch.device("meta"):
        return OSBPNet()


@pytest.mark.parametrize(("path", "sides"), [(0, (168, 84, 42, 21, 11)), (1, (84, 42, 21, 11, 6))])
def test_layers_have_the_shapes_of_table_1(full_size, path, sides):
    filters = [8, 8, 16, 16, 16, 32, 64, 64, 64, 128, 256, 256, 256, 512, 1024, 1024, 1024, 1024]
    sizes = [sides[0], *(side for side in sides[:4] for _ in range(4)), sides[4]]
    dfe = full_size.dfe[path]
    assert layer_outputs(dfe, full_size.sfe[path], nn.Conv2d) == list(
        zip(filters, sizes, strict=True)
    )
    assert (dfe.fc0.in_features, dfe.fc0.out_features, dfe.fc1.weight.shape) == (4096, 2, (2, 2))


def test_each_dfe_has_the_layers_that_the_paper_counts(full_size):
    layers = [type(layer) for layer in full_size.dfe[0].modules()]
    counts = [layers.count(kind) for kind in (nn.Conv2d, nn.BatchNorm2d, nn.ReLU, nn.Linear)]
    assert counts == [17, 13, 12, 2]
    assert sum(weights.numel() for weights in full_size.parameters()) == pytest.approx(
        55e6, rel=0.01
    )


@pytest.mark.parametrize(
    ("switches", "sides"),
    [
        ({"bi_path": False}, [25]),
        ({"different_strides": False}, [25, 25]),
        ({"pooling": "max"}, [50, 25]),
        ({"attention": "non_local"}, [50, 25]),
        ({"attention": "spatial"}, [50, 25]),
    ],
)
def test_every_ablation_gives_four_indices_and_trains_all_its_weights(switches, sides):
    network = OSBPNet(width=16, **switches)
    indices, shallow = network(torch.randn(2, 1, 50, 50))
    indices.sum().backward()
    assert indices.shape == (2, 4)
    assert [maps.shape[-1] for maps in shallow] == sides
    assert all(weights.grad is not None for weights in network.parameters())
    pools = {type(layer) for layer in network.modules()} & {nn.MaxPool2d, nn.AvgPool2d}
    assert pools == {nn.MaxPool2d if "pooling" in switches else nn.AvgPool2d}


def test_primary_loss_is_the_l1_norm_over_samples_and_indices():
    predicted = torch.tensor([[1.0, 2, 3, 4], [0, 0, 0, -2]])
    assert primary_loss(predicted, torch.zeros(2, 4)) == (10 + 2) / (2 * 4)


def test_ipdc_is_the_cosine_of_the_maps_once_the_larger_is_pooled():
    sac = torch.tensor(
        [[[[12.0, 0, 4, 4], [0, 0, 4, 4], [0, 0, 0, 0], [0, 0, 0, 0]]]]
    )  # 3, 4, 0, 0
    disc = torch.tensor([[[[0.0, 5], [12, 0]]]])
    assert ipdc_loss(sac, disc) == pytest.approx(4 * 5 / (5 * 13))
    assert ipdc_loss(sac / sac.sum(), disc / disc.sum()) == pytest.approx(4 / 13)  # Eq. 4


def test_iicr_adds_the_largest_absolute_row_sums():
    assert iicr_loss([torch.tensor([[1.0, -2], [0.5, 2]]), torch.tensor([[0.0, 1], [-4, 1]])]) == 8


def test_folding_changes_no_answer():
    network, slices = OSBPNet(width=16), torch.randn(2, 1, 48, 48)
    network(3 * slices + 1)  # gives the normalisations statistics of their own
    before = network.eval()(slices).indices
    assert torch.allclose(network.fold()(slices).indices, before, atol=1e-5)
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in network.modules())
