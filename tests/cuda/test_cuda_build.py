"""What a build with CUDA shows even without a GPU. Other builds do not collect this file."""

import contextlib
import itertools

import pytest
import support
import torch

import myops
from myops.policy import reason_to_leave

_SQUARE = torch.empty(64, 64, device="meta")


def test_a_gpu_that_cannot_run_our_code_is_left_to_aten():
    absent = f"cuda:{torch.cuda.device_count()}"
    reason = reason_to_leave(torch.ops.myops.mm.default, [_SQUARE.int()] * 2, device=absent)
    assert reason == "the build has no code for this GPU"


def test_tunable_products_are_left_to_aten(monkeypatch):
    monkeypatch.setenv("PYTORCH_TUNABLEOP_ENABLED", "1")
    done = support.python("""
        import torch, myops.policy
        for dtype in (torch.float32, torch.int32):
            given = [torch.empty(64, 64, dtype=dtype, device="meta")] * 2
            on_gpu = {"device": "cuda", "cuda": True, "features": ["avx2", "myops:avx2"]}
            print(myops.policy.reason_to_leave(torch.ops.myops.mm.default, given, **on_gpu))
    """)
    assert done.stdout.splitlines() == ["TunableOp is enabled", "None"]


def as_if_on_gpu(op, *given):
    """Takes CPU tensors the way of CUDA ones, as far as the routes."""
    keys = torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA)
    return op.redispatch(keys.add(torch._C.DispatchKey.BackendSelect), *given)


def test_batch_invariance_says_that_it_is_for_the_cpu():
    done = support.python("""
        import sys
        sys.path.insert(0, "cuda")
        import myops, torch, test_cuda_build
        myops.enable(cuda=True, batch_invariant=True)
        for _ in range(2):
            assert test_cuda_build.as_if_on_gpu(torch.ops.aten.neg.default, torch.ones(1)) == -1
    """)
    assert done.stderr.count("holds on the CPU only") == 1


def kernel():
    table = torch._C._dispatch_dump_table("aten::bmm").splitlines()
    return next(line for line in table if line.startswith("CUDA:"))


@pytest.mark.skipif("ATen/Register" in kernel(), reason="this torch has no override of its own")
def test_torchs_own_bmm_survives_in_any_order():
    from torch._native import registry

    def set_theirs(is_on):
        change = registry.reenable_op_overrides if is_on else registry.deregister_op_overrides
        change(**{("enable" if is_on else "disable") + "_op_symbols": "bmm"})

    def set_ours(is_on):
        myops.enable(cuda=True) if is_on else myops.disable()

    with_override = kernel()
    set_theirs(False)
    kernels = {False: kernel(), True: with_override}
    assert kernels[False] != kernels[True]
    for order in itertools.permutations([set_theirs, set_ours] * 2):
        is_on = {set_theirs: False, set_ours: False}
        for switch in order:
            is_on[switch] ^= True
            switch(is_on[switch])
            assert kernel() == kernels[is_on[set_theirs]]
    set_theirs(True)
    myops.stats(reset=True)
    with myops.use(cuda=True), contextlib.suppress(RuntimeError):  # ATen wants real CUDA tensors
        as_if_on_gpu(torch.ops.aten.bmm.default, *torch.ones(2, 1, 1, 1))
    assert ("bmm", "float32", "another library overrides it") in myops.explain()
