"""Structure, shape, dtype and strides, of the real results and on the meta device."""

from torch import Tensor

from myops.testing import inputs
from myops.testing.checks.trial import Trial, described
from myops.testing.nests import Results, naming, tensors_of


def _layout(tensor: Tensor) -> list[int]:
    """The strides that place an element."""
    if tensor.numel() == 0:
        return []
    return [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]


def _structure(results: Results) -> dict[str, str]:
    return {
        path: "a tensor" if isinstance(leaf, Tensor) else repr(leaf)
        for path, leaf in results.items()
    }


def difference(got: Results, expected: Results, strides: bool) -> tuple[str, str] | None:
    """The kind and the detail of the gravest one."""
    own, theirs = _structure(got), _structure(expected)
    if own != theirs:
        both = (
            ", ".join(f"{what} at {path}" if path else what for path, what in side.items())
            for side in (own, theirs)
        )
        return "structure", "it returns {}, and the reference {}".format(
            *(s or "nothing" for s in both)
        )
    pairs = [(naming(path), got[path], tensor) for path, tensor in tensors_of(expected).items()]
    for where, a, b in pairs:
        if a.shape != b.shape:
            return "shape", f"{where}{a.shape} instead of {b.shape}"
        if a.dtype != b.dtype:
            return "dtype", f"{where}{a.dtype} instead of {b.dtype}"
    for where, a, b in pairs:
        if strides and _layout(a) != _layout(b):
            return "strides", f"{where}{a.stride()} instead of {b.stride()}"
    return None


def _meta_fault(trial: Trial, is_candidate: bool) -> str | Exception | None:
    operator = trial.rules.candidate if is_candidate else trial.rules.reference
    results = trial.run(operator, inputs.replicas(trial.case.tensors, "meta"))
    if isinstance(results, Exception):
        return results
    strides = trial.rules.strides or not trial.rules.forgives
    found = difference(results, trial.got if is_candidate else trial.expected, strides)
    return found and f"{found[0]} on the meta device: {found[1]}"


def check_meta(trial: Trial) -> None:
    trial.coverage["the meta device"] = None
    own = _meta_fault(trial, is_candidate=True)
    if own is None:
        return
    theirs = _meta_fault(trial, is_candidate=False) if trial.rules.forgives else None
    advice = "meta=False leaves this check out."
    if not isinstance(own, Exception):
        trial.fail("meta", own, advice, "reference" if own == theirs else "candidate")
    elif isinstance(theirs, Exception):
        trial.coverage["the meta device"] = f"there the reference raises too: {described(theirs)}"
    else:
        trial.fail("meta", f"on the meta device it raises {described(own)}", advice)
