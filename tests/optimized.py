"""Helpers for the tests of myops.optimize."""

import contextlib
import warnings

import torch

from myops.inference import results


@contextlib.contextmanager
def natively():
    """A call that runs eagerly fails."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "myops.optimize")
        yield


def tensors_in(result):
    tensors = []
    results.take_apart(result, tensors)
    return tensors


def assert_alike(got, expected, tolerance=2e-5):
    assert type(got) is type(expected)
    for ours, theirs in zip(tensors_in(got), tensors_in(expected), strict=True):
        scale = float(theirs.abs().max()) if theirs.numel() and theirs.is_floating_point() else 0
        torch.testing.assert_close(ours, theirs, rtol=0, atol=tolerance * scale)


def calls_in(function, *args, **kwargs):
    """The names of our operators that run, each with the size of its first argument."""
    with torch.profiler.profile(record_shapes=True) as profile:
        function(*args, **kwargs)
    return [
        (event.name.partition("::")[2], event.input_shapes[0])
        for event in profile.events()
        if event.name.startswith(("myops::", "_myops::")) and event.input_shapes
    ]


def names_in(function, *args, **kwargs):
    """Of our operators that run. The profiler cannot take a packed weight's sizes."""
    with torch.profiler.profile() as profile:
        function(*args, **kwargs)
    names = (event.name.partition("::") for event in profile.events())
    return [name for space, _, name in names if space in ("myops", "_myops")]


def most_rows_in(function, *args, **kwargs):
    """That any linear layer gets."""
    calls = calls_in(function, *args, **kwargs)
    return max(torch.Size(size[:-1]).numel() for name, size in calls if "linear" in name)


def masks(length):
    """Padded on the right, on the left, with holes, and not at all. One shows a single token."""
    place = torch.arange(length)
    rows = place < length // 2, place >= length // 3, place % 3 != 1, place >= 0, place < 1
    return torch.stack(rows).long()
