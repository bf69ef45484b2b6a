"""Puts each Python process that a program under `python -m myops run` starts on the same switch.

Python imports this file at startup, since `run` puts its directory on PYTHONPATH. Nothing else is
loaded until the process imports torch itself.
"""

import contextlib
import importlib
import json
import os
import runpy
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = os.path.normpath(os.path.join(_HERE, "../../.."))


def _follow(name: str) -> None:
    if name == "myops":
        importlib.import_module("myops.cli.run.workers").join(_settings)
    elif "myops" not in sys.modules:  # or else it is importing torch, and will call back when done
        importlib.import_module("myops")


_settings = json.loads(os.environ.get("MYOPS_RUN", "{}"))
if _settings.get("prefix") == sys.prefix:  # another environment has another torch
    runpy.run_path(os.path.join(_PACKAGE, "_after_import.py"))["after_import"](
        ("torch", "myops"), _follow
    )

# The environment's own sitecustomize, which this one hides.
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
_this_module = sys.modules.pop("sitecustomize")
with contextlib.suppress(ModuleNotFoundError):
    importlib.import_module("sitecustomize")
sys.modules.setdefault("sitecustomize", _this_module)
