"""Fast kernels with bounded errors for PyTorch's core tensor math.

`myops.enable()` puts an unchanged program on them; `myops.stats()` and `myops.explain()` say which
calls they took, and why not the others. `myops.optimize(model)` packs and compiles a model
for inference. `myops.pack(model)` only lays its weights out, and `myops.describe` says what it did.
Each operator is also a function with torch's signature, such as `myops.addmm`, and
`torch.compile(model, backend="myops")` uses them in compiled code.
"""

import importlib
from typing import TYPE_CHECKING, Any

from myops import _integrations, functions
from myops import th as th
from myops.functions import *  # noqa: F403
from myops.override import disable as disable
from myops.override import enable as enable
from myops.override import explain as explain
from myops.override import stats as stats
from myops.override import use as use
from myops.packing import describe as describe
from myops.packing import pack as pack

if TYPE_CHECKING:
    from myops.inference import optimize as optimize
    from myops.pretrained import QuantizationConfig as QuantizationConfig

__version__ = "0.3.0"

if not TYPE_CHECKING:  # which follows the imports instead
    __all__ = sorted(
        [
            *functions.__all__,
            "describe",
            "disable",
            "enable",
            "explain",
            "optimize",
            "pack",
            "stats",
            "th",
            "use",
        ]
    )

_integrations.install()


def __getattr__(name: str) -> Any:
    # These are loaded on first use, which keeps `import myops` quick.
    if name in ("compile", "distributed", "policy", "testing"):
        return importlib.import_module(f"myops.{name}")
    if name == "optimize":
        return importlib.import_module("myops.inference").optimize
    if name == "QuantizationConfig":  # which needs transformers
        return importlib.import_module("myops.pretrained").QuantizationConfig
    raise AttributeError(f"module 'myops' has no attribute {name!r}")
