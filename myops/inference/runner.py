"""Finds each call's program, compiles it if there is none, and otherwise runs the model eagerly."""

import contextlib
import contextvars
import functools
import inspect
import sys
import uuid
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from myops._library import control
from myops.inference import arguments, compiling, padding, results, state, tracing
from myops.inference.arguments import CannotCompile, first_line
from myops.inference.padding import eagerly
from myops.inference.program import Program, Request

# Set while a caller is known to read no position that the mask hides.
_ignores_padding = contextvars.ContextVar("ignores_padding", default=False)

MOST_SHAPES = 1024  # that are remembered; a further one costs some microseconds of guards

is_batch_invariant = control.is_batch_invariant.default


@contextlib.contextmanager
def ignoring_padding(is_ignored: bool) -> Iterator[None]:
    before = _ignores_padding.set(is_ignored)
    try:
        yield
    finally:
        _ignores_padding.reset(before)


def check_surroundings() -> None:
    if torch._C._is_any_autocast_enabled():
        raise CannotCompile("autocast is on")
    if torch._C._is_tracing() or torch._C._are_functorch_transforms_active():
        raise CannotCompile("it is being traced or transformed")
    if torch.autograd.forward_ad._current_level >= 0:
        raise CannotCompile("forward-mode derivatives are on")


