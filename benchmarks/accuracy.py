"""The worst error in ULPs, ours and ATen's: python -m benchmarks.accuracy [OP...]

16-bit floats run every input, and float64 and pow dense samples, against long double. float32 runs
every input against float64: ATen's for sin, cos and tan, else ours. Every 61st run of 65,536 inputs
checks ours against ATen's float64, and measures ATen's float32.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

import myops
from benchmarks.cases import short
from benchmarks.elementwise import EXACT, TRANSCENDENTAL
from myops.cli.info import facts
from myops.testing import exact
from myops.testing.accuracy import ulp_errors
from myops.testing.inputs import FLOATS
from myops.testing.subjects import allowed_ulps

BINARY = ("pow", "atan2")
CHUNK = 1 << 16
# ATen takes a slow path for most float32 inputs, which are huge or tiny.
ATEN_EVERY = 61

Worst = tuple[float, float]  # the error, and the first operand


def _float32_error(x: Tensor, got: Tensor, precise: Tensor, rounded: np.ndarray) -> Worst:
    values = got.numpy()
    differs = values.view(np.int32) != rounded.view(np.int32)
    if differs.any():
        differs &= (values == values) | (rounded == rounded)
    if not differs.any():
        return 0.5, 0.0
    where = np.flatnonzero(differs)
    value, right = (
        np.clip(t.numpy()[where].astype(np.float64), -(2.0**128), 2.0**128) for t in (got, precise)
    )
    octave = np.frexp(np.clip(np.abs(right), 2.0**-126, 2.0**127))[1]
    errors = np.ldexp(np.abs(value - right), 24 - octave)
    errors[~(errors > 0)] = np.inf  # a NaN, or a zero of the wrong sign
    return float(errors.max()), float(x[where[errors.argmax()]])


def every_float32(name: str, step: int) -> Iterator[list[Worst]]:
    offsets = np.arange(CHUNK, dtype=np.uint32)
    for start in range(0, 1 << 32, CHUNK * step):
        x = torch.from_numpy((offsets + np.uint32(start)).view(np.float32))
        # Huge angles are our slow path, and ATen's quick one.
        precise = getattr(torch if name in ("sin", "cos", "tan") else myops, name)(x.double())
        rounded = precise.float().numpy()
        atens = (0.0, 0.0)
        if start // CHUNK // step % ATEN_EVERY == 0:
            independent = getattr(torch, name)(x.double())
            torch.testing.assert_close(
                precise, independent, rtol=1e-14, atol=1e-300, equal_nan=True
            )
            atens = _float32_error(x, getattr(torch, name)(x), precise, rounded)
        yield [_float32_error(x, getattr(myops, name)(x), precise, rounded), atens]


def _samples(name: str, dtype: torch.dtype, count: int) -> Iterator[list[Tensor]]:
    if dtype.itemsize == 2 and name not in BINARY:
        yield [torch.arange(1 << 16).short().view(dtype)]
        return
    for chunk in range(count // CHUNK):
        any_bits = torch.randint(-(2**63), 2**63 - 1, (CHUNK,)).view(dtype)[:CHUNK]
        x = torch.randn(CHUNK, dtype=torch.float64) * (0.01, 0.5, 1, 3, 20, 300, 1e6)[chunk % 7]
        x = any_bits if chunk % 8 == 7 else x.to(dtype)
        if name != "pow":
            yield [x] if name not in BINARY else [x, x.roll(1) * 2 ** torch.randn(CHUNK).to(dtype)]
            continue
        # Exponents that spread the results over the whole range.
        octaves = torch.empty(CHUNK, dtype=torch.float64).uniform_(-1, 1) * np.log2(
            torch.finfo(dtype).max
        )
        base = (x + chunk % 2).abs()
        yield [base, (octaves / base.double().log2()).to(dtype)]


def sampled(name: str, dtype: torch.dtype, count: int) -> Iterator[list[Worst]]:
    for given in _samples(name, dtype, count):
        right = exact.evaluate(name, dtype, *given)
        both = [ulp_errors(getattr(module, name)(*given), right) for module in (myops, torch)]
        yield [(float(errors.max()), float(given[0][errors.argmax()])) for errors in both]


def _keep(path: Path, key: str, value: float) -> None:
    kept = json.loads(path.read_text()) if path.exists() else {}
    kept[key] = sorted({*kept.get(key, []), value.hex()})
    path.write_text(json.dumps(kept, indent=1, sort_keys=True) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("operators", nargs="*", default=[*TRANSCENDENTAL, *BINARY, *EXACT])
    parser.add_argument(
        "--step", type=int, default=1, help="take every n-th run of 65,536 float32 inputs"
    )
    parser.add_argument("--samples", type=int, default=1 << 22)
    parser.add_argument(
        "--keep-worst", type=Path, metavar="FILE", help="such as tests/pointwise/worst_inputs.json"
    )
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    np.seterr(all="ignore")

    print("{processor}, {instruction set}, torch {torch}\n".format(**facts()))
    print(f"| operator | {' | '.join(map(short, FLOATS))} |\n" + "|---" * 5 + "|")
    beyond = []
    for name in options.operators:
        cells = []
        for dtype in FLOATS:
            is_exhaustive = dtype == torch.float32 and name not in BINARY
            results = (
                every_float32(name, options.step)
                if is_exhaustive
                else sampled(name, dtype, options.samples)
            )
            ours, atens = map(max, zip(*results, strict=True))
            cells.append(f"{ours[0]:.2f} ({atens[0]:.3g})")
            if ours[0] > allowed_ulps(name, dtype):
                beyond.append(f"{name} {short(dtype)}: {ours[0]} ULP at {ours[1].hex()}")
            if options.keep_worst and dtype.itemsize > 2 and name in TRANSCENDENTAL:
                _keep(options.keep_worst, f"{name} {dtype}", ours[1])
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
    if beyond:
        raise SystemExit("beyond the bound:\n" + "\n".join(beyond))


if __name__ == "__main__":
    main()
