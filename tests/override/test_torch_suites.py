"""PyTorch's samples for all its operators, modules and optimizers, with and without enable().

`--whole-suites` runs every one; otherwise a few samples of our operators and of a tenth of the
other entries run.
"""

import contextlib
import copy
import functools
import itertools
import re
import warnings
import zlib
from dataclasses import dataclass

import pytest
import support
import torch
from torch import Tensor
from torch.nn.parameter import is_lazy
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_modules import module_db
from torch.testing._internal.common_optimizers import optim_db
from torch.utils._pytree import tree_leaves, tree_map_only

import myops
from myops import catalogue
from myops.testing import inputs

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_samples")]

LEAVES_ELEMENTS_UNSET = r"empty|resize"

# Their ends are sums of cosines that cancel, and they have no input that could be jittered.
SIZE_OF_TERMS = {"signal.windows.blackman": 1, "signal.windows.nuttall": 1}


@dataclass
class Outcome:
    tensors: list
    error: str | None
    warnings: set


def outcome_of(function, context):
    torch.manual_seed(0)
    tensors, error = [], None
    with warnings.catch_warnings(record=True) as caught, context():
        warnings.simplefilter("always")
        try:
            tensors.extend(function())
        except Exception as raised:
            error = re.sub(r"0x\w+", "", f"{type(raised).__name__}: {raised}")
    # The rest of a warning names the C++ file.
    texts = {(own.category, str(own.message).partition(" (Triggered")[0]) for own in caught}
    return Outcome([t for t in tree_leaves(tensors) if isinstance(t, Tensor)], error, texts)


def dense(tensor):
    tensor = tensor.detach()
    tensor = tensor if tensor.layout == torch.strided else tensor.to_dense()
    return tensor.to(torch.complex128 if tensor.is_complex() else torch.float64)


def distance(a, b):
    """The largest difference, where equal infinities and NaNs have none."""
    a, b = dense(a), dense(b)
    same = (a == b) | (a.isnan() & b.isnan())
    gaps = (a - b).abs().masked_fill(same, 0).nan_to_num(torch.inf, torch.inf)
    return gaps.max().item() if gaps.numel() else 0


def is_plain(tensor):
    return support.is_inexact(tensor.dtype) and tensor.layout == torch.strided


def widened(tensor):
    return dense(tensor) if is_plain(tensor) else tensor


def jittered(generator, tensor):
    """Off by about one rounding."""
    if not is_plain(tensor):
        return tensor
    noise = torch.randn(tensor.shape, generator=generator, dtype=torch.float64)
    return (dense(tensor) * (1 + noise * torch.finfo(tensor.dtype).eps / 2)).to(tensor.dtype)


def check_values(ours, theirs, run, size_of_terms=0):
    """Within some roundings of ATen's. Else the problem may be ill-conditioned: our error is
    held against ATen's own, on these inputs and on ones that differ by a rounding."""

    @functools.cache
    def references():
        jitter = functools.partial(jittered, torch.Generator().manual_seed(0))
        return [
            outcome_of(functools.partial(run, cast), contextlib.nullcontext).tensors
            for cast in (widened, *[jitter] * 16)
        ]

    for i, (own, other) in enumerate(zip(ours, theirs, strict=True)):
        slack = 0
        if support.is_inexact(own.dtype) and own.numel():
            roundings = {1: 1, 2: 4, 4: 64, 8: 1 << 16}[own.dtype.to_real().itemsize]
            size = dense(other).abs().nan_to_num(0, 0).max().item()
            size = max(size, size_of_terms, torch.finfo(own.dtype).tiny)
            slack = roundings * torch.finfo(own.dtype).eps * size
        if distance(own, other) <= slack:
            continue
        assert all(len(results) == len(ours) for results in references()), f"{own} against {other}"
        right, *nearby = (results[i] for results in references())
        error = min(max(distance(result, right) for result in (other, *nearby)), 1e30)
        assert distance(own, right) <= slack + 4 * error, (
            f"result {i}: {own} against {other}, and precisely {right}"
        )


def compare(name, run):
    """`run(cast)` yields results, having cast its tensors. Returns whether it raised no error."""
    theirs, ours = (
        outcome_of(lambda: run(lambda t: t), context)
        for context in (contextlib.nullcontext, myops.use)
    )
    assert ours.error == theirs.error
    assert ours.warnings == theirs.warnings
    for own, other in zip(ours.tensors, theirs.tensors, strict=True):
        assert (own.shape, own.dtype, own.layout) == (other.shape, other.dtype, other.layout)
        if own.layout == torch.strided and own.numel():
            steps = zip(own.shape, own.stride(), other.stride(), strict=True)
            assert all(a == b or size == 1 for size, a, b in steps), (own.stride(), other.stride())
    if not re.search(LEAVES_ELEMENTS_UNSET, name):
        check_values(ours.tensors, theirs.tensors, run, SIZE_OF_TERMS.get(name, 0))
    return ours.error is None


def copied(values, cast, needs_gradients=False):
    def own(tensor):
        is_dense = tensor.layout == torch.strided and not tensor.is_quantized
        fresh = cast(inputs.replica(tensor) if is_dense else tensor.detach().clone())
        return fresh.requires_grad_(needs_gradients and tensor.requires_grad)

    return tree_map_only(Tensor, own, values)


def uneven(result):
    if not is_plain(result):
        return torch.ones_like(result)
    weights = [(1, 0.5, 2)[i % 3] for i in range(result.numel())]
    return torch.tensor(weights, dtype=result.dtype).view(result.shape)


