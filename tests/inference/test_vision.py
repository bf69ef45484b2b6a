"""myops.optimize on convolutional networks."""

import pytest
import support
import torch
import torch.nn.functional as F
import transformers
from optimized import assert_alike, names_in, natively
from torch import nn

import myops

pytestmark = pytest.mark.slow


@torch.no_grad()
def with_statistics(model):
    for norm in model.modules():
        if isinstance(norm, nn.modules.batchnorm._BatchNorm):
            for vector in (*norm.parameters(), norm.running_mean, norm.running_var):
                vector.uniform_(0.5, 1.5)
    return model.eval().requires_grad_(False)


def layer(channels, filters, taps, *after, kind=nn.Conv2d, **options):
    options.setdefault("padding", taps // 2)
    return nn.Sequential(kind(channels, filters, taps, **options), nn.BatchNorm2d(filters), *after)


class Network(nn.Module):
    """With everything that is folded."""

    def __init__(self):
        super().__init__()
        self.stem = layer(3, 16, 3, nn.LeakyReLU(0.2), stride=2, padding=0)
        self.block = nn.Sequential(
            layer(16, 72, 1, nn.ReLU6(True)),
            layer(72, 72, 3, nn.Hardswish(), groups=72),
            layer(72, 16, 1),
        )
        self.wide = layer(16, 64, 3, nn.ReLU(), groups=4)
        self.gate = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(64, 16, 1),
            nn.ReLU(),
            nn.Conv2d(16, 64, 1),
            nn.Hardsigmoid(),
        )
        self.narrow = layer(64, 64, 1)
        self.up = layer(64, 16, 2, nn.SiLU(), kind=nn.ConvTranspose2d, stride=2, padding=0)
        self.join = layer(32, 64, 3, nn.Tanh())
        self.last = nn.Conv2d(64, 64, 3, padding=1)
        self.head = nn.Linear(64, 20)

    def forward(self, images):
        x = self.stem(F.pad(images, (0, 1, 0, 1)))
        skip = x + self.block(x)
        x = self.wide(F.max_pool2d(skip, 2))
        x = self.join(torch.cat([skip, self.up(self.narrow(x * self.gate(x)))], 1))
        y = self.last(x)
        x = x + y * (F.relu6(y + 3) / 6)
        return F.hardswish(self.head(x.mean((2, 3))))


@pytest.mark.parametrize("weights, tolerance", [(None, 2e-5), ("int16", 3e-4), ("int8", 0.02)])
def test_a_network_becomes_one_series_of_our_calls(weights, tolerance):
    model = with_statistics(Network())
    fast, images = myops.optimize(model, weights), torch.randn(3, 3, 64, 48)
    with natively():
        results = [fast(images) for _ in range(3)]  # compiled, recorded and replayed
        assert_alike(results[0], model(images), tolerance)
        assert all(torch.equal(result, results[0]) for result in results)
        with support.threads(3):
            assert torch.equal(fast(images[1:2]), results[0][1:2])
        names = names_in(fast, images)
        if not weights:
            other = torch.randn(2, 3, 20, 36)
            assert_alike(fast(other), model(other))
    assert names.count("chained_convolutions") == 1 and names.count("folded_convolution") == 8
    assert "max_pool2d" in names and names.count("mean") == 2


def test_no_loop_of_inductors_is_left():
    model, images = myops.pack(with_statistics(Network())), torch.randn(2, 3, 32, 32)
    compiled = torch.compile(model, backend="myops")
    with torch.no_grad():
        got, (code,) = torch._inductor.utils.run_and_get_code(compiled, images)
        assert_alike(got, model(images))
    for name in ("relu6", "hardswish", "hardsigmoid", "leaky_relu:0.2"):
        assert f"'{name}'" in code
    loops = [line for line in code.splitlines() if line.startswith("cpp_fused")]
    assert not any(
        word in loop for loop in loops for word in ("cat", "pad", "pool", "hard", "relu")
    )


class NearMisses(nn.Module):
    """Each result looks like something that is folded."""

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv2d(16, 16, 3, padding=1) for _ in range(10))
        self.depthwise = nn.Conv2d(16, 16, 3, padding=1, groups=16)
        self.points = nn.ModuleList(nn.Conv2d(16, 16, 1) for _ in range(3))
        self.join, self.norm = nn.Conv2d(32, 16, 3), nn.BatchNorm2d(16)

    def forward(self, x):
        y = [each(x * 9) for each in self.layers[:8]]
        clamped, expanded = y[2].clamp_min(0), self.points[0](x)
        between = self.depthwise(expanded)
        return (
            F.hardtanh(y[0], 0, 5),
            y[1] * F.relu6(y[1] + 3) / 5,
            (clamped.clamp_max(6), clamped),
            torch.where(y[3] > 1, y[3], y[3] * 0.2),
            (self.norm(y[4]), y[4]),
            self.points[2](y[5] * y[5].mean(1, keepdim=True)),
            self.join(torch.cat([y[6][:, :8], y[7], y[6][:, 8:]], 1)),
            self.layers[8](F.pad(x, (1, 1, 1, 1), value=2.0)),
            self.layers[9](F.pad(x, (-1, 2, 0, 0))),
            (expanded, between, self.points[1](between)),
        )


def test_near_misses_keep_their_values():
    model, x = with_statistics(NearMisses()), torch.randn(2, 16, 9, 10)
    with natively():
        assert_alike(myops.optimize(model)(x), model(x))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_one_and_three_dimensions(dtype):
    class Both(nn.Module):
        def __init__(self):
            super().__init__()
            self.line = nn.Sequential(
                nn.Conv1d(8, 32, 3),
                nn.BatchNorm1d(32),
                nn.GELU(),
                nn.ConvTranspose1d(32, 16, 4, 2),
                nn.ReLU6(),
            )
            self.volume = nn.Sequential(
                nn.Conv3d(16, 16, 3, padding=1), nn.BatchNorm3d(16, affine=False), nn.LeakyReLU()
            )

        def forward(self, line, volume):
            return self.line(line), self.volume(volume) + volume

    model = with_statistics(Both()).to(dtype)
    inputs = torch.randn(2, 8, 50).to(dtype), torch.randn(2, 16, 4, 6, 7).to(dtype)
    fast = myops.optimize(model)
    with natively(), support.processor("amd"):
        assert_alike(fast(*inputs), model(*inputs), 2e-5 if dtype == torch.float32 else 0.02)


def test_transformers_mobilenet():
    config = transformers.MobileNetV2Config(depth_multiplier=0.35, initializer_range=0.2)
    model = with_statistics(transformers.MobileNetV2Model(config))
    fast, images = myops.optimize(model), torch.randn(2, 3, 64, 64)
    with natively():
        assert_alike(fast(images), model(images), 1e-4)
        assert names_in(fast, images).count("chained_convolutions") == 17


def test_padding_that_follows_the_size_compiles_for_each():
    config = transformers.MobileNetV1Config(depth_multiplier=0.25, initializer_range=0.2)
    model = with_statistics(transformers.MobileNetV1Model(config))
    fast = myops.optimize(model)
    with natively():
        for images in (torch.randn(2, 3, 64, 64), torch.randn(1, 3, 97, 75)):
            assert_alike(fast(images), model(images), 1e-4)
