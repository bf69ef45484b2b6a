"""The model suite under enable(batch_invariant=True), against plain enable(). MiniLM and SmolLM2
are first held to the promise."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

import myops
from benchmarks.cases import Case, Side, is_wanted, short
from benchmarks.models import DTYPES
from benchmarks.workloads import MINI, SMOL, WORKLOADS, load

TARGET = 0.9
LENGTHS = (37, 5, 150, 64, 18)  # the first is followed through the others' company
STEPS = 12

Ways = dict[str, Callable[[], Tensor]]


def _ways(name: str, dtype: torch.dtype) -> Ways:
    """To the outputs of one sequence, of which the first is alone and at once."""
    decodes = name == SMOL
    model = load(name, dtype, "AutoModelForCausalLM" if decodes else "AutoModel")
    sequences = [torch.randint(1000, 20_000, (length,)) for length in LENGTHS]

    def outputs(count: int, side: str = "right", steps: int = 0) -> Tensor:
        tokens = pad_sequence(sequences[:count], batch_first=True, padding_side=side)
        mask = (tokens > 0).long()
        places = (mask.cumsum(1) - 1).clamp(min=0)
        parts, cache, start = [], dict[str, object](), 0
        for end in range(tokens.size(1) - steps, tokens.size(1) + 1):
            given = {"attention_mask": mask[:, :end], "position_ids": places[:, start:end]}
            result = model(tokens[:, start:end], **given, **cache)
            parts.append(result[0][0])
            cache, start = {"past_key_values": result.past_key_values}, end
        return torch.cat(parts)[mask[0].bool()]

    ways: Ways = {
        "alone": partial(outputs, 1),
        "in a batch of 2": partial(outputs, 2),
        "padded on the right": partial(outputs, 5),
        "padded on the left": partial(outputs, 5, "left"),
    }
    if decodes:
        ways["one by one"] = partial(outputs, 1, steps=LENGTHS[0] - 1)
        ways["one by one in a batch"] = partial(outputs, 5, "left", STEPS)
    return ways


@torch.no_grad()
def _differing(ways: Ways) -> list[str]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    alone = ways["alone"]()
    torch.set_num_threads(3)
    found = [name for name, way in ways.items() if not torch.equal(way(), alone)]
    torch.set_num_threads(threads)
    return found


def _check(name: str, dtype: torch.dtype) -> str:
    """Ends the run if the promise is broken."""
    ways = _ways(name, dtype)
    with myops.use(batch_invariant=True):
        if broken := _differing(ways):
            raise SystemExit(f"{name}, {short(dtype)}: other bits {', '.join(broken)}")
    return f"same bits in {len(ways)} ways; ATen's differ in {len(_differing(ways))}"


def cases() -> Iterator[Case]:
    invariant = partial(myops.use, batch_invariant=True)
    checked = {"MiniLM, 8 x 128": MINI, "SmolLM2, prompt of 256": SMOL}
    for workload in WORKLOADS:
        for dtype in DTYPES:
            group = f"{short(dtype)}, batch-invariant"
            if is_wanted(name := f"{workload.name}, {group}"):
                note = _check(checked[workload.name], dtype) if workload.name in checked else ""
                run = workload.call(workload.build(dtype), dtype)
                plain = Side(run, myops.use)
                yield Case(name, run, plain, TARGET, (group, TARGET), context=invariant, note=note)