class Runner:
    def __init__(self, model: nn.Module, skips_padding: bool, name: str | None = None) -> None:
        self._model, self._skips_padding = model, skips_padding
        self._name = name or uuid.uuid4().hex  # by which it knows its caches
        self._generation: Any = None
        self._by_shapes: dict[Any, Program] = {}
        self._programs: dict[Any, list[Program]] = {}  # by the arguments' structure and settings
        self._failures: dict[Any, str] = {}  # likewise
        # What the programs have folded. None once some kind of call does not compile.
        self._constants: dict[str, Tensor] | None = {}
        self._stamp: state.State = {}  # of the model, as the programs know it
        self._compiled = 0
        self._warned: set[str] = set()
        self._position_dims: dict[Any, Any] = {}  # by the ranks of an eager call's outputs
        self._declared = arguments.parameter_names(model, inspect.Parameter.KEYWORD_ONLY)

    def __reduce__(self) -> Any:
        return Runner, (self._model, self._skips_padding, self._name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        zeroes = self._skips_padding or _ignores_padding.get()
        # The order of those that the model names cannot matter to it.
        kwargs = {name: kwargs[name] for name in self._declared if name in kwargs} | kwargs
        tensors: list[Tensor] = []
        kind = program = None
        rehearsed = []  # the result, once the call has run eagerly
        try:
            check_surroundings()
            kind = arguments.flatten((args, kwargs), tensors), zeroes, is_batch_invariant()
            key = kind, *[tensor.shape for tensor in tensors]
            program = self._by_shapes.get(key) or self._find(key, tensors)
            if not program:
                if not all(tensor.numel() for tensor in tensors):  # nothing to speed up
                    return self._with_zeros(self._eager(args, kwargs), args, kwargs)
                request, before = self._request(kind, args, kwargs), state.stamp(self._model)
                # This builds the model's tables and fills its caches, from real tensors.
                rehearsed.append(self._eager(args, kwargs))
                has_changed = state.first_change(before, state.stamp(self._model))
                with compiling.lock:
                    program = self._find(key, tensors) or self._compile(kind, tensors, request)
                if has_changed:  # the program is that of the next call
                    return self._with_zeros(rehearsed[0], args, kwargs)
        except CannotCompile as refusal:
            reason = str(refusal)
        else:
            try:
                outputs = program.run(tensors)
            except RuntimeError as error:  # such as an index out of range, which the model names
                reason = f"its code has failed ({first_line(error)})"
            else:
                return program.build_result(outputs)
        result = rehearsed[0] if rehearsed else self._eager(args, kwargs)
        # Only now is it clear that the input was not at fault.
        if kind:
            self._failures[kind] = reason
            if self._constants:  # such a call may write where no version shows it
                self._forget_programs()
            self._constants = None
            if program:
                self._programs[kind] = [p for p in self._programs.get(kind, ()) if p is not program]
                self._by_shapes = {}
        self._warn("this call", reason)
        return self._with_zeros(result, args, kwargs)

    def call_eagerly(self, method: str, *args: Any, **kwargs: Any) -> Any:
        self._warn(method, "only forward and generate are compiled")
        return self._in_python(getattr(self._model, method), args, kwargs)

    def generate(self, *args: Any, **kwargs: Any) -> Any:
        with contextlib.ExitStack() as stack:
            # Another optimized model lends its stand-in.
            assistant = getattr(kwargs.get("assistant_model"), "_run", None)
            if isinstance(assistant, Runner):
                kwargs["assistant_model"] = stack.enter_context(assistant._stand_in())
            return stack.enter_context(self._stand_in()).generate(*args, **kwargs)

    @contextlib.contextmanager
    def _stand_in(self) -> Iterator[Any]:
        try:
            if "transformers" not in sys.modules:
                raise CannotCompile("it is not that of transformers")
            from myops.inference.generation import Generation

            generation = self._generation or Generation(self._model, self._name, self._warn)
        except CannotCompile as refusal:
            self._warn("generate", str(refusal))
            generation = None
        self._generation = generation
        eager_calls = generation and generation.eager_calls()
        self._stamp = self._stamp or state.stamp(self._model)
        try:
            yield generation.stand_in() if generation else self._model
        finally:
            if not generation or generation.eager_calls() != eager_calls:
                self._check_stamp()

    def _in_python(self, function: Any, args: Any, kwargs: Any) -> Any:
        """It may change what a program has frozen."""
        try:
            return function(*args, **kwargs)
        finally:
            self._check_stamp()

    def _check_stamp(self) -> None:
        if self._stamp and state.first_change(self._stamp, state.stamp(self._model)):
            self._forget_programs()

    def _forget_programs(self) -> None:
        with compiling.lock:
            self._programs, self._by_shapes, self._stamp = {}, {}, {}
            self._generation = None
            self._constants = None if self._constants is None else {}

    def _warn(self, what: str, reason: str) -> None:
        if reason not in self._warned:
            self._warned.add(reason)
            message = f"myops.optimize: {what} runs eagerly on the packed weights, because {reason}"
            warnings.warn(message, stacklevel=6)

    def _eager(self, args: Any, kwargs: Any) -> Any:
        with arguments.naming_them(self._model, args, kwargs):
            return self._in_python(self._model, args, kwargs)

    def _with_zeros(self, result: Any, args: Any, kwargs: Any) -> Any:
        """An eager call's, for `skip_padding`."""
        leaves = functools.partial(arguments.named_leaves, self._model, args, kwargs)
        mask = next((leaf for name, leaf in leaves() if _is_mask(name, leaf)), None)
        if not (self._skips_padding and mask is not None):
            return result
        outputs: list[Tensor] = []
        build = results.take_apart(result, outputs)
        hidden = tracing.encoder_outputs(result) if tracing.has_decoder(self._model) else outputs
        chosen = set(map(id, hidden)) - {id(leaf) for _, leaf in leaves()}
        key = tuple(kwargs), len(args), *(output.ndim for output in outputs)
        if key not in self._position_dims and mask.numel():
            self._position_dims[key] = eagerly.position_dims(
                self._model, (args, kwargs), mask, outputs
            )
        known = self._position_dims.get(key) or [padding.position_dims(t, mask) for t in outputs]
        pairs = zip(outputs, known, strict=True)
        return build([padding.with_zeros(t, mask, dims * (id(t) in chosen)) for t, dims in pairs])

    def _find(self, key: Any, tensors: list[Tensor]) -> Program | None:
        kind, sizes = key[0], tracing.sizes_of(tensors)
        if 0 in sizes:
            return None
        if len(self._by_shapes) >= MOST_SHAPES:
            self._by_shapes = {}
        by_shapes = self._by_shapes  # which another thread may forget meanwhile
        for program in self._programs.get(kind, ()):
            if program.serves(sizes):
                by_shapes[key] = program
                return program
        if kind in self._failures:
            raise CannotCompile(self._failures[kind])
        return None

    def _request(self, kind: Any, args: Any, kwargs: Any) -> Request:
        _, zeroes, is_invariant = kind
        leaves = arguments.named_leaves(self._model, args, kwargs)
        named = [(name, leaf) for name, leaf in leaves if isinstance(leaf, Tensor)]
        mask = next((place for place, leaf in enumerate(named) if _is_mask(*leaf)), None)
        masked = (
            place
            for place, (name, tensor) in enumerate(named)
            if name in ("input_ids", "inputs_embeds")
            and tensor.shape[:2] == named[mask or 0][1].shape
        )
        return Request(mask, next(masked, None), zeroes and mask is not None, is_invariant)

    def _compile(self, kind: Any, tensors: list[Tensor], request: Request) -> Program:
        compiling.check_count(self._compiled)
        earlier = self._programs.setdefault(kind, [])
        self._stamp = self._stamp or state.stamp(self._model)
        program = compiling.program_for(
            self._model, kind[0], tensors, request, earlier, self._constants
        )
        earlier.append(program)
        self._compiled += 1
        return program


def _is_mask(name: str, leaf: Any) -> bool:
    return name == "attention_mask" and isinstance(leaf, Tensor) and leaf.ndim == 2
