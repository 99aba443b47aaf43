import torch
from torch import nn

from spine_models.networks.unet import UNet


def test_folding_changes_no_answer():
    network, images = UNet(3, (4, 8, 8)), torch.randn(2, 1, 16, 40)
    network(3 * images + 1)  # gives the normalisations statistics of their own
    before = network.eval()(images)
    assert before.shape == (2, 3, 16, 40)
    assert torch.allclose(network.fold()(images), before, atol=1e-5)
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in network.modules())
