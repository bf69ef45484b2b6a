"""The build's choices and refusals, on toolkits and machines that the tests describe."""

import platform
import subprocess
import sys

import pytest
import support
import torch

from myops import _library

sys.path.insert(0, str(support.TESTS.parent / "tools"))

import cuda_toolkit
import prerequisites


@pytest.fixture
def toolkit(tmp_path):
    def make(major=12, architectures=(60, 61, 70, 80, 86, 90)):
        home = tmp_path / "home"
        return cuda_toolkit.Toolkit("nvcc", home, major, frozenset(architectures), tmp_path)

    return make


@pytest.mark.parametrize("major, directory", [(12, "cublas"), (13, "cu13")])
def test_wheels_of_two_cudas_side_by_side(tmp_path, toolkit, major, directory):
    for own, version in (("cublas", 12), ("cu13", 13)):
        for name in ("lib", "include"):
            (tmp_path / own / name).mkdir(parents=True)
        (tmp_path / own / f"lib/libcublas.so.{version}").touch()
    found = tmp_path / directory
    assert toolkit(major).library("cublas") == f"{found}/lib/libcublas.so.{major}"
    assert toolkit(major).host_includes() == [f"-isystem{found}/include"]
    with pytest.raises(SystemExit, match=f"libcudart.so.{major} is neither"):
        toolkit(major).library("cudart")


@pytest.mark.parametrize(
    "listed, gpus, codes",
    [
        ("", [], "sm_80 sm_90 compute_90"),
        ("", [(8, 6), (8, 0), (8, 6)], "sm_80 sm_86 compute_86"),
        ("native", [(9, 0)], "sm_90 compute_90"),
        ("native", [(12, 0)], "sm_90 compute_90"),
        ("", [(6, 1), (7, 0)], "sm_70 compute_70"),
        ("Hopper", [], "sm_90 compute_90"),
        ("Ampere;9.0a", [], "sm_80 sm_86 compute_86 sm_90a"),
        ("6.1 8.0", [(9, 0)], "sm_80"),
    ],
)
def test_the_architectures(toolkit, monkeypatch, listed, gpus, codes):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", listed)
    monkeypatch.setattr(torch.cuda, "device_count", gpus.__len__)
    monkeypatch.setattr(torch.cuda, "get_device_capability", gpus.__getitem__)
    flags = toolkit().architecture_flags()
    assert sorted(flag.rpartition("=")[2] for flag in flags) == sorted(codes.split())


@pytest.mark.parametrize(
    "listed, advice",
    [
        ("6.1", "has 6.1, but .* 7.0 8.0 8.6 9.0"),
        ("Pascal", "has Pascal, but"),
        ("12.0", "has 12.0, but"),
        ("sm_90", "write 9.0"),
        ("native 9.0", "native alone"),
    ],
)
def test_architectures_that_cannot_be_built(toolkit, monkeypatch, listed, advice):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", listed)
    with pytest.raises(SystemExit, match=advice):
        toolkit().architecture_flags()


def test_nvcc_gets_the_compiler_alone():
    assert cuda_toolkit.host_compiler(["env", "c++", "-march=x86-64"]) == "c++"


@pytest.mark.parametrize("system, processor", [("Darwin", "arm64"), ("Linux", "ppc64le")])
def test_another_system_gets_one_sentence(monkeypatch, system, processor):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: processor)
    with pytest.raises(SystemExit, match=f"Linux on x86_64 or aarch64.* {system} on {processor}"):
        prerequisites.check_system()


@pytest.mark.parametrize("compiler, flag", [("no-such-c++", "-O2"), ("c++", "-mno-such-set")])
def test_a_compiler_that_will_not_do(compiler, flag):
    with pytest.raises(SystemExit, match="missing or too old"):
        prerequisites.check_compiler([compiler], [flag])


def test_an_old_torch(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.9.1+cpu")
    with pytest.raises(SystemExit, match=r"2\.11 or later, but 2\.9"):
        prerequisites.use_installed_torch()


def test_a_build_without_torch_says_what_to_run(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    code = "import prerequisites; prerequisites.use_installed_torch()"
    command, tools = [tmp_path / "bin/python", "-c", code], support.TESTS.parent / "tools"
    done = subprocess.run(command, cwd=tools, capture_output=True, text=True)
    assert done.returncode == 1 and "pip install --no-build-isolation" in done.stderr


@pytest.mark.parametrize(
    "built, running, cuda, loads",
    [
        ("2.13.0+cu126 12.6", "2.13.0+cu130", "13.0", False),
        ("2.13.0+cu130 13.0", "2.13.0+cpu", "", False),
        ("2.13.0 13.0", "2.13.0", "12.8", False),
        ("2.13.0+cu126 12.6", "2.13.1+cu128", "12.8", True),
        ("2.13.0+cpu ", "2.13.0+cu130", "13.0", True),
    ],
)
def test_the_import_guard(tmp_path, monkeypatch, built, running, cuda, loads):
    (tmp_path / "_built_for.txt").write_text(built + "\n")
    loaded = []
    monkeypatch.setattr(type(torch.ops), "load_library", lambda _, path: loaded.append(path))
    if loads:
        _library.load(tmp_path, running, cuda)
    else:
        with pytest.raises(ImportError, match=r"built for .* with CUDA 1.*Rebuild"):
            _library.load(tmp_path, running, cuda)
    assert len(loaded) == loads
