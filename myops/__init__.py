"""Faster and more accurate kernels for PyTorch's core tensor math."""

import importlib
from types import ModuleType

from myops import _integrations, _random_effects, th
from myops.functions.arithmetic import (
    add,
    add_,
    addcdiv,
    addcdiv_,
    addcmul,
    addcmul_,
    bitwise_and,
    bitwise_and_,
    bitwise_left_shift,
    bitwise_left_shift_,
    bitwise_or,
    bitwise_or_,
    bitwise_right_shift,
    bitwise_right_shift_,
    bitwise_xor,
    bitwise_xor_,
    clamp,
    clamp_,
    div,
    div_,
    fmod,
    fmod_,
    lshift,
    lshift_,
    mul,
    mul_,
    pow,
    pow_,
    remainder,
    remainder_,
    rshift,
    rshift_,
    sub,
    sub_,
)
from myops.functions.creation import cat, empty, fill, fill_, normal_, normal_functional
from myops.functions.products import (
    addbmm,
    addbmm_,
    addmm,
    addmm_,
    addmv,
    addmv_,
    addr,
    addr_,
    baddbmm,
    baddbmm_,
    bmm,
    match,
    mm,
    mv,
    sspaddmm,
)
from myops.functions.unary import (
    abs,
    abs_,
    acos,
    acos_,
    asin,
    asin_,
    atan,
    atan_,
    ceil,
    ceil_,
    cos,
    cos_,
    cosh,
    cosh_,
    erf,
    erf_,
    erfc,
    erfc_,
    exp,
    exp_,
    floor,
    floor_,
    frac,
    frac_,
    log10,
    log10_,
    log1p,
    log1p_,
    log2,
    log2_,
    neg,
    neg_,
    reciprocal,
    reciprocal_,
    round,
    round_,
    rsqrt,
    rsqrt_,
    sigmoid,
    sigmoid_,
    sin,
    sin_,
    sinh,
    sinh_,
    sqrt,
    sqrt_,
    tan,
    tan_,
    tanh,
    tanh_,
    trunc,
    trunc_,
)
from myops.override import disable, enable, stats, use

# fmt: off
__all__ = [
    "abs", "abs_", "acos", "acos_", "add", "add_", "addbmm", "addbmm_", "addcdiv", "addcdiv_",
    "addcmul", "addcmul_", "addmm", "addmm_", "addmv", "addmv_", "addr", "addr_", "asin", "asin_",
    "atan", "atan_", "baddbmm", "baddbmm_", "bitwise_and", "bitwise_and_", "bitwise_left_shift",
    "bitwise_left_shift_", "bitwise_or", "bitwise_or_", "bitwise_right_shift",
    "bitwise_right_shift_", "bitwise_xor", "bitwise_xor_", "bmm", "cat", "ceil", "ceil_", "clamp",
    "clamp_", "cos", "cos_", "cosh", "cosh_", "disable", "div", "div_", "empty", "enable", "erf",
    "erf_", "erfc", "erfc_", "exp", "exp_", "fill", "fill_", "floor", "floor_", "fmod", "fmod_",
    "frac", "frac_", "log10", "log10_", "log1p", "log1p_", "log2", "log2_", "lshift", "lshift_",
    "match", "mm", "mul", "mul_", "mv", "neg", "neg_", "normal_", "normal_functional", "pow",
    "pow_", "reciprocal", "reciprocal_", "remainder", "remainder_", "round", "round_", "rshift",
    "rshift_", "rsqrt", "rsqrt_", "sigmoid", "sigmoid_", "sin", "sin_", "sinh", "sinh_", "sqrt",
    "sqrt_", "sspaddmm", "stats", "sub", "sub_", "tan", "tan_", "tanh", "tanh_", "th", "trunc",
    "trunc_", "use",
]
# fmt: on

_integrations.install()
_random_effects.install()


def __getattr__(name: str) -> ModuleType:
    # These are loaded on first use, which keeps `import myops` quick.
    if name in ("catalogue", "compile", "distributed", "testing"):
        return importlib.import_module(f"myops.{name}")
    raise AttributeError(f"module 'myops' has no attribute {name!r}")
