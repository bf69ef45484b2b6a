import contextlib
import gc
import os
import tempfile

import pytest
import support
import torch

from myops._library import control

WITH_LIBRARIES = [
    "generation",
    "inference",
    *(f"test_{name}.py" for name in ("backend_safety", "pack_models", "pack_writes", "pretrained")),
]


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="where the kernel tests run")
    parser.addoption("--emulate-cuda", choices=["forward", "reversed"], help="the threads' order")
    parser.addoption("--thin", type=int, default=1, help="take every n-th generated sample")
    parser.addoption("--whole-suites", action="store_true", help="all samples and architectures")


def pytest_configure(config):
    support.target.whole_suites = config.getoption("whole_suites")
    support.target.device = config.getoption("device")
    support.target.thin = config.getoption("thin")
    support.target.emulation = config.getoption("emulate_cuda")
    if support.target.emulation:
        torch.ops.load_library(support.EMULATION)
        torch.ops._emulation.install(True, support.target.emulation == "reversed")
    # Idle threads that spin would starve the other workers.
    if "PYTEST_XDIST_WORKER" in os.environ:
        torch.set_num_threads(1)
    else:
        use_an_empty_compile_cache(config)
        os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # likewise, for the processes to come
    gc.set_threshold(support.GC_THRESHOLD)


def use_an_empty_compile_cache(config):
    """Inductor's keys leave out the vector width, so a graph cached on another processor gives
    wrong results. They leave out our Meta kernels too. Workers and subprocesses share this one."""
    cache = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    config.add_cleanup(cache.cleanup)
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache.name
    # Otherwise each process tries out the compiler on each vector width.
    os.environ.setdefault("TORCHINDUCTOR_VEC_ISA_OK", "1")


def pytest_collection_finish():
    gc.freeze()  # the libraries' millions of objects stay to the end


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """`kernels` marks the tests that take the device, which run on every back end."""
    for item in items:
        if "device" in item.fixturenames:
            item.add_marker("kernels")
    # The longest start first, so that no worker waits for them at the end.
    items.sort(key=lambda item: item.path.name != "test_instruction_sets.py")


def pytest_ignore_collect(collection_path, config):
    needs = {
        "test_emulation.py": support.target.emulation,
        "test_gpu.py": support.target.is_gpu,
        "test_cuda_build.py": control.has_cuda(),
        # These are for the CPU, and import libraries that the GPU checks do without.
        **dict.fromkeys(WITH_LIBRARIES, not support.target.has_cuda_kernels),
    }
    return None if needs.get(collection_path.name, True) else True


@pytest.fixture
def device():
    return support.target.device


@pytest.fixture
def on_device(device):
    """Makes it the default."""
    with torch.device(device) if support.target.is_gpu else contextlib.nullcontext():
        yield


@pytest.fixture
def on_intel():
    """Where operands are lifted out of the subnormals."""
    with support.processor("intel", "mkl", "mkl_tuned"):
        yield


@pytest.fixture(autouse=True)
def seeded():
    (torch if support.target.is_gpu else torch.default_generator).manual_seed(0)


@pytest.fixture
def quick_samples(monkeypatch):
    """torch walks the stack for each list of samples, in search of a unittest case, and again for
    each seed, on behalf of absent devices. Both take longer than the checks."""
    for module in ("common_utils", "opinfo.core"):
        name = f"torch.testing._internal.{module}.extract_test_fn"
        monkeypatch.setattr(name, lambda: None, raising=False)
    if not support.target.is_gpu:
        monkeypatch.setattr(torch, "manual_seed", torch.default_generator.manual_seed)
