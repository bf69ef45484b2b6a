"""Generated calls against ATen and the exact result: python tests/differential.py COUNT [FIRST]"""

import collections
import random
import sys
import warnings

import routed_calls
import support
import torch
from calls import Call, arity, check

import myops
from myops.testing import inputs
from myops.testing.subjects import subjects

NAMES = (*support.POINTWISE, *support.PRODUCTS, *["add", "div", "pow", "clamp", "cat", "addmm"] * 3)
NUMBERS = (
    0, 1, 2, 3, -1, -2, -7, 63, 300, 70000, 2**40, True,
    0.5, -0.5, 2.0, -0.0, 0.1, 1e-50, 1e300, 2j, 1.5 - 1j,
)  # fmt: skip
SIZES = (0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 5, 9, 17)


def _tensor(rng, shape, dtype, special):
    if rng.random() < 0.01:
        shape = [rng.choice(SIZES) for _ in range(rng.randint(0, 3))]
    return inputs.tensor(rng, shape, dtype, rng.choice(inputs.LAYOUTS), special=special)


def _broadcast(rng, shape):
    if rng.random() < 0.6:
        return shape
    return [1 if rng.random() < 0.3 else size for size in shape[rng.randint(0, len(shape)) :]]


def _options(rng, name, dtype):
    keys = {
        "add": ["alpha"],
        "sub": ["alpha"],
        "addcmul": ["value"],
        "addcdiv": ["value"],
        "match": ["gain"],
    }
    keys = keys.get(name, ["alpha", "beta"] if "add" in name else [])
    choices = (
        0,
        1,
        2,
        -3,
        *((0.25, -1.5) if support.is_inexact(dtype) else ()),
        *((1 - 2j,) if dtype.is_complex else ()),
    )
    options = {key: rng.choice(choices) for key in keys if rng.random() < 0.5}
    if name == "div" and rng.random() < 0.6:
        options["rounding_mode"] = rng.choice(("floor", "trunc"))
    return options


def _arguments(rng, name, dtype):
    """The arguments, and the result's shape if they are valid."""
    mixing = 0.02 if name in support.PRODUCTS else 0.3

    def some_dtype():
        return rng.choice(inputs.DTYPES) if rng.random() < mixing else dtype

    if name in support.PRODUCTS:
        sizes = {letter: rng.choice(SIZES) for letter in "bmnk"}
        terms = subjects()[name].signature.split(",")
        shapes = [[sizes[letter] for letter in term.lstrip("?")] for term in terms]
        result = subjects()[name].record.result_dims
        if terms[0].startswith("?"):
            shapes[0] = _broadcast(rng, shapes[0])
        return [_tensor(rng, shape, some_dtype(), False) for shape in shapes], [
            sizes[letter] for letter in result
        ]
    shape = [rng.choice(SIZES) for _ in range(rng.choice((0, 1, 1, 2, 2, 3, 4)))]
    special = rng.random() < 0.4
    if name == "cat":
        dim = rng.randint(-len(shape), max(len(shape) - 1, 0))
        shapes = [list(shape) for _ in range(rng.randint(1, 4))]
        for own in shapes if shape else ():
            own[dim] = rng.choice(SIZES)
        if shape:
            shape[dim] = sum(own[dim] for own in shapes)
        return [[_tensor(rng, own, some_dtype(), special) for own in shapes], dim], shape
    # Complex products of the largest values overflow in ways that no standard settles.
    dtypes = [some_dtype() for _ in range(arity(name))]
    special = special and not (arity(name) > 1 and any(own.is_complex for own in dtypes))
    given = [
        _tensor(rng, _broadcast(rng, shape) if i else shape, own, special)
        for i, own in enumerate(dtypes)
    ]
    takes_numbers = any("Scalar" in op.name() for op in subjects()[name].record.overloads)
    if name == "lerp" and rng.random() < 0.3:
        given[-1] = rng.choice(NUMBERS[:-2] if special else NUMBERS)
    elif name != "lerp" and (takes_numbers or name == "clamp") and rng.random() < 0.3:
        takes_number_first = name in ("pow", "remainder") or name.startswith("bitwise")
        for i in [0] if takes_number_first and rng.random() < 0.3 else range(1, len(given)):
            given[i] = rng.choice(NUMBERS[:-2] if special else NUMBERS)
    elif arity(name) > 1 and rng.random() < 0.1:
        given[-1] = _alias(rng, given[0], given[-1].shape)
    return given, shape


def _alias(rng, tensor, shape):
    """`tensor` itself, or a view with `shape` into its storage if that has room."""
    if rng.random() < 0.4:
        return tensor
    like = inputs.tensor(rng, shape, tensor.dtype, rng.choice(inputs.LAYOUTS[:5]))
    spare = (
        tensor.untyped_storage().nbytes() - like.untyped_storage().nbytes()
    ) // tensor.element_size()
    return tensor if spare < 0 else tensor.as_strided(shape, like.stride(), rng.randint(0, spare))


def generate(seed):
    rng = random.Random(seed)
    name, dtype = rng.choice(NAMES), rng.choice(inputs.DTYPES)
    arguments, shape = _arguments(rng, name, dtype)
    call = Call(name, arguments, _options(rng, name, dtype))
    form = rng.random()
    if form < 0.2 and hasattr(myops, name + "_") and torch.is_tensor(arguments[0]):
        call.in_place = True
    elif form < 0.3:
        call.out = _alias(rng, rng.choice(call.tensors()), shape)
    elif form < 0.55:
        out_dtype = rng.choice(inputs.DTYPES) if rng.random() < 0.3 else dtype
        call.out = _tensor(rng, [0] if rng.random() < 0.3 else shape, out_dtype, False)
    return call


def run(seeds):
    """Returns how many calls gave a result, and the failures."""
    results, failures = 0, []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for seed in seeds:
            try:
                if seed % 5 == 4:
                    results += routed_calls.check(routed_calls.generate(random.Random(seed)))
                else:
                    results += check(generate(seed))
            except AssertionError as error:
                failures.append(f"seed {seed}: {error}")
    return results, failures


if __name__ == "__main__":
    torch.set_num_threads(1)
    count, first = int(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 0
    results, failures = run(range(first, first + count))
    shown = collections.Counter()
    for failure in failures:
        kind = (failure.split()[2], failure.split("\n  in ")[1].split("[")[0].rstrip("_"))
        shown[kind] += 1
        if shown[kind] == 1:
            print(failure)
    print(f"{count} calls: {results} gave results, {len(failures)} failed")
    sys.exit(bool(failures))
