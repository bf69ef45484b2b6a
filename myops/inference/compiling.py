"""From a call to its program: export, and then load from the cache or build."""

import functools
import itertools
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from myops.inference import cache, progress, tracing
from myops.inference.arguments import CannotCompile, first_line
from myops.inference.guards import Guard
from myops.inference.program import Program, Request

_MOST_PROGRAMS = 16  # a model that needs more specializes on something that keeps changing

lock = threading.RLock()  # torch's compilers keep their state in globals


def check_count(programs: int) -> None:
    if programs >= _MOST_PROGRAMS:
        raise CannotCompile(f"the model has needed {_MOST_PROGRAMS} graphs for its arguments")


def _library(trace: tracing.Trace, request: Request, name: str) -> tuple[Path, cache.Manifest]:
    folder = cache.folder_for(trace.fingerprint(), request, torch.get_default_dtype())
    for library, manifest in cache.entries(folder):
        if Guard(manifest.guard).holds(trace.sizes):
            return library, manifest
    from myops.inference import building  # which takes a second to import

    building.check_compiler()
    with progress.shown(name):
        return cache.add(folder, functools.partial(building.build, trace, request))


@torch.inference_mode(False)
@torch.no_grad()
def program_for(
    model: nn.Module,
    structure: Any,
    tensors: list[Tensor],
    request: Request,
    earlier: Sequence[Program],
    constants: dict[str, Tensor] | None,
    general: list[Tensor] | None = None,
) -> Program:
    """`earlier` has the programs for this structure, of which none serves these tensors.
    `general` has examples to try first."""
    sizes, failure = tracing.sizes_of(tensors), None
    with progress.quietly():
        for examples in itertools.chain(
            [general] if general else [], tracing.examples_for(tensors)
        ):
            if any(known.serves(tracing.sizes_of(examples)) for known in earlier):
                continue
            try:
                trace = tracing.trace(model, structure, examples, not earlier, constants)
            except CannotCompile:
                raise
            except Exception as error:
                failure = error
                continue
            if not trace.guard.holds(sizes):
                continue
            if trace.assigned:
                raise CannotCompile(f"the model keeps a state in {trace.assigned}")
            try:
                program = Program(trace, request, *_library(trace, request, model._get_name()))
            except CannotCompile:
                raise
            except Exception as error:
                raise CannotCompile(f"its graph does not compile ({first_line(error)})") from error
            if program.serves(sizes):
                return program
    cause = f" ({first_line(failure)})" if failure else " for these sizes"
    raise CannotCompile(f"the model does not export{cause}") from failure
