"""What myops.optimize costs in time to start, for MiniLM and SmolLM2, and in memory:
python -m benchmarks.serving
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

import myops
from benchmarks.workloads import MINI, SMOL, load

_CALLS = 1000


def _resident_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def _serve(calls: int) -> None:
    fast, sizes = myops.optimize(load(MINI, torch.float32), skip_padding=True), random.Random(0)
    shapes = [(1, 1), (1, 512), (32, 9)]
    shapes += [(sizes.randint(1, 8), sizes.randint(1, 128)) for _ in range(calls)]
    for call, (batch, length) in enumerate(shapes, -2):
        mask = torch.arange(length) < torch.randint(1, length + 1, (batch, 1))
        fast(input_ids=torch.randint(1000, 20_000, mask.shape), attention_mask=mask.long())
        if calls and call % (calls // 4) == 0:
            print(f"after {call} calls: {_resident_mib():.0f} MiB")


def _run(job: str) -> None:
    if job == "generate":
        fast = myops.optimize(load(SMOL, torch.float32, "AutoModelForCausalLM"), "int8")
        fast.generate(torch.randint(1000, 20_000, (1, 32)), max_new_tokens=1)
    else:
        _serve(int(job))


def main() -> None:
    for model, jobs in (("MiniLM", ("0", "0", str(_CALLS))), ("SmolLM2", ("generate",) * 2)):
        with tempfile.TemporaryDirectory() as cache:
            # Inductor keeps its compiled headers in the temporary folder.
            environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": cache, "TMPDIR": cache}
            for job, title in zip(jobs, ("first", "second", None), strict=False):
                began = time.perf_counter()
                command = [sys.executable, "-m", "benchmarks.serving", job]
                subprocess.run(command, env=environment, check=True)
                if title:
                    print(
                        f"{model}, {title} process: {time.perf_counter() - began:.1f} s", flush=True
                    )


if __name__ == "__main__":
    _run(sys.argv[1]) if sys.argv[1:] else main()
