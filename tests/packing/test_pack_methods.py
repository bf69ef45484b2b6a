"""Every public method and property of torch.Tensor, on a packed weight and on a plain twin."""

import contextlib
import copy
import operator
import re

import numpy as np
import pytest
import torch
from packed_models import Conv1D, packed_copy
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

SIDE = 32  # square, so that the methods of linear algebra have something to do

LAYERS = {
    "float32": (lambda: nn.Linear(SIDE, SIDE), None),
    "float64": (lambda: nn.Linear(SIDE, SIDE).double(), None),
    "bfloat16": (lambda: nn.Linear(SIDE, SIDE).bfloat16(), None),
    "float16": (lambda: Conv1D(SIDE, SIDE).half(), None),
    "convolution": (lambda: nn.Conv2d(3, 5, 3).to(memory_format=torch.channels_last), None),
    "int8": (lambda: nn.Linear(SIDE, SIDE), "int8"),
    "int4": (lambda: Conv1D(SIDE, SIDE).bfloat16(), "int4"),
}

OPERATORS = """abs add and array bool contains copy deepcopy dlpack eq float floordiv format
    ge getitem iadd idiv ifloordiv imod imul int invert ipow isub iter itruediv len matmul
    mod mul neg pos pow radd reversed rmatmul rpow rsub rtruediv setitem sub truediv"""
NAMES = [name for name in dir(Tensor) if not name.startswith("_")]
NAMES += [f"__{name}__" for name in OPERATORS.split() if hasattr(Tensor, f"__{name}__")]

# Their results are addresses, or memory that nothing has written.
UNEQUAL = {"data_ptr", "const_data_ptr", "new", "new_empty", "new_empty_strided"}
# These run on our kernels, or show quantized values that a 16-bit dtype had rounded.
NEAR = {"matmul", "mv", "__matmul__", "__rmatmul__", "float", "half"}


def argument_lists(weight):
    """A method gets those that the plain tensor accepts."""
    other = torch.linspace(0.1, 0.9, weight.numel()).view(weight.shape).to(weight.dtype)
    rows, mask = torch.tensor([2, 0]), other > 0.5
    places = torch.zeros(1, *weight.shape[1:], dtype=torch.long)
    return [
        (),
        (other,),
        (1,),
        (0.5,),
        (0, 1),
        (other, other),
        (other, 0.5),
        (mask, 0.5),
        (mask, other),
        (rows,),
        (0, rows),
        (0, 1, 2),
        (0, rows, 0.5),
        (0, rows, other[:2]),
        (0, places),
        (0, places, other),
        (0, places, other, "sum"),
        (0, rows, other[:2], "amax"),
        ((rows,), other[:2]),
        (rows, other.flatten()[:2]),
        (other[0], 0, 1),
        (other[0], other[0]),
        (other[None], other[None]),
        ((2, 2),),
        ((2, 2), 3),
        ((2, 2), (1, 3)),
        (tuple(weight.shape),),
        (tuple(reversed(range(weight.dim()))),),
        (torch.float64,),
        (torch.int16,),
        ("cpu",),
        (lambda x: x * 2,),
        (other, operator.add),
        (other, other, lambda x, y, z: x + y * z),
        (nn.Parameter,),
        ({},),
        ("",),
        (other[0, 0].flatten()[:1].expand(weight.size(-1)),),
        (2, 0, 0.1),
        (0, (1, -1)),
        ((1, len(weight) - 1),),
        (mask,),
    ]


def outcome(name, tensor, arguments):
    torch.default_generator.manual_seed(0)
    found = getattr(tensor, name)
    return found(*tree_map_only(Tensor, Tensor.clone, arguments)) if callable(found) else found


def comparable(result):
    if isinstance(result, np.ndarray):
        result = torch.tensor(result)
    if isinstance(result, Tensor):
        dense = result if result.layout is torch.strided else result.to_dense()
        return dense.detach().clone()
    if isinstance(result, tuple | list) or hasattr(result, "__next__"):
        return list(map(comparable, result))
    if isinstance(result, torch.TypedStorage | torch.UntypedStorage):
        return result.nbytes(), result.is_shared()
    return result if isinstance(result, bool | int | float | complex | None) else repr(type(result))


def assert_agree(got, expected, tolerance=0):
    if isinstance(expected, list):
        for ours, theirs in zip(got, expected, strict=True):
            assert_agree(ours, theirs, tolerance)
    elif isinstance(expected, Tensor):
        pair = [torch.view_as_real(own) if own.is_complex() else own for own in (got, expected)]
        margin = tolerance and tolerance * expected.abs().max().item()
        torch.testing.assert_close(*pair, rtol=0, atol=margin, equal_nan=True)
    else:
        assert got == expected


def agrees(name, layer, reach, values, arguments):
    """None if the plain tensor refuses these arguments, and False if we do."""
    twin = nn.Parameter(values.clone(), layer.weight.requires_grad)
    try:
        expected = comparable(outcome(name, reach(twin, twin.detach), arguments))
    except Exception:
        return None
    own = copy.deepcopy(layer)
    try:
        got = outcome(name, reach(own.weight, lambda: own.state_dict()["weight"]), arguments)
        got = comparable(got)
    except RuntimeError as error:
        assert re.match("myops.pack: .*a packed weight (cannot|has no gradient)", str(error))
        assert torch.equal(own.weight.unpack(), values)
        return False
    if name not in UNEQUAL:
        assert_agree(got, expected, 0.02 if name in NEAR else 0)
    assert_agree(own.weight.unpack(), twin.detach())
    return True


SUBJECTS = {
    "frozen": lambda parameter, _: parameter,
    "trainable": lambda parameter, _: parameter,
    "state": lambda _, state: state(),
}
CASES = [(kind, "frozen") for kind in LAYERS]
CASES += [
    ("float32", "trainable"),
    ("int8", "trainable"),
    ("float16", "state"),
    ("convolution", "state"),
]


@pytest.mark.slow
@pytest.mark.parametrize("kind, subject", CASES)
def test_each_agrees_or_names_the_cause(kind, subject):
    make, weights = LAYERS[kind]
    layer = packed_copy(make(), weights=weights).requires_grad_(subject == "trainable")
    values, agreed, refused = layer.weight.unpack(), set(), set()
    candidates = argument_lists(values)
    for name in NAMES:
        results = []
        for arguments in candidates if callable(getattr(Tensor, name)) else [()]:
            try:
                results.append(agrees(name, layer, SUBJECTS[subject], values, arguments))
            except Exception as error:
                raise AssertionError(f"{name}{arguments}") from error
            if len(results) - results.count(None) == 2:
                break
        agreed |= {name} if True in results else set()
        refused |= {name} if False in results else set()
    assert len(agreed) > (380 if subject == "trainable" else 510) and len(refused) < 25, refused


@pytest.mark.parametrize("kind", ["float32", "int8"])
def test_no_method_of_its_storage_ends_the_process(kind):
    make, weights = LAYERS[kind]
    layer = packed_copy(make(), weights=weights)
    values, stranger = layer.weight.unpack(), torch.ones(1)
    stranger.data = layer.weight.data
    assert not stranger.is_shared()
    for get in (Tensor.untyped_storage, Tensor.storage):
        for name in dir(get(layer.weight)):
            for arguments in [(), (0,), (torch.UntypedStorage(values.nbytes),)]:
                if not name.startswith("_") and name != "from_file":
                    with contextlib.suppress(Exception):
                        getattr(get(layer.weight.data), name)(*arguments)
    assert torch.equal(layer.weight, values)
