"""The first stages of ResNet-18 (He et al. 2016) on grey images, with torchvision's names."""

from pathlib import Path

import safetensors.torch
from torch import Tensor, nn

IMAGENET = "timm/resnet18.a1_in1k"
IMAGENET_REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"


def conv_norm(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs)
    )


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv_norm(inputs, outputs, 3, stride)
        self.conv2, self.bn2 = conv_norm(outputs, outputs, 3)
        same = stride == 1 and inputs == outputs
        self.downsample = nn.Identity() if same else conv_norm(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        return y.add_(self.downsample(x)).relu_()


class ResNet18(nn.Module):
    """Gives `scales` feature maps, at 1/4, 1/8, ... of the input's size."""

    def __init__(self, scales: int) -> None:
        super().__init__()
        self.widths = (64, 128, 256, 512)[:scales]
        self.conv1, self.bn1 = conv_norm(1, 64, 7, 2)
        self.pool = nn.MaxPool2d(3, 2, 1)
        for index, width in enumerate(self.widths):
            first = BasicBlock(width // 2, width, 2) if index else BasicBlock(width, width)
            self.add_module(f"layer{index + 1}", nn.Sequential(first, BasicBlock(width, width)))

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = [self.pool(self.bn1(self.conv1(x))).relu_()]
        for index in range(len(self.widths)):
            maps.append(self.get_submodule(f"layer{index + 1}")(maps[-1]))
        return maps[1:]

    def load_imagenet(self) -> None:
        """Start from ImageNet weights, which are downloaded once. Only training calls this."""
        from huggingface_hub import hf_hub_download

        file = hf_hub_download(IMAGENET, "model.safetensors", revision=IMAGENET_REVISION)
        state = safetensors.torch.load_file(Path(file))
        state["conv1.weight"] = state["conv1.weight"].sum(dim=1, keepdim=True)
        self.load_state_dict({name: state[name] for name in self.state_dict()})

    def freeze(self, layers: int) -> None:
        """Fix the stem and the first `layers` - 1 layers, which saves their backward pass."""
        stem = [self.conv1, self.bn1] if layers else []
        for module in stem + [self.get_submodule(f"layer{n}") for n in range(1, layers)]:
            module.requires_grad_(False).eval()
