"""Builds myops/_C.so, which needs no Python, and the module myops/_calls.so.

torch's BuildExtension gives every file the same flags, but a kernel file here is compiled once per
instruction set. A file's suffixes say how it is compiled:

    name.cpp                 once, portably
    name.isa.cpp             for every instruction set
    name.dot.cpp             the same, and for each again with its products of bytes
    name.avx512_bf16.cpp     for that one alone
    name.python.cpp          into the module
    name.cu                  by nvcc, in a CUDA build
    name.with_cuda.cpp       only in a CUDA build, and name.without_cuda.cpp only otherwise
"""

from __future__ import annotations

import functools
import os
import platform
import shlex
import shutil
import subprocess
import sysconfig
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cuda_toolkit
import ninja_project
import prerequisites
import torch
from ninja_project import Binary, Unit
from torch.utils import cpp_extension

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ROOT / "csrc"
BINARIES = ("_C.so", "_calls.so")

AVX2 = ["-mavx2", "-mfma", "-mf16c", "-mbmi2"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq"]
X86_SETS = {
    "baseline": [],
    "avx2": AVX2,
    "avx512": AVX512,
    "avx512_bf16": [*AVX512, "-mavx512bf16"],
    "avx2_vnni": [*AVX2, "-mavxvnni"],
    "avx512_vnni": [*AVX512, "-mavx512vnni"],
}
ARM_SETS = {"baseline": [], "neon_dot": ["-march=armv8.2-a+dotprod"]}
# These only add kernels to another set, from the files with this suffix.
EXTENSIONS = {
    "avx512_bf16": ".avx512_bf16.cpp",
    **dict.fromkeys(("avx2_vnni", "avx512_vnni", "neon_dot"), ".dot.cpp"),
}

COMMON_FLAGS = ["-fPIC", "-fvisibility=hidden", "-Wall", "-Wextra", "-DNDEBUG", f"-I{SOURCES}"]
KERNEL_FLAGS = [
    "-std=c++17",
    "-O2",
    "-ftree-vectorize",
    "-funswitch-loops",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-strict-aliasing",
    "-Wno-psabi",
    # GCC 12 warns about the deliberately undefined vectors inside its own intrinsics.
    "-Wno-uninitialized",
    "-Wno-maybe-uninitialized",
]
UNKNOWN_TO_CLANG = {"-funswitch-loops", "-Wno-maybe-uninitialized"}
# On x86 GCC leaves independent chains of vector math one after the other.
INTERLEAVING_FLAGS = ["-fschedule-insns", "-fsched-pressure", "-fno-sched-interblock"]
INTERLEAVED = {"float.isa.cpp", "softmax.isa.cpp", "by_panels.isa.cpp", "backward.isa.cpp"}
CUDA_DEFINES = ["-DMYOPS_ISA=cuda", "-DMYOPS_SCALAR"]


def compiler() -> list[str]:
    return shlex.split(os.environ.get("CXX", "c++"))


@functools.cache
def is_gcc() -> bool:
    version = subprocess.run([*compiler(), "--version"], capture_output=True, text=True).stdout
    return "Free Software Foundation" in version


def kernel_flags() -> list[str]:
    return [flag for flag in KERNEL_FLAGS if is_gcc() or flag not in UNKNOWN_TO_CLANG]


def is_strict() -> bool:
    return os.environ.get("MYOPS_WERROR") == "1"


def cached(command: list[str]) -> list[str]:
    return ["ccache", *command] if shutil.which("ccache") and command[0] != "ccache" else command


def compile_command(*flags: str) -> list[str]:
    strict = ["-Werror"] if is_strict() else []
    extra = shlex.split(os.environ.get("CXXFLAGS", ""))
    return cached([*compiler(), *COMMON_FLAGS, *flags, *strict, *extra])


def torch_flags() -> list[str]:
    return [
        "-std=c++20",
        "-O2",
        "-fno-plt",  # a small call makes dozens of calls into torch
        "-DAT_PER_OPERATOR_HEADERS",
        f"-idirafter{SOURCES / 'stand_ins'}",
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        *(f"-isystem{path}" for path in cpp_extension.include_paths()),
    ]


def unit(source: Path, variant: str, command: list[str], needs: str = "") -> Unit:
    return Unit(source, f"{source.relative_to(ROOT).with_suffix('')}.{variant}.o", command, needs)


def sources(kind: str, directory: Path = SOURCES) -> list[Path]:
    return sorted(path for path in directory.rglob("*.c*") if "".join(path.suffixes) == kind)


def portable_units() -> Iterator[Unit]:
    command = compile_command(*torch_flags())
    precompiled = "precompiled.h.gch"
    yield Unit(SOURCES / "ops/precompiled.h", precompiled, [*command, "-x", "c++-header"])
    for source in sources(".cpp"):
        if source.relative_to(SOURCES).parts[0] in ("ops", "override"):
            flags = [*(["-fpch-preprocess"] if is_gcc() else []), "-include", "precompiled.h"]
            yield unit(source, "portable", [*command, *flags], precompiled)
        else:
            yield unit(source, "portable", command)


def kernel_sources(name: str) -> list[Path]:
    kinds = [EXTENSIONS[name]] if name in EXTENSIONS else [".isa.cpp", ".dot.cpp"]
    return [source for kind in kinds for source in sources(kind)]


def kernel_units(sets: dict[str, list[str]]) -> Iterator[Unit]:
    # Lowest first: of an inline function's copies the linker keeps the first.
    for name, flags in sets.items():
        for source in kernel_sources(name):
            interleaves = source.name in INTERLEAVED and flags and is_gcc()
            own = [*flags, *(INTERLEAVING_FLAGS if interleaves else [])]
            yield unit(source, name, compile_command(*kernel_flags(), *own, f"-DMYOPS_ISA={name}"))


def nvcc_command(toolkit: cuda_toolkit.Toolkit) -> list[str]:
    return cached(
        [
            toolkit.nvcc,
            "-ccbin",
            cuda_toolkit.host_compiler(compiler()),
            "-std=c++17",
            "-O2",
            "--fmad=false",
            "-Xptxas=-v",
            "--expt-relaxed-constexpr",
            "-Xcompiler=-fPIC,-fvisibility=hidden,-fno-strict-aliasing",
            f"-I{SOURCES}",
            *CUDA_DEFINES,
            *toolkit.architecture_flags(),
            *(["-Werror=all-warnings"] if is_strict() else []),
        ]
    )


def cuda_units(toolkit: cuda_toolkit.Toolkit | None) -> Iterator[Unit]:
    if toolkit is None:
        command = compile_command()
        yield from (unit(source, "portable", command) for source in sources(".without_cuda.cpp"))
        return
    command = compile_command(*torch_flags(), *toolkit.host_includes())
    yield from (unit(source, "portable", command) for source in sources(".with_cuda.cpp"))
    command = nvcc_command(toolkit)
    yield from (replace(unit(source, "cuda", command), is_logged=True) for source in sources(".cu"))


def torch_libraries() -> list[str]:
    return [*(f"-L{path}" for path in cpp_extension.library_paths()), "-lc10", "-ltorch_cpu"]


def linker() -> list[str]:
    return [*compiler(), "-shared", *shlex.split(os.environ.get("LDFLAGS", ""))]


def python_module() -> Binary:
    headers = Path(sysconfig.get_path("include"))
    prerequisites.check_python_headers(headers)
    command = compile_command(*torch_flags(), f"-isystem{headers}")
    units = [unit(source, "portable", command) for source in sources(".python.cpp")]
    return Binary(BINARIES[1], units, linker(), [*torch_libraries(), "-ltorch_python"])


def build_directory() -> Path:
    return Path(os.environ.get("MYOPS_BUILD_DIR", ROOT / f"build/torch-{torch.__version__}"))


def build(package: Path) -> None:
    sets = X86_SETS if platform.machine() == "x86_64" else ARM_SETS
    prerequisites.check_compiler(compiler(), [flag for own in sets.values() for flag in own])
    toolkit = cuda_toolkit.choose()
    units = [*portable_units(), *kernel_units(sets), *cuda_units(toolkit)]
    libraries = torch_libraries()
    if toolkit:
        libraries += ["-lc10_cuda", "-ltorch_cuda"]
        libraries += map(toolkit.library, ["cudart", "cublas", "cublasLt"])
    directory = build_directory()
    directory.mkdir(parents=True, exist_ok=True)
    # A compiler that rejects the precompiled header reads the one beside it.
    (directory / "precompiled.h").write_text('#include "ops/precompiled.h"\n')
    os.utime(directory / "precompiled.h", (0, 0))
    # A symbol that torch does not export should fail the build, not the import. AOTInductor's
    # code finds the loaded library by its soname.
    strict_linker = [*linker(), "-Wl,--no-undefined", "-Wl,-soname,libmyops.so"]
    ninja_project.build(
        directory, python_module(), Binary(BINARIES[0], units, strict_linker, libraries)
    )
    install(directory, package)


def install(built: Path, package: Path) -> None:
    package.mkdir(parents=True, exist_ok=True)
    for name in BINARIES:
        # Replacing, rather than overwriting, leaves running processes their mapped copy.
        (package / name).unlink(missing_ok=True)
        shutil.copy(built / name, package / name)
    (package / "_built_for.txt").write_text(f"{torch.__version__} {torch.version.cuda or ''}\n")
