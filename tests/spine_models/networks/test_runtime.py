from typing import NamedTuple

import pytest
import torch

from spine_models.networks.runtime import infer


class Maps(NamedTuple):
    doubled: torch.Tensor
    absent: None


def network_with_room_for(count):
    def network(images):
        if len(images) > count:
            raise torch.OutOfMemoryError
        return Maps(2 * images, None)

    return network


def test_batch_that_does_not_fit_is_run_in_halves_in_order():
    images = torch.arange(7.0)
    maps = infer(network_with_room_for(2), images)
    assert torch.equal(maps.doubled, 2 * images)
    assert maps.absent is None


def test_single_image_that_does_not_fit_is_an_error():
    with pytest.raises(torch.OutOfMemoryError):
        infer(network_with_room_for(0), torch.arange(3.0))
