"""python -m myops run"""

import json
import os
import subprocess
import sys
import textwrap

import pytest

from myops.cli.run.estimate import estimate


@pytest.fixture
def run(tmp_path):
    def start(source, *arguments, **environment):
        (tmp_path / "program.py").write_text(textwrap.dedent(source))
        return subprocess.run(
            [sys.executable, "-m", "myops", "run", *arguments],
            cwd=tmp_path,
            env={**os.environ, "COLUMNS": "120", **environment},
            capture_output=True,
            text=True,
        )

    return start


def by_operator(rows):
    return {row["operator"]: row for row in rows}


@pytest.mark.slow
@pytest.mark.parametrize("program", [["program.py"], ["-m", "program"]], ids=" ".join)
def test_a_program_keeps_its_arguments_and_status(run, program):
    source = """
        import sys, torch
        if __name__ == "__main__":
            print(sys.argv[1:], torch.ones(2).exp().shape)
            torch.ones(3).fill_(torch.tensor(1j))
            sys.exit(7)
    """
    own = ["-m", "--c", "--json", "x.py", "--", "-h"]
    done = run(source, *program, *own)
    assert (done.returncode, done.stdout) == (7, f"{own} torch.Size([2])\n")
    assert "exp" in done.stderr and "left to ATen" in done.stderr
    assert "1 in float32: ATen warns about the imaginary part" in done.stderr


@pytest.mark.slow
def test_the_switch_reaches_every_kind_of_worker(run, tmp_path):
    source = """
        import multiprocessing, subprocess, sys

        def work():
            import torch
            torch.tensor([1.0]).abs().neg().floor()
            assert torch.ops._myops.is_batch_invariant()

        if __name__ == "__main__":
            work()
            for method in ("fork", "spawn", "forkserver"):
                worker = multiprocessing.get_context(method).Process(target=work)
                worker.start()
                worker.join()
                assert worker.exitcode == 0
            for code in (
                "import myops, program; program.work()",
                "import sys, sitecustomize as s; assert s.own and 'torch' not in sys.modules",
            ):
                subprocess.run([sys.executable, "-c", code], check=True)
    """
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("own = True")
    path = os.pathsep.join(filter(None, [str(tmp_path / "site"), os.environ.get("PYTHONPATH")]))
    switch = ["--include", "abs,neg", "--include=floor", "--exclude", "neg", "--batch-invariant"]
    done = run(source, *switch, "--cuda", "--compare", "--json", "program.py", PYTHONPATH=path)
    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    assert {row["operator"]: row["taken"] for row in summary["calls"]} == {"abs": 5, "floor": 5}
    assert summary["workers"] == 4 and "Worker processes were not compared" in done.stderr


AWKWARD = """
    import hashlib, os, random, sys, torch

    torch.manual_seed(0), random.seed(0)
    model = torch.nn.Sequential(
        torch.nn.Conv1d(4, 8, 3), torch.nn.Linear(30, 300), torch.nn.Dropout(), torch.nn.Tanh()
    )
    optimizer, generator = torch.optim.AdamW(model.parameters()), torch.Generator().manual_seed(1)
    kept = []
    for step in range(12):
        optimizer.zero_grad()
        model(torch.randn(16, 4, 32)).square().mean().backward()
        optimizer.step()
        x = torch.empty(6, 6).normal_(generator=generator)
        x.mul_(x), x[:, 1].add_(1), x.div_(x[:, :1]), torch.expm1(x[0], out=x[1])
        torch.addmm(torch.zeros(6), x, x, out=x)
        kept += [x, torch.add(x, 1, out=torch.empty(2)), torch.mv(x, x[0])]
        kept.append(torch.tensor(x._version))
        kept.append(torch.view_as_real(torch.randn(3, dtype=torch.cfloat).conj().mul_(2).clone()))
        lowest = torch.full((3,), -(2**31), dtype=torch.int32)
        kept.append(lowest.div(-1, rounding_mode="trunc"))
        column = torch.empty_strided((300, 1), (1, 0))
        kept.append(torch.cat([torch.ones(300, 1)], 1, out=column))
        with torch.inference_mode():
            kept.append(torch.cat([x, x]).sigmoid_())
        for refused in (lambda: x + x[0, :2], lambda: torch.ones(2).long() % (step % 2)):
            try:
                kept.append(refused())
            except RuntimeError as error:
                print(error)
    with torch.profiler.profile() as profile:
        x.sin()
    print([event.name for event in profile.events()])
    kept += [*model.parameters(), torch.get_rng_state(), generator.get_state()]
    print(hashlib.sha256(b"".join(t.detach().numpy().tobytes() for t in kept)).hexdigest())
    print(random.random())
    os.chdir("/")
    raise SystemExit(3)
"""


