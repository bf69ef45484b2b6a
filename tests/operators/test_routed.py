"""The routed tier: our kernel under ATen's derivatives and transforms."""

import pytest
import torch
from torch.nn.functional import logsigmoid

import myops

direct = torch.ops.myops.log_sigmoid_forward.default


def test_both_results_are_atens():
    x = torch.randn(5, 7).T * 30
    ours, theirs = direct(x), torch.ops.aten.log_sigmoid_forward(x)
    torch.testing.assert_close(ours, theirs, check_stride=True)
    assert [t.stride() for t in direct(x.to("meta"))] == [t.stride() for t in theirs]
    torch.library.opcheck(direct, (x,))


def test_atens_transforms_run_above_it():
    x = torch.randn(3, 4).bfloat16()

    def results():
        return torch.vmap(logsigmoid)(x), torch.func.grad(lambda own: logsigmoid(own).sum())(x)

    expected = results()
    myops.stats(reset=True)
    with myops.use(include="logsigmoid"):
        torch.testing.assert_close(results(), expected)
    assert myops.stats() == {"logsigmoid": (2, 0)}


@pytest.mark.parametrize(
    "call",
    [
        lambda x: direct(x.requires_grad_())[0].sum().backward(),
        lambda x: torch.func.jvp(direct, (x,), (x,)),
        lambda x: torch.vmap(direct)(x),
    ],
    ids=["backward", "forward mode", "vmap"],
)
def test_a_direct_call_that_needs_a_transform_says_so(call):
    with pytest.raises(RuntimeError, match=r"myops.logsigmoid.*enable"):
        call(torch.randn(3, 4))
