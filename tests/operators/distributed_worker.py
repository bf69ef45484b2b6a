"""One of two gloo ranks: python -m operators.distributed_worker RANK STORE_FILE"""

import copy
import gc
import itertools
import sys

import samples
import support
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.tensor import (
    DTensor,
    Partial,
    Replicate,
    Shard,
    distribute_tensor,
    init_device_mesh,
)
from torch.distributed.tensor.debug import CommDebugMode
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

import myops
from myops import catalogue


def every_overload(mesh):
    for case in samples.cases(lambda op: samples.name_of(op) not in ("empty", "normal")):
        function, tensors = samples.as_function(case.values[0])
        expected = function(*tensors)
        for dims in itertools.islice(
            itertools.cycle([(0, 0, 0, 0), (-1, -1, 0, -1), (None, 0, -1, None)]), 3
        ):
            placements = [
                Replicate() if d is None or not t.dim() else Shard(d % t.dim())
                for t, d in zip(tensors, dims, strict=False)
            ]
            given = [
                distribute_tensor(t, mesh, [p]) for t, p in zip(tensors, placements, strict=True)
            ]
            try:
                torch.testing.assert_close(function(*given).full_tensor(), expected)
            except Exception as error:
                raise AssertionError(f"{case.id} with {placements}") from error


def local_part(whole, kind):
    if kind in ("max", "min"):
        is_elsewhere = torch.arange(whole.numel()).view(whole.shape) % 2 == dist.get_rank()
        return whole + is_elsewhere * (-3 if kind == "max" else 3)
    return whole * (0.25, 0.75)[dist.get_rank()] * (2 if kind == "avg" else 1)


def copy_in_parts(tensor):
    """clone() would reduce a partial DTensor."""
    if not isinstance(tensor, DTensor):
        return tensor.clone()
    return DTensor.from_local(tensor.to_local().clone(), tensor.device_mesh, tensor.placements)


def partial_values(mesh):
    """Whatever ATen can do with them, in place too, and with the right values."""
    checked = 0
    for case in samples.cases(lambda op: samples.name_of(op) not in ("empty", "normal")):
        overload = case.values[0]
        twin = catalogue.aten_twin(overload)
        if twin is None or catalogue.is_out(overload) or "bitwise" in case.id:
            continue
        for kind, count in itertools.product(("sum", "avg", "max", "min"), (1, 3)):
            outcomes = []
            for run in (twin, overload):
                torch.manual_seed(0)
                function, tensors = samples.as_function(overload, run=run, copy=copy_in_parts)
                given = [
                    DTensor.from_local(local_part(t, kind), mesh, [Partial(kind)])
                    if i < count
                    else DTensor.from_local(t, mesh, [Replicate()])
                    for i, t in enumerate(tensors)
                ]
                try:
                    outcomes.append(function(*given).full_tensor())
                except (RuntimeError, AssertionError) as error:
                    outcomes.append(error)
            theirs, ours = outcomes
            where = f"{case.id} with {count} of Partial({kind})"
            if isinstance(ours, Exception):
                assert overload._schema.is_mutable, f"{where}: {ours}"
                is_right = torch.is_tensor(theirs) and torch.allclose(theirs, function(*tensors))
                assert not is_right, f"{where}: {ours}"
            else:
                assert torch.allclose(ours, function(*tensors)), where
                checked += overload._schema.is_mutable
    assert checked > 30


def integers_stay_integers(mesh):
    whole = torch.arange(16).view(4, 4) * 2 + 1
    same, rows, columns = (
        distribute_tensor(whole, mesh, [p]) for p in (Replicate(), Shard(0), Shard(1))
    )
    parts = DTensor.from_local(whole, mesh, [Partial()])
    for got, expected in (
        (myops.add(parts, same), 3 * whole),
        (myops.cat([same, parts]), torch.cat([whole, 2 * whole])),
        (myops.addmm(same, columns, rows), whole + whole @ whole),
    ):
        torch.testing.assert_close(got.full_tensor(), expected)


def numbers_are_not_confused(mesh):
    x = distribute_tensor(torch.arange(4), mesh, [Shard(0)])
    assert [myops.mul(x, n).dtype for n in (2, 2.5)] == [torch.int64, torch.float32]
    modes = (None, "floor")
    assert [myops.div(x, 2, rounding_mode=m).dtype for m in modes] == [torch.float32, torch.int64]


def our_operators_in_a_parallel_mlp(mesh):
    x, first, second = (
        torch.randn(shape, dtype=torch.float64) for shape in ((5, 6), (6, 8), (8, 3))
    )

    def run(x, first, second):
        return myops.mm(myops.tanh(myops.mm(x, first.requires_grad_())), second)

    placed = [
        distribute_tensor(t, mesh, [p])
        for t, p in ((x, Replicate()), (first, Shard(1)), (second, Shard(0)))
    ]
    with CommDebugMode() as traffic:
        result = run(*placed)
    assert traffic.get_total_counts() == 0 and result.placements[0].is_partial()
    expected = run(x, first, second)
    torch.testing.assert_close(result.full_tensor(), expected)
    result.full_tensor().square().sum().backward()
    expected.square().sum().backward()
    torch.testing.assert_close(placed[1].grad.full_tensor(), first.grad)


def unchanged_programs(mesh):
    model, x = (
        nn.Sequential(nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, 4)).double(),
        torch.randn(10, 6).double(),
    )
    sharded = parallelize_module(
        copy.deepcopy(model), mesh, {"0": ColwiseParallel(), "2": RowwiseParallel()}
    )
    replicated = nn.parallel.DistributedDataParallel(copy.deepcopy(model))

    def step(own, batch):
        own(batch).square().mean().backward()
        torch.optim.SGD(own.parameters(), 0.1).step()
        return [p.full_tensor() if isinstance(p, DTensor) else p for p in own.parameters()]

    expected = step(model, x)
    for own, batch in ((sharded, x), (replicated, x.chunk(2)[dist.get_rank()])):
        myops.stats(reset=True)
        with myops.use():
            got = step(own, batch)
        torch.testing.assert_close(got, expected)
        assert myops.stats()["mm"][0] >= 3


if __name__ == "__main__":
    gc.set_threshold(support.GC_THRESHOLD)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    dist.init_process_group("gloo", f"file://{sys.argv[2]}", rank=int(sys.argv[1]), world_size=2)
    for check in (
        our_operators_in_a_parallel_mlp,
        unchanged_programs,
        every_overload,
        partial_values,
        integers_stay_integers,
        numbers_are_not_confused,
    ):
        check(init_device_mesh("cpu", (2,)))
    dist.barrier()
    dist.destroy_process_group()
