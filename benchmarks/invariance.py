"""The model suite under enable(batch_invariant=True), against plain enable()."""

from collections.abc import Iterator
from functools import partial

import myops
from benchmarks.cases import Case, Side, is_wanted, short
from benchmarks.models import DTYPES
from benchmarks.workloads import WORKLOADS

TARGET = 0.9


def cases() -> Iterator[Case]:
    invariant = partial(myops.use, batch_invariant=True)
    for workload in WORKLOADS:
        for dtype in DTYPES:
            group = f"{short(dtype)}, batch-invariant"
            if is_wanted(name := f"{workload.name}, {group}"):
                run = workload.call(workload.build(dtype), dtype)
                yield Case(
                    name, run, Side(run, myops.use), TARGET, (group, TARGET), context=invariant
                )
