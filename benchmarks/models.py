"""The model suite under enable(), plain and packed, against ATen."""

from collections.abc import Iterator

import torch

import myops
from benchmarks.cases import Call, Case, Side, is_wanted, short
from benchmarks.workloads import WORKLOADS, Judge, Workload

DTYPES = (torch.float32, torch.bfloat16)


def _cases(workload: Workload) -> Iterator[Case]:
    judge, others = None, dict[str, Call | Side]()
    for dtype in DTYPES:
        for way in ("enable()", "packed")[: 1 if workload.trains else 2]:
            group = f"{short(dtype)}, {way}"
            if not is_wanted(name := f"{workload.name}, {group}"):
                continue
            judge = judge or Judge(workload)
            model = workload.build(dtype)
            ours = workload.call(myops.pack(model) if way == "packed" else model, dtype)
            aten = workload.call(workload.build(dtype), dtype)
            if dtype != torch.float32 and not others:
                others = {
                    "ATen in float32": workload.call(workload.build(torch.float32), torch.float32)
                }
            with myops.use():
                output = ours()
            note = judge.check(output, aten())
            yield Case(name, ours, aten, 1, (group, 1.25), others, myops.use, note=note)


def cases() -> Iterator[Case]:
    for workload in WORKLOADS:
        yield from _cases(workload)
