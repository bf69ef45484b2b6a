"""Runs the kernels of other processors: under qemu-user the package on x86-64 without AVX, and NEON
cross-compiled; the AVX-512 float kernels on a software model.

torch for Arm is not needed, since the kernels know nothing of it: check.cpp drives them.
"""

import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "tools"))

import extension_build as project  # noqa: E402
import ninja_project  # noqa: E402

ARM_COMPILER = "aarch64-linux-gnu-g++"

WITHOUT_AVX = """
import manual, torch, myops
from myops.testing.subjects import subjects
assert torch.ops._myops.supported_cpu_capabilities() == ["baseline"]
dtypes = (torch.float32, torch.float16, torch.complex128, torch.int64)
for subject in subjects().values():
    for dtype in set(dtypes) & set(manual.DTYPES[subject.name]):
        report = subject.check(dtype, trials=3, gradients=False, meta=False, check=False)
        assert report.passed, report.failures[0]
print("baseline: every operator agrees on a processor without AVX")
"""


def neon():
    command = project.cached(
        [
            ARM_COMPILER,
            *project.COMMON_FLAGS,
            *project.KERNEL_FLAGS,
            "-Werror",
            "-DMYOPS_ISA=baseline",
        ]
    )
    sources = [*project.sources(".isa.cpp"), HERE / "check.cpp"]
    for directory in ("core", "cpu"):
        sources += project.sources(".cpp", project.SOURCES / directory)
    units = [
        project.unit(source, "neon", command) for source in sources if source.name != "parallel.cpp"
    ]
    program = ninja_project.build(
        project.ROOT / "build/neon", units, [ARM_COMPILER, "-static"], [], "check"
    )
    subprocess.run(["qemu-aarch64", program], check=True)


def modelled_avx512():
    flags = [*project.KERNEL_FLAGS, *project.AVX2, "-O1", "-DMYOPS_ISA=avx512"]
    units = [project.unit(HERE / "check_avx512.cpp", "model", project.compile_command(*flags))]
    directory = project.ROOT / "build/avx512_model"
    subprocess.run(
        [ninja_project.build(directory, units, project.compiler(), [], "check")], check=True
    )


if __name__ == "__main__":
    for tool in (ARM_COMPILER, "qemu-aarch64", "qemu-x86_64"):
        if not shutil.which(tool):
            sys.exit(f"{tool} is missing; on Debian install qemu-user and g++-aarch64-linux-gnu")
    emulated = subprocess.Popen(
        ["qemu-x86_64", "-cpu", "Nehalem", sys.executable, "-c", WITHOUT_AVX], cwd=HERE.parent
    )
    try:
        neon()
        modelled_avx512()
    finally:
        status = emulated.wait()
    sys.exit(status)
