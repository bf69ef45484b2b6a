"""Small random programs: what the back end's passes rewrite, and then whatever may depend on where
their results lie. `python tests/random_graphs.py 50` checks that many groups of them."""

import random
import sys

import torch
from packed_models import packed_copy
from torch import Tensor, nn
from torch.nn import functional

SIDE = 16


@torch.library.custom_op("random_graphs::in_memory_order", mutates_args=())
def in_memory_order(x: Tensor) -> Tensor:
    """As a kernel that trusts its strides does."""
    steps = [abs(step) if size > 1 else 0 for size, step in zip(x.shape, x.stride(), strict=True)]
    return (x * sum(step * (i + 1) for i, step in enumerate(steps)) / 999).contiguous()


in_memory_order.register_fake(lambda x: x.new_empty(x.shape))


@torch.library.custom_op("random_graphs::double_", mutates_args=["x"])
def double_(x: Tensor) -> None:
    x.mul_(2)


class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.ModuleList(nn.Linear(SIDE, SIDE) for _ in range(3))
        self.dense, self.norm = nn.Conv2d(SIDE, SIDE, 3, padding=1), nn.BatchNorm2d(SIDE)
        self.depthwise = nn.Conv2d(SIDE, SIDE, 3, padding=1, groups=SIDE)
        self.norm.running_var.uniform_(0.5, 2)


def rotated(x):
    angles = x[0, 0].detach()
    return (
        x * angles.cos() + torch.cat([-x[..., SIDE // 2 :], x[..., : SIDE // 2]], -1) * angles.sin()
    )


def attended(layers, x):
    key, value = (layer(x).transpose(1, 2).contiguous() for layer in layers.linear[1:])
    result = functional.scaled_dot_product_attention(x.transpose(1, 2), key, value)
    return [result, key]


# Each takes a tensor of 2 x SIDE x 4 x SIDE.
SOURCES = {
    "neighbours": lambda own, x: [layer(x) for layer in own.linear],
    "residual": lambda own, x: [x.mT.contiguous().mT + own.linear[0](x).relu()],
    "gate": lambda own, x: [functional.silu(own.linear[0](x)) * own.linear[1](x)],
    "folded": lambda own, x: [own.norm(own.dense(x)).relu()],
    "depthwise": lambda own, x: [own.depthwise(y := own.dense(x) + x), y],
    "rotary": lambda own, x: [rotated(own.linear[0](x).transpose(1, 2))],
    "attention": attended,
}


def written(write):
    def step(x, flag, buffer):
        write(x)
        return x

    return step


def into_the_buffer(x, flag, buffer):
    buffer[torch.arange(2)] = x.flatten()[: 2 * SIDE].view(2, SIDE)
    return x


STEPS = {
    "transpose": lambda x, *_: x.transpose(0, -1),
    "slice": lambda x, *_: x[..., : max(x.size(-1) - 2, 2)],
    "split": lambda x, *_: x.chunk(2, -1)[0] if x.size(-1) > 3 else x,
    "reshape": lambda x, *_: x.reshape(2, -1),
    "unsqueeze": lambda x, *_: x[:, None].transpose(0, 1)[0],
    "sin": lambda x, *_: x.sin(),
    "gelu": lambda x, *_: functional.gelu(x),
    "softmax": lambda x, *_: x.softmax(-1),
    "cat": lambda x, *_: torch.cat([x, x + 1], -1),
    "clone": lambda x, *_: x.clone(),
    "index_put": written(lambda x: x.__setitem__(torch.tensor([1]), 0)),
    "fill": written(lambda x: x[..., 1].fill_(3)),
    "add_": written(lambda x: x.add_(1)),
    "scatter_": written(lambda x: x.scatter_(0, torch.zeros_like(x[:1], dtype=torch.long), 2.0)),
    "custom write": written(double_),
    "buffer": into_the_buffer,
    "custom read": lambda x, *_: in_memory_order(x),
    "as_strided": lambda x, *_: x.as_strided((4, 10), (7, 2)) * 2,
    "bits": lambda x, *_: (x.view(torch.int32) & -(1 << 31)).view(torch.float32) + x,
    "cond": lambda x, flag, _: torch.cond(flag, lambda y: y.cos(), lambda y: y.sin(), (x,)),
    "loop": lambda x, *_: torch.while_loop(
        lambda i, _: i < 2, lambda i, y: (i + 1, y * 0.5), (torch.tensor(0), x.clone())
    )[1],
}


def a_program(rng):
    """A source, and some steps for each of its results."""
    steps = [rng.choices(list(STEPS), k=rng.randint(0, 3)) for _ in range(3)]
    return rng.choice(list(SOURCES)), steps


def run(programs, layers, inputs, flag):
    results = []
    for (source, chains), (x, buffer) in zip(programs, inputs, strict=True):
        for value, chain in zip(SOURCES[source](layers, x), chains, strict=False):
            for step in chain:
                value = STEPS[step](value, flag, buffer)
            results.append(value)
    return results


def fault(programs, layers, backend):
    """How the compiled programs differ from the eager ones, if they do."""

    def outcome(function):
        torch.default_generator.manual_seed(0)
        inputs = [(torch.randn(2, SIDE, 4, SIDE), torch.zeros(3, SIDE)) for _ in programs]
        return function(programs, layers, inputs, torch.tensor(True)), inputs

    torch.compiler.reset()
    expected = outcome(run)
    try:
        got = outcome(torch.compile(run, backend=backend, fullgraph=True))
    except Exception as error:
        return f"raises: {error}"
    try:
        torch.testing.assert_close(got, expected, rtol=1e-4, atol=1e-4)
    except AssertionError as error:
        return f"gives other values: {error}"
    pairs = zip(got[0], expected[0], strict=True)
    return None if all(a.stride() == b.stride() for a, b in pairs) else "gives other strides"


@torch.no_grad()
def check(seed, count=10):
    """Returns the programs that Inductor gets wrong by itself, on plain layers."""
    rng = random.Random(seed)
    torch.manual_seed(seed)
    plain, programs = Layers().eval(), [a_program(rng) for _ in range(count)]
    packed, excused = packed_copy(plain), []
    # Together, since each compilation takes seconds.
    for program in programs if fault(programs, packed, "myops") else ():
        if ours := fault([program], packed, "myops"):
            theirs = fault([program], plain, "inductor") or ""
            assert ours.partition(":")[0] == theirs.partition(":")[0], (program, ours)
            excused.append((program, ours))
    return excused


if __name__ == "__main__":
    for seed in range(int(sys.argv[1])):
        print(seed, [(program, ours[:60]) for program, ours in check(seed)], flush=True)
