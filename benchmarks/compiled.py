"""backend="myops" against plain Inductor."""

from collections.abc import Iterator

import torch

from benchmarks.cases import Case, is_wanted, short
from benchmarks.models import DTYPES
from benchmarks.workloads import WORKLOADS, Judge


def cases() -> Iterator[Case]:
    for workload in WORKLOADS:
        if workload.trains or not workload.name.startswith(("MiniLM", "ResNet")):
            continue
        for dtype in DTYPES:
            if not is_wanted(name := f"{workload.name}, {short(dtype)}, against Inductor"):
                continue
            torch.compiler.reset()
            model = workload.build(dtype)
            ours, plain = (
                workload.call(torch.compile(model, backend=backend), dtype)
                for backend in ("myops", "inductor")
            )
            yield Case(name, ours, plain, 0.97, note=Judge(workload).check(ours(), plain()))
