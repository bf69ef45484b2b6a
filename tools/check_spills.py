"""Reads ptxas's reports from the last CUDA build, and fails if a hot kernel spills registers.

Hot are all kernels but those for complex numbers and for strided or converted operands, which call
out-of-line functions and save registers around the calls.
"""

import re
import subprocess
import sys

import extension_build

REPORT = re.compile(r"Function properties for (\S+)\n.* (\d+) bytes spill stores")
IS_COLD = re.compile(r"Complex<|map_strided")


def main() -> int:
    logs = extension_build.build_directory().rglob("*.cuda.o.log")
    text = "".join(path.read_text() for path in logs)
    kernels = set(re.findall(r"Compiling entry function '(\S+)'", text))
    if not kernels:
        sys.exit("there is no ptxas report; build with CUDA first")
    spilling = [name for name, stored in REPORT.findall(text) if name in kernels and int(stored)]
    readable = subprocess.run(
        ["c++filt"], input="\n".join(spilling), capture_output=True, text=True, check=True
    )
    hot = [name for name in readable.stdout.splitlines() if not IS_COLD.search(name)]
    print(f"{len(kernels)} kernels: {len(spilling)} spill, {len(hot)} of them hot", *hot, sep="\n")
    return len(hot) > 0


if __name__ == "__main__":
    sys.exit(main())
