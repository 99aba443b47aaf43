"""Choosing a device and a precision, and moving weights between networks and model folders."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import safetensors.torch
import torch
from torch import Tensor, nn

from spine_models.folder import ModelError, ModelFolder

NetworkT = TypeVar("NetworkT", bound=nn.Module)
OutputT = TypeVar("OutputT")


def choose_device(name: str) -> torch.device:
    """`auto` is CUDA where there is one; anything else is torch's name for a device."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
    except RuntimeError:
        raise ModelError(f"The device is auto, cpu, cuda or cuda:N, not {name!r}.") from None
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ModelError(f"The device is set to {name}, but torch finds no such CUDA device.")
    return device


def mixed_precision(device: torch.device) -> torch.autocast:
    """fp16 on CUDA, bf16 on processors that have it, and fp32 where bf16 would be slower."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.float16)
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())


@torch.inference_mode()
def infer(network: Callable[[Tensor], OutputT], images: Tensor) -> OutputT:
    """The network's output, a tensor or a named tuple of them, halving a batch that does not fit.

    CUDA runs in fp16. Processors run in fp32, so that all of them give a study the same numbers.
    """
    try:
        with torch.autocast(images.device.type, torch.float16, enabled=images.is_cuda):
            return network(images)
    except torch.OutOfMemoryError:
        if len(images) == 1:
            raise
    # Outside the handler, whose traceback holds the failed attempt's tensors.
    return cast(OutputT, _joined([infer(network, half) for half in images.chunk(2)]))


def _joined(parts: list[Any]) -> Any:
    if isinstance(parts[0], tuple):
        return type(parts[0])(*(_joined(list(field)) for field in zip(*parts, strict=True)))
    return None if parts[0] is None else torch.cat(parts)


def place(network: NetworkT, device: torch.device) -> NetworkT:
    """Move to the device in the channels-last layout, which convolutions run fastest in."""
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def half_weights(network: nn.Module) -> bytes:
    """The network's state as an fp16 safetensors file."""
    state = {
        name: (tensor.half() if tensor.is_floating_point() else tensor).cpu().contiguous()
        for name, tensor in network.state_dict().items()
    }
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise ModelError("The weights do not fit in half precision; training has diverged.")
    return safetensors.torch.save(state)


def load_part(network: NetworkT, folder: ModelFolder, part: str, device: torch.device) -> NetworkT:
    """Fill the network with a part's weights, in evaluation mode."""
    network.load_state_dict(safetensors.torch.load(folder.read_weights(part)))
    return place(network, device).eval()
