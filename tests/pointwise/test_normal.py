import math

import numpy as np
import pytest
import support
import torch

import myops
from myops.testing import inputs

INEXACT = (*inputs.FLOATS, *inputs.COMPLEX)
MASK = 0xFFFFFFFF


def philox(counter, key):
    (a, b, c, d), (low, high) = counter, key
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = second >> 32 ^ b ^ low, second & MASK, first >> 32 ^ d ^ high, first & MASK
        low, high = (low + 0x9E3779B9) & MASK, (high + 0xBB67AE85) & MASK
    return a, b, c, d


def draw(*size, dtype=torch.float32, device="cpu", seed=1):
    generator = torch.Generator(device).manual_seed(seed)
    return myops.normal_(torch.empty(size, dtype=dtype, device=device), generator=generator)


@pytest.mark.parametrize(
    "counter, key, words",
    [
        ((0,) * 4, (0, 0), (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)),
        ((MASK,) * 4, (MASK, MASK), (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)),
        (
            (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344),
            (0xA4093822, 0x299F31D0),
            (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
        ),
    ],
)
def test_the_model_of_philox_gives_the_published_vectors(counter, key, words):
    assert philox(counter, key) == words


def test_the_kernel_follows_the_model(device):
    # On the CPU the key is the generator's next 64 bits, and that is a Mersenne Twister.
    high, low = (
        int(word) for word in np.random.RandomState(1).randint(2**32, size=2, dtype=np.uint32)
    )
    key = (1, 0) if support.target.is_gpu else (low, high)
    expected = []
    for block in range(300):
        words = philox((0, 0, block, 0), key)
        size, angle = words[0] | words[2] << 32, words[1] | words[3] << 32
        radius = math.sqrt(-2 * math.log(((size >> 12) + 0.5) / 2**52)) * (-1) ** (angle >> 62 & 1)
        turn = (((angle >> 10) % 2**52 + 0.5) / 2**52 - 0.5) * math.pi / 2
        expected += [radius * math.cos(turn), radius * math.sin(turn)][:: -1 if angle >> 63 else 1]
    assert draw(600, dtype=torch.float64, device=device).tolist() == pytest.approx(
        expected, abs=1e-13
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64], ids=str)
def test_the_distribution(device, dtype):
    x = draw(2_000_000 // support.target.thin, dtype=dtype, device=device).cpu()
    x = (torch.view_as_real(x).flatten() * math.sqrt(2) if dtype.is_complex else x).double()
    n = len(x)
    for power, mean, variance in ((1, 0, 1), (2, 1, 2), (3, 0, 15), (4, 3, 96)):
        assert abs(x.pow(power).mean() - mean) < 5 * math.sqrt(variance / n)
    for limit in (2, 3, 4):
        expected = n * math.erfc(limit / math.sqrt(2))
        assert abs((x.abs() > limit).sum() - expected) < 5 * math.sqrt(expected)
    for lag in (1, 2, 4):
        assert abs((x[lag:] * x[:-lag]).mean()) < 5 / math.sqrt(n)
    # Kolmogorov-Smirnov, at a level of 1e-5.
    assert (
        torch.special.ndtr(x.sort().values) - torch.arange(n) / n
    ).abs().max() < 2.47 / math.sqrt(n)


@pytest.mark.parametrize("dtype", INEXACT, ids=str)
def test_a_seed_gives_the_same_values_in_any_layout(device, dtype):
    expected = draw(37, 1001, dtype=dtype, device=device)
    blank = torch.zeros(1001, 75, dtype=dtype, device=device)
    for count, target in (
        (1, blank.T[1::2]),
        (3, blank[:, :37].contiguous().T),
        (3, expected.clone()),
    ):
        with support.threads(count):
            myops.normal_(target, generator=torch.Generator(device).manual_seed(1))
        assert torch.equal(target, expected)
    assert not blank[:, ::2].any()


def test_generator_state(device):
    generator, like = torch.Generator(device).manual_seed(5), torch.empty(9, device=device)
    first, state = myops.normal_functional(like, generator=generator), generator.get_state()
    second = myops.normal_functional(like, generator=generator)
    assert not torch.equal(first, second)
    assert torch.equal(myops.normal_functional(like, generator=generator.set_state(state)), second)
    torch.manual_seed(5)
    assert torch.equal(myops.normal_functional(like), first)


def test_mean_and_std(device):
    generator = torch.Generator(device).manual_seed(1)
    scaled = myops.normal_(torch.empty(99, device=device), 10, 3, generator=generator)
    torch.testing.assert_close(scaled, 10 + 3 * draw(99, device=device))
    assert (myops.normal_(scaled, 2, 0) == 2).all()


def test_16_bit_values_are_rounded_once(device):
    assert torch.equal(
        draw(999, dtype=torch.bfloat16, device=device), draw(999, device=device).bfloat16()
    )