def gradients(results, leaves):
    results, leaves = (
        [t for t in tree_leaves(own) if isinstance(t, Tensor) and t.requires_grad]
        for own in (results, leaves)
    )
    if not results or not leaves:
        return []
    # Under equal weights, the gradients of a softmax or a norm would be rounding errors alone.
    weights = [uneven(result) for result in results]
    return torch.autograd.grad(results, leaves, weights, allow_unused=True)


def chosen(entries, name_of):
    return [
        pytest.param(entry, id=name_of(entry))
        for entry in entries
        if support.target.whole_suites
        or name_of(entry) in catalogue.records()
        or zlib.crc32(name_of(entry).encode()) % 10 == 0
    ]


def some(samples):
    return samples if support.target.whole_suites else itertools.islice(samples, 0, 12, 4)


def taken():
    """The operators of which we have taken a call since the test began."""
    return {name for name, (calls, _) in myops.stats().items() if calls}


@pytest.fixture(autouse=True)
def fresh_counts():
    myops.stats(reset=True)


@pytest.fixture(autouse=True)
def every_warning():
    torch.set_warn_always(True)
    yield
    torch.set_warn_always(False)


def call(function, sample, has_gradients=False):
    def run(cast):
        first, rest, options = copied(
            (sample.input, sample.args, sample.kwargs), cast, has_gradients
        )
        results = function(first, *rest, **options)
        yield results
        if sample.output_process_fn_grad and has_gradients:
            results = sample.output_process_fn_grad(results)
        yield gradients(results, (first, rest, options))

    return run


@pytest.mark.parametrize(
    "info",
    chosen(
        [own for own in op_db if own.supported_dtypes("cpu") and "jiterator" not in own.name],
        lambda info: info.full_name,
    ),
)
def test_operator(info):
    compared = 0
    for dtype in sorted(info.supported_dtypes("cpu"), key=str):
        has_gradients = info.supports_autograd and dtype in info.supported_backward_dtypes("cpu")
        for sample in some(info.sample_inputs("cpu", dtype, requires_grad=has_gradients)):
            try:
                compared += compare(info.full_name, call(info.op, sample, has_gradients))
                if info.inplace_variant:
                    compare(info.full_name, call(info.inplace_variant, sample))
            except AssertionError as error:
                raise AssertionError(f"{dtype}, {sample.summary()}: {error}") from error
    for error in some(info.error_inputs("cpu")) if info.error_inputs_func else ():
        compare(info.full_name, call(info.op, error.sample_input))
    assert compared
    record = catalogue.records().get(info.full_name)
    assert not (record and record.is_taken_by_default) or record.name in taken(), myops.explain()


@pytest.mark.parametrize("info", chosen(module_db, lambda info: info.name))
def test_module(info):
    compared = 0
    for dtype, is_training in itertools.product(
        (torch.float32, torch.float64, torch.bfloat16), (False, True)
    ):
        samples = info.module_inputs_func(
            info, device="cpu", dtype=dtype, requires_grad=True, training=is_training
        )
        for sample in some(own for own in samples if own.forward_input):
            made = sample.constructor_input
            module = info.module_cls(*made.args, **made.kwargs).to(dtype).train(is_training)

            def run(cast, module=module, given=sample.forward_input):
                own = copy.deepcopy(module)._apply(cast)
                arguments, options = copied((given.args, given.kwargs), cast, True)
                results = own(*arguments, **options)
                yield results, list(own.buffers())
                yield gradients(results, (arguments, options, list(own.parameters())))

            try:
                compared += compare(info.name, run)
            except AssertionError as error:
                raise AssertionError(f"{dtype}, {sample.desc}: {error}") from error
    assert compared
    has_products = any(is_lazy(own) or own.dim() > 1 for own in module.parameters())
    assert taken() or not has_products or "Embedding" in info.name, myops.explain()


@pytest.mark.parametrize(
    "info", chosen(optim_db, lambda info: info.name) or optim_db[:1], ids=lambda info: info.name
)
def test_optimizer(info):
    compared = 0
    for dtype in (torch.float32, torch.float64, torch.complex64)[: 2 + info.supports_complex]:
        weights, targets = torch.randn(2, 2, 5, 7, dtype=dtype)
        ways = [{}, *({way: True} for way in info.supported_impls if way != "differentiable")]
        for sample, way in some(itertools.product(info.optim_inputs_func(device="cpu"), ways)):

            def run(cast, weights=weights, targets=targets, options=sample.kwargs | way):
                own = [cast(weight.clone()).requires_grad_() for weight in weights]
                optimizer = info.optim_cls(own, **copy.deepcopy(options))

                def closure():
                    optimizer.zero_grad()
                    loss = (torch.stack(own) - targets).abs().square().sum()
                    loss.backward()
                    for weight in own if info.only_supports_sparse_grads else ():
                        weight.grad = weight.grad.to_sparse()
                    return loss

                for _ in range(3):
                    optimizer.step(closure)
                yield own

            compared += compare(info.name, run)
    assert compared and {"sub", "abs"} <= taken()


def test_a_small_result_may_not_vanish():
    def run(cast):
        myops.stats(reset=True)
        x = cast(torch.full((2, 2), 1e-3, dtype=torch.bfloat16)).neg()
        yield x * 0 if myops.stats() else x

    with pytest.raises(AssertionError):
        compare("neg", run)


@pytest.mark.parametrize(
    "differ",
    [lambda x: x * 1.001, lambda x: x.double(), lambda x: x.T.contiguous().T, lambda x: x[9],
     lambda x: (warnings.warn("only here", stacklevel=1), x)],
    ids=["value", "dtype", "strides", "error", "warning"],
)  # fmt: skip
def test_a_difference_is_noticed(differ):
    def run(cast):
        myops.stats(reset=True)
        x = cast(torch.ones(2, 2)).neg()
        yield differ(x) if myops.stats() else x

    with pytest.raises(AssertionError):
        compare("neg", run)
