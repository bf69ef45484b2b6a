"""Convolutional networks and photographs. Networks that no hub serves have random weights."""

from collections.abc import Callable
from itertools import pairwise

import skimage.data
import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn

from benchmarks.workloads import load

_PHOTOGRAPHS = "astronaut", "chelsea", "coffee", "rocket"


def photographs(count: int, side: int = 224) -> Tensor:
    """scikit-image's, and then their mirror images, normalized as for ImageNet."""
    pixels = [torch.tensor(getattr(skimage.data, name)()).movedim(2, 0) for name in _PHOTOGRAPHS]
    images = torch.cat(
        [F.interpolate(each[None] / 255, side, mode="bilinear", antialias=True) for each in pixels]
    )
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return ((torch.cat([images, images.flip(3)]) - mean) / deviation)[:count].contiguous()


class Classifier(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        return self.model(images).logits


def _layer(
    channels: int, filters: int, taps: int, *after: nn.Module, stride: int = 1, groups: int = 1
) -> nn.Module:
    convolution = nn.Conv2d(channels, filters, taps, stride, taps // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(filters), *after)


class _SqueezeExcite(nn.Sequential):
    def __init__(self, channels: int) -> None:
        squeezed = (channels // 4 + 7) // 8 * 8
        squeeze, excite = nn.Conv2d(channels, squeezed, 1), nn.Conv2d(squeezed, channels, 1)
        super().__init__(nn.AdaptiveAvgPool2d(1), squeeze, nn.ReLU(), excite, nn.Hardsigmoid())

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input) * input


class _Residual(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input) + input


def mobilenet_v3() -> nn.Module:
    """The large one of Howard et al., 2019, table 1."""
    # fmt: off
    blocks = (  # taps, expanded channels, filters, stride, whether it has squeeze-and-excite
        (3, 16, 16, 1, 0), (3, 64, 24, 2, 0), (3, 72, 24, 1, 0), (5, 72, 40, 2, 1),
        (5, 120, 40, 1, 1), (5, 120, 40, 1, 1), (3, 240, 80, 2, 0), (3, 200, 80, 1, 0),
        (3, 184, 80, 1, 0), (3, 184, 80, 1, 0), (3, 480, 112, 1, 1), (3, 672, 112, 1, 1),
        (5, 672, 160, 2, 1), (5, 960, 160, 1, 1), (5, 960, 160, 1, 1),
    )
    # fmt: on
    layers, channels = [_layer(3, 16, 3, nn.Hardswish(True), stride=2)], 16
    for index, (taps, wide, filters, stride, excites) in enumerate(blocks):
        activation = nn.ReLU(True) if index < 6 else nn.Hardswish(True)
        parts = [
            *[_layer(channels, wide, 1, activation)] * (wide != channels),
            _layer(wide, wide, taps, activation, stride=stride, groups=wide),
            *[_SqueezeExcite(wide)] * excites,
            _layer(wide, filters, 1),
        ]
        layers.append((_Residual if (stride, channels) == (1, filters) else nn.Sequential)(*parts))
        channels = filters
    features = *layers, _layer(160, 960, 1, nn.Hardswish(True)), nn.AdaptiveAvgPool2d(1)
    head = nn.Flatten(), nn.Linear(960, 1280), nn.Hardswish(True), nn.Linear(1280, 1000)
    return nn.Sequential(*features, *head)


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...], interpolates: bool = False) -> None:
        super().__init__()

        def twice(channels: int, filters: int) -> nn.Module:
            return nn.Sequential(
                _layer(channels, filters, 3, nn.ReLU(True)),
                _layer(filters, filters, 3, nn.ReLU(True)),
            )

        self.down = nn.ModuleList(twice(*pair) for pair in pairwise((3, *widths)))
        self.enlarge, self.up = nn.ModuleList(), nn.ModuleList()
        for wide, narrow in pairwise(widths[::-1]):
            bilinear = nn.Upsample(scale_factor=2, mode="bilinear")
            self.enlarge.append(
                bilinear if interpolates else nn.ConvTranspose2d(wide, narrow, 2, 2)
            )
            self.up.append(twice(narrow + (wide if interpolates else narrow), narrow))
        self.head = nn.Conv2d(widths[0], 2, 1)

    def forward(self, images: Tensor) -> Tensor:
        skips, x = [], self.down[0](images)
        for down in self.down[1:]:
            skips.append(x)
            x = down(F.max_pool2d(x, 2))
        for enlarge, up in zip(self.enlarge, self.up, strict=True):
            x = up(torch.cat([skips.pop(), enlarge(x)], 1))
        return self.head(x)


@torch.no_grad()
def _at_random(build: Callable[[], nn.Module]) -> nn.Module:
    """With the photographs' statistics in its batch norms, so that its values do not fade."""
    torch.manual_seed(0)
    model = build().train()
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = None
    model(photographs(8))
    return model.eval()


def _of_transformers(kind: str) -> nn.Module:
    config = transformers.AutoConfig.for_model(kind, num_labels=1000)
    return Classifier(transformers.AutoModelForImageClassification.from_config(config))


def _resnet_50() -> nn.Module:
    return Classifier(load("microsoft/resnet-50", torch.float32, "AutoModelForImageClassification"))


def _resnet_18() -> nn.Module:
    sizes = {"depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512], "num_labels": 1000}
    config = transformers.ResNetConfig(layer_type="basic", **sizes)  # type: ignore[arg-type]
    return Classifier(transformers.ResNetForImageClassification(config))


# The targets are for these.
NETWORKS: dict[str, Callable[[], nn.Module]] = {
    "ResNet-50": lambda: _resnet_50().eval(),
    "MobileNetV3": lambda: _at_random(mobilenet_v3),
    "U-Net": lambda: _at_random(lambda: UNet((32, 64, 128, 256))),
}
OTHER_NETWORKS: dict[str, Callable[[], nn.Module]] = {
    "ResNet-18": lambda: _at_random(_resnet_18),
    "MobileNetV2": lambda: _at_random(lambda: _of_transformers("mobilenet_v2")),
    "ConvNeXt": lambda: _at_random(lambda: _of_transformers("convnext")),
    "Bilinear U-Net": lambda: _at_random(lambda: UNet((16, 32, 64), interpolates=True)),
}
