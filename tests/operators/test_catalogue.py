"""Our overloads against the installed torch's."""

import importlib.metadata
import inspect
import re
from pathlib import Path

import manual
import pytest
import samples
import support
import torch
import torchgen
from torch._C import DispatchKey

import myops
from myops import catalogue
from myops._library import control

OWN = {"match", "lshift", "rshift"}
OPERATORS = manual.PUBLIC


def test_the_operators_are_the_manuals():
    assert set(catalogue.operators()) == OPERATORS
    assert set(catalogue.records()) == OPERATORS | manual.ROUTED


def test_every_schema_has_a_record():
    defined = {name for name in torch._C._dispatch_get_all_op_names() if name.startswith("myops::")}
    assert defined == {op.name() for own in catalogue.every_record() for op in own.overloads}


def test_no_overload_of_torch_is_missing():
    listing = (
        Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml"
    ).read_text()
    declared = [
        line[8:].partition("(")[0] for line in listing.splitlines() if line.startswith("- func: ")
    ]
    # torch.normal, which takes tensors of means, is another operator than normal_.
    wanted = {
        name for name in declared
        if name.partition(".")[0].removesuffix("_") in OPERATORS | {"normal_functional"}
        and not name.startswith("normal.")
    }  # fmt: skip
    assert len(wanted) > 200
    assert (
        wanted - {overload.name().removeprefix("myops::") for overload in catalogue.overloads()}
        == set()
    )


def test_the_schemas_are_atens():
    for overload in catalogue.overloads():
        if twin := catalogue.aten_twin(overload):
            assert str(overload._schema).removeprefix("myops") == str(twin._schema).removeprefix(
                "aten"
            )
        else:
            assert (
                catalogue.operator_of(overload) in OWN
                or overload._overloadname == "Scalar_mode_out"
            )


def test_every_overload_has_a_function_and_its_keys():
    for overload in catalogue.overloads():
        name = overload._schema.name.partition("::")[2]
        assert name in myops.__all__ and getattr(myops, name).__doc__
        prefix = "Sparse" * (name == "sspaddmm")
        for key in ("CPU", "CUDA", "Meta") * ("names" not in overload._overloadname):
            assert torch._C._dispatch_has_kernel_for_dispatch_key(overload.name(), prefix + key)


@pytest.mark.parametrize("overload", samples.cases(lambda op: samples.name_of(op) != "empty"))
def test_the_cuda_key_runs_our_kernel_or_says_how_to_rebuild(overload):
    positional, keywords = samples.arguments(overload)
    keys = torch._C.DispatchKeySet(DispatchKey.CUDA)
    if control.has_cuda():
        # One operator layer serves both keys, and picks the back end by the tensors' device.
        assert overload.redispatch(keys, *positional, **keywords).is_cpu
    else:
        with pytest.raises(RuntimeError, match=r"no CUDA kernels.*FORCE_CUDA=1"):
            overload.redispatch(keys, *positional, **keywords)


@pytest.mark.slow
def test_importing_loads_no_heavy_library():
    support.python("""
        import sys, torch
        before = set(sys.modules)
        import myops
        added = {name.partition(".")[0] for name in set(sys.modules) - before}
        assert not added & {"rich", "matplotlib", "sympy"}, added
        assert "torch._dynamo" not in sys.modules
    """)


@pytest.mark.slow
def test_another_torch_gets_advice():
    done = support.python("import torch; torch.__version__ = '2.99.0'; import myops", status=1)
    assert re.search(r"but torch 2.99.0 .*is installed. Rebuild it with `pip install", done.stderr)


@pytest.mark.slow
@pytest.mark.parametrize(
    "damage, loss",
    [
        ("del torch.library._register_effectful_op", "merge or reorder"),
        ("sys.modules['torch._library.effects'] = None", "merge or reorder"),
        (
            "import torch.distributed.tensor._op_schema as own; del own.RuntimeSchemaInfo",
            "DTensors",
        ),
    ],
)
def test_a_moved_private_hook_costs_only_its_feature(damage, loss):
    done = support.python(f"""
        import sys, torch
        {damage}
        import myops
        assert myops.exp(torch.zeros(1)) == 1
    """)
    assert loss in done.stderr


def test_the_version():
    assert myops.__version__ == importlib.metadata.version("myops")


def test_help_shows_real_signatures():
    def shown(function):
        return list(inspect.signature(function).parameters)

    assert shown(myops.addmm) == ["input", "mat1", "mat2", "out_dtype", "beta", "alpha", "out"]
    assert shown(myops.add_) == ["input", "other", "alpha"]
    for name in set(myops.__all__) - {"th", "empty"}:
        function = getattr(myops, name)
        kinds = {own.kind.name for own in inspect.signature(function).parameters.values()}
        assert function.__name__ == name and len(function.__doc__) > 30
        assert not kinds & {"VAR_POSITIONAL", "VAR_KEYWORD"} and "last" not in shown(function)
