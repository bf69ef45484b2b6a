"""Compiles the CUDA kernels for the host, with sanitizers, into build/emulation."""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "tools"))

import extension_build as project  # noqa: E402
import ninja_project  # noqa: E402

SANITIZERS = ["-fsanitize=address,alignment,bounds", "-fno-sanitize-recover=all"]


def main():
    flags = [*project.kernel_flags(), "-Og", "-Wno-unknown-pragmas", *project.CUDA_DEFINES]
    kernel = project.compile_command(*flags, *SANITIZERS, f"-I{HERE}", "-x", "c++")
    glue = project.compile_command(*project.torch_flags())
    sources = [*project.sources(".cu"), *project.sources(".cpp", HERE)]
    sources += project.sources(".cpp", project.SOURCES / "core")
    units = [project.unit(source, "host", kernel) for source in sources]
    units += [project.unit(source, "host", glue) for source in project.sources(".torch.cpp", HERE)]
    libraries = [str(project.ROOT / "myops/_C.so"), *project.torch_libraries()]
    linker = [*project.linker(), *SANITIZERS, "-Wl,--wrap=sin,--wrap=cos,--wrap=tan"]
    library = ninja_project.Binary("emulation.so", units, linker, libraries)
    ninja_project.build(project.ROOT / "build/emulation", library)


if __name__ == "__main__":
    main()