@pytest.mark.slow
def test_comparing_changes_nothing_for_the_program(run, tmp_path):
    names = "add,addcdiv,addcmul,addmm,cat,div,expm1,lerp,mm,mul,mv,normal,remainder,sigmoid,sin"
    plain, compared = (
        run(AWKWARD, "--include", names, *flags, "--json", f"{len(flags)}.json", "program.py")
        for flags in ([], ["--compare"])
    )
    assert (compared.returncode, compared.stdout) == (3, plain.stdout) and plain.returncode == 3
    assert compared.stderr.count("was resized") == plain.stderr.count("was resized") > 0
    without, summary = (json.loads((tmp_path / f"{i}.json").read_text()) for i in (0, 1))
    assert summary["calls"] == without["calls"] and without["comparison"] is None

    covered = by_operator(summary["comparison"]["covered"])
    assert set(covered) == set(names.split(",")) and all(row["trials"] for row in covered.values())
    assert covered["normal"]["largest_difference"] is None
    assert all(
        covered[name]["relative_difference"] < 1e-6 for name in ("add", "mul", "cat", "expm1")
    )
    assert "kill the process" in covered["div"]["not_tried"][0]
    assert "Estimated gain" in compared.stderr and "costliest" in compared.stderr


@pytest.mark.slow
def test_comparing_finds_differences_and_costs_within_bounds(run):
    source = """
        import torch
        torch.set_num_threads(1)
        torch.full((64,), -(2.0**127)).lerp(torch.full((64,), 2.0**127), 0.25)
        torch.tensor([0.30078125], dtype=torch.bfloat16).sub(0.3)
        x = torch.randn(300, 300)
        for _ in range(3000):
            x[0].neg()
        for _ in range(20):
            x.sort(), x @ x
        torch.ops.myops.mm(x, x)
        torch.empty(2**26 + 1)[:: 2**26].fill_(1)
        raise KeyError("its own")
    """
    done = run(source, "--exclude", "mm", "--compare", "--json", "-", "program.py")
    assert done.returncode == 1 and "KeyError: 'its own'" in done.stderr
    found = json.loads(done.stdout)["comparison"]
    covered, uncovered = by_operator(found["covered"]), by_operator(found["uncovered"])
    assert covered["lerp"]["largest_difference"] == "inf"  # ATen overflows
    assert covered["sub"]["largest_difference"] == pytest.approx(0.00078, rel=0.01)
    assert covered["neg"]["calls"] == 3000 and covered["neg"]["trials"] <= 40
    assert (
        covered["neg"]["largest_difference"] == 0 and "256 MiB" in covered["fill"]["not_tried"][0]
    )
    assert (uncovered["mm"]["calls"], uncovered["mm"]["why"]) == (20, "left or excluded")
    assert uncovered["sort"]["why"] == "no kernel" and not {"select", "matmul"} & set(uncovered)
    assert sum(row["share"] for row in (*covered.values(), *uncovered.values())) <= 1


@pytest.mark.slow
def test_comparing_survives_what_a_program_does_to_its_process(run):
    source = """
        import io, os, signal, sys, numpy, torch
        torch.set_num_threads(2)
        torch.tensor([1.0] * 5000).exp()  # for which ATen starts threads, and we do not
        shared = numpy.ones(4, "float32")
        torch.from_numpy(shared).add_(torch.from_numpy(shared))
        if os.fork() == 0:
            signal.alarm(60)
            torch.rand(2**20).neg()
            sys.exit(0)
        assert os.wait()[1] == 0
        with torch._subclasses.FakeTensorMode():
            torch.empty(2, 2) @ torch.empty(2, 2)
        sys.stdout.close()
        sys.stdout = sys.stderr = io.StringIO()
    """
    done = run(source, "--compare", "--json", "program.py")
    assert done.returncode == 0 and "Estimated gain" in done.stderr, done.stderr
    summary = json.loads(done.stdout)
    assert summary["workers"] == 1 and by_operator(summary["calls"])["neg"]["taken"] == 1
    assert by_operator(summary["comparison"]["covered"])["add"]["largest_difference"] == 0
    assert "mm" not in by_operator(summary["comparison"]["uncovered"])


def kind(operator, seconds, trials=()):
    fields = ("turn", "ours", "aten", "ours_again")
    differences = {"difference": 0.0, "relative_difference": 0.0}
    rows = [dict(zip(fields, own, strict=True), **differences) for own in trials]
    return {"operator": operator, "calls": 9, "seconds": seconds, "trials": rows, "obstacle": None}


def test_the_estimate_weighs_ratios_by_time_and_takes_them_with_cold_caches():
    # Warm, ATen takes 3 times as long; cold, both wait for memory.
    cold = [("opening", 1, 3, 1), *[("ATen first", 1, 6, 1), ("ours first", 4, 3, 1)] * 3]
    kinds = [
        kind("mm", 20, cold),
        kind("mm", 10, [("opening", 1, 3, 1)]),
        kind("mm", 30),
        kind("add", 10, [("opening", 1, 0.5, 1)]),
        kind("div", 5),
    ]
    profile = [{"name": "aten::sort", "was_taken": False, "calls": 1, "seconds": 25}]
    found = estimate({"seconds": 200, "seconds_aside": 1, "kinds": kinds, "profile": profile})
    assert [(own.operator, own.share, own.speedup, own.tried_share) for own in found.covered] == [
        ("mm", 0.3, 2, 0.5),
        ("add", 0.05, 0.5, 1),
        ("div", 0.025, None, 0),
    ]
    assert (found.seconds_without_myops, found.gain_in_operators) == pytest.approx((255, 1.55))
