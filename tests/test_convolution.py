"""Convolution and its gradients, against ATen in float64."""

import random

import pytest
import support
import torch
from convolutions import a_convolution, in_float64, laid_out, significant_strides, small_integers

from myops.testing.inputs import FLOATS

aten, ops = torch.ops.aten, torch.ops.myops
ALL = [True] * 3


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_generated_calls_are_exact(dtype):
    rng = random.Random(str(dtype))
    for _ in range(150 // support.target.thin):
        input, weight, bias, geometry = a_convolution(rng, dtype)
        out = ops.convolution(input, weight, bias, *geometry)
        gradient = laid_out(small_integers(*out.shape, dtype=dtype), rng)
        ours = out, *ops.convolution_backward(gradient, input, weight, None, *geometry, ALL)
        right = (
            aten.convolution(*in_float64(input, weight, bias), *geometry),
            *aten.convolution_backward(*in_float64(gradient, input, weight), None, *geometry, ALL),
        )
        for i, (own, expected) in enumerate(zip(ours, right, strict=True)):
            assert torch.equal(own, expected.to(dtype)), (i, input.shape, input.stride(), weight.shape, weight.stride(), geometry)
