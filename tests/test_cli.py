import dataclasses
import json
import subprocess
import sys

import pytest
import torch

import myops
from myops.cli import main
from myops.testing.subjects import subjects


def test_the_quick_comparison(capsys, tmp_path):
    assert main(["compare", "--quick", "--json", str(tmp_path / "all.json")]) == 0
    rows = json.loads((tmp_path / "all.json").read_text())["results"]
    assert {row["operator"] for row in rows} == set(subjects())
    assert "bfloat16" in capsys.readouterr().out


def test_selection_and_plots(capsys, tmp_path):
    threads = str(torch.get_num_threads())
    arguments = ["compare", "exp", "mm", "--quick", "--dtype", "float16", "--threads", threads]
    assert main([*arguments, "--json", "--plot", str(tmp_path)]) == 0
    rows = json.loads(capsys.readouterr().out)["results"]
    assert [(row["operator"], row["dtype"]) for row in rows] == [
        ("exp", "float16"),
        ("mm", "float16"),
    ]
    assert all(
        (tmp_path / name).read_bytes().startswith(b"\x89PNG") for name in ("speed.png", "error.png")
    )


def test_a_mismatch_fails(capsys, monkeypatch):
    monkeypatch.setitem(subjects(), "exp", dataclasses.replace(subjects()["exp"], ours=torch.exp2))
    assert main(["compare", "exp", "--quick"]) == 1
    assert "MISMATCH" in capsys.readouterr().out


@pytest.mark.parametrize(
    "arguments, advice",
    [
        (["compare", "sigmod"], "did you mean 'sigmoid'"),
        (["compare", "--dtype", "flaot32"], "did you mean 'float32'"),
        (["compare", "--threads", "0"], "not a positive integer"),
        (["compare", "--device", "tpu"], "unknown device"),
        (["run", "missing.py"], "cannot find"),
    ],
)
def test_mistakes(capsys, monkeypatch, arguments, advice):
    monkeypatch.setattr(sys, "argv", [])
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert advice in capsys.readouterr().err


def test_info(capsys):
    assert main(["info"]) == 0
    shown = capsys.readouterr().out
    assert torch.__version__ in shown and myops.__version__ in shown


@pytest.mark.parametrize("program", [["program.py"], ["-m", "program"]], ids=" ".join)
def test_run(tmp_path, program):
    (tmp_path / "program.py").write_text(
        "import sys, torch\n"
        "if __name__ == '__main__':\n"
        "    print(sys.argv[1:], torch.ones(2).exp().shape)\n"
        "    sys.exit(7)\n"
    )
    command = [sys.executable, "-m", "myops", "run", *program, "-m", "--flag"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (7, "['-m', '--flag'] torch.Size([2])\n")
    assert "exp" in done.stderr and "left to ATen" in done.stderr
