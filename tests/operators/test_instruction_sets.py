"""The kernel tests again, on each further instruction set that this processor can run."""

import subprocess
import sys

import pytest
import support

from myops._library import control

pytestmark = pytest.mark.slow

OTHERS = [name for name in control.supported_cpu_capabilities() if name != control.cpu_capability()]


@pytest.mark.parametrize("name", OTHERS)
def test_the_kernel_tests(monkeypatch, name):
    monkeypatch.setenv("MYOPS_CPU_CAPABILITY", name)
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (
        support.python(
            "import torch, myops; print(torch.ops._myops.cpu_capability())"
        ).stdout.strip()
        == name
    )
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-qx",
        "--capture=sys",
        "-m",
        "(kernels or cpu_kernels) and not huge",
        "--thin",
        "5",
        "-p",
        "no:cacheprovider",
    ]
    done = subprocess.run(command, cwd=support.TESTS, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-2000:]


def test_an_unknown_name_is_refused_on_import(monkeypatch):
    monkeypatch.setenv("MYOPS_CPU_CAPABILITY", "avx1024")
    assert "can run only" in support.python("import myops", status=1).stderr
