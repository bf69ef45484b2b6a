"""Checks what one processor with two cores cannot show: under qemu-user the package on x86-64
without AVX, and NEON cross-compiled; AVX-512 and VNNI on a software model; plans for 192 threads.

torch for Arm is not needed, since the kernels know nothing of it: check.cpp drives them.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "tools"))

import extension_build as project  # noqa: E402
import ninja_project  # noqa: E402
import torch  # noqa: E402

ARM_COMPILER = "aarch64-linux-gnu-g++"


def neon():
    def command(name):
        flags = [*project.COMMON_FLAGS, *project.KERNEL_FLAGS, *project.ARM_SETS[name]]
        return project.cached([ARM_COMPILER, *flags, "-Werror", f"-DMYOPS_ISA={name}"])

    sources = [HERE / "check.cpp", HERE / "one_thread.cpp"]
    for directory in ("core", "cpu"):
        sources += project.sources(".cpp", project.SOURCES / directory)
    units = [
        project.unit(source, "neon", command("baseline"))
        for source in sources
        if source.name != "parallel.cpp"
    ]
    for name in project.ARM_SETS:
        units += [project.unit(path, name, command(name)) for path in project.kernel_sources(name)]
    check = ninja_project.Binary("check", units, [ARM_COMPILER, "-static"], [])
    (program,) = ninja_project.build(project.ROOT / "build/neon", check)
    subprocess.run(["qemu-aarch64", program], check=True)


def _cpu_sources(*names):
    return [path for name in names for path in sorted(project.SOURCES.glob(f"cpu/{name}.cpp"))]


def _native_units(*folders, sets=project.X86_SETS):
    """As the package compiles them, so that ccache has them."""
    return [unit for unit in project.kernel_units(sets) if unit.source.parent.name in folders]


def _portable_units(*sources, flags=()):
    command = project.compile_command(*project.KERNEL_FLAGS, "-DMYOPS_ISA=baseline", *flags)
    return [project.unit(path, "check", command) for path in sources if len(path.suffixes) == 1]


def _run(name, units, *arguments):
    # The drivers also name kernels that no check here reaches.
    linker = [*project.compiler(), "-no-pie", "-Wl,--unresolved-symbols=ignore-in-object-files"]
    check = ninja_project.Binary("check", units, linker, [])
    (program,) = ninja_project.build(project.ROOT / "build" / name, check)
    subprocess.run([program, *arguments], check=True)


TABLE = _cpu_sources("ukernels/*", "formats/*")


def native():
    units = _portable_units(HERE / "check_native.cpp", HERE / "one_thread.cpp", *TABLE)
    features = [name for name, value in torch.cpu.get_capabilities().items() if value is True]
    _run("native", units + _native_units("ukernels", "formats"), *features)


def modelled_avx512():
    def command(name, *model):
        flags = [*project.KERNEL_FLAGS, *project.AVX2, "-O1", f"-DMYOPS_ISA={name}"]
        included = [flag for header in model for flag in ("-include", str(HERE / header))]
        return project.compile_command(*flags, f"-DMYOPS_MODEL_OF_{name.upper()}", *included)

    sources = _cpu_sources("rows/*", "attention/*", "paged/*", "formats/*.isa")
    sources += _cpu_sources("ukernels/*.isa", "ukernels/*.dot", "epilogue/store.isa")
    modelled = command("avx512", "avx512_model.h")
    units = [
        project.unit(path, "model", modelled) for path in (*sources, HERE / "check_avx512.cpp")
    ]
    plain = _cpu_sources("pointwise/convert.isa", "pointwise/copy.isa")
    units += [project.unit(path, "model", command("avx512")) for path in plain]
    for name in sorted(project.EXTENSIONS.keys() & project.X86_SETS.keys()):
        model = command(name, "avx512_model.h" if "avx512" in name else "byte_model.h")
        units += [project.unit(path, name, model) for path in project.kernel_sources(name)]
    drivers = _cpu_sources("runtime/scratch", "pointwise/staging", "epilogue/epilogue")
    units += _portable_units(HERE / "one_thread.cpp", *drivers, *TABLE)
    lower = {name: project.X86_SETS[name] for name in ("baseline", "avx2")}
    _run("avx512_model", units + _native_units("ukernels", sets=lower))


def plans():
    table, *config = _cpu_sources("ukernels/table", "ukernels/config")
    drivers = _cpu_sources("gemm/*", "conv/*", "attention/*", "epilogue/*", "formats/*")
    drivers += _cpu_sources("runtime/read_ahead")
    drivers += project.sources(".cpp", project.SOURCES / "core")
    units = _portable_units(HERE / "check_plans.cpp", *drivers, *config)
    units += _portable_units(table, flags=["-DkConfigTable=kRealTable"])
    _run("plans", units + _native_units("ukernels"))


if __name__ == "__main__":
    for tool in (ARM_COMPILER, "qemu-aarch64", "qemu-x86_64"):
        if not shutil.which(tool):
            sys.exit(f"{tool} is missing; on Debian install qemu-user and g++-aarch64-linux-gnu")
    script, calls = [sys.executable, HERE / "without_avx.py"], project.ROOT / "build/calls.pickle"
    baseline = os.environ | {"MYOPS_CPU_CAPABILITY": "baseline"}
    subprocess.run([*script, "record", calls], env=baseline, check=True)
    emulated = subprocess.Popen(["qemu-x86_64", "-cpu", "Nehalem", *script, "replay", calls])
    try:
        for check in (native, plans, neon, modelled_avx512):
            check()
    finally:
        status = emulated.wait()
    sys.exit(status)
