import dataclasses
import json

import pytest
import torch
from torch.utils._pytree import tree_leaves

import myops
from myops.cli import demo, main, plots, verdicts
from myops.testing import speed
from myops.testing.subjects import subjects


@pytest.mark.slow
def test_the_quick_comparison(capsys, tmp_path, monkeypatch):
    # Each side is called once; the next test has the real clock.
    monkeypatch.setattr(speed, "median_seconds", lambda calls, *_: [(f(), 1)[1] for f in calls])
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
        (["compare", "--json", "missing/out.json"], "no directory"),
        (["run"], "name a script"),
        (["run", "missing.py"], "cannot find"),
        (["run", "--exclude", "exp,addmmm", __file__], "did you mean 'addmm'"),
        (["run", "--json", "missing/out.json", __file__], "no directory"),
        (["run", f"--json={__file__}", __file__], "would overwrite"),
    ],
)
def test_mistakes(capsys, arguments, advice):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert advice in capsys.readouterr().err


def test_info(capsys):
    assert main(["info"]) == 0
    shown = capsys.readouterr().out
    assert torch.__version__ in shown and myops.__version__ in shown


@pytest.mark.parametrize(
    "ulps, verdict", [(0.2, "agree"), (2, "agree"), (30, "ATen is off")], ids=str
)
def test_aten_is_off_only_where_it_matters(ulps, verdict):
    def rough(x):
        return (x.double() * (1 + ulps * 2**-24)).to(x.dtype).neg()

    subject = dataclasses.replace(subjects()["neg"], aten=rough)
    plain = {"special_values": False, "strides": False}
    row = verdicts.judged(dataclasses.replace(subject, options=plain), torch.float32, "cpu", True)
    assert row.verdict == verdict and bool(row.findings) == (verdict != "agree")


@pytest.mark.parametrize("name", subjects())
def test_both_sides_are_timed_by_the_same_route(name):
    subject = subjects()[name]
    dtype = next(filter(subject.takes, (torch.float32, torch.int32, torch.int8)))
    theirs, ours = speed.calls(subject, dtype, 16)
    assert (theirs.func.namespace, ours.func.namespace) == ("aten", "myops")
    assert tree_leaves(theirs())[0].shape == tree_leaves(ours())[0].shape


@pytest.mark.parametrize("ratios", [(1.01, 1.02), (3, 4), (0.3, 0.4), (0.5, 200)], ids=str)
def test_the_speed_axis_is_readable(monkeypatch, ratios):
    monkeypatch.setattr(plots, "speedup", lambda subject, dtype, size, *_: ratios[size > 1])
    figure = plots.speed_figure(verdicts.work(["exp"], ["float32"]), "cpu", True)
    figure.draw_without_rendering()
    (panel,) = figure.axes
    labels = [label.get_text() for label in panel.get_yticklabels()]
    assert "1x" in labels and 3 <= len(labels) <= 9
    assert [1, 1] in [list(line.get_ydata()) for line in panel.lines]


def test_neither_sides_errors_cover_the_others():
    (panel,) = plots.error_figure(verdicts.work(["exp"], ["float32"]), "cpu").axes
    ours, atens = (line.get_ydata() for line in panel.lines if len(line.get_ydata()) > 100)
    assert ours.min() >= 0 >= atens.max() and ours.max() > 0.4 and atens.min() < -0.4


@pytest.fixture
def small_demo(monkeypatch):
    """The same models, with shorter inputs."""
    small = [
        dataclasses.replace(own, shape=(1, *(min(8, n) for n in own.shape[1:-1]), own.shape[-1]))
        for own in demo.WORKLOADS[:4]
    ]
    monkeypatch.setattr(demo, "WORKLOADS", [*small, demo.WORKLOADS[4]])
    monkeypatch.setattr(demo, "subjects", lambda: ["exp", "mm"])
    monkeypatch.setattr(myops, "optimize", lambda model: model)  # which would take a minute
    monkeypatch.setenv("COLUMNS", "80")


@pytest.mark.slow
def test_the_demo_is_one_screen_with_its_losses(small_demo, monkeypatch, capsys):
    monkeypatch.setattr(demo, "median_seconds", lambda calls, *_, **__: [1, 2, 0.5][: len(calls)])
    assert main(["demo"]) == 0
    shown = capsys.readouterr().out
    assert len(shown.splitlines()) <= 22 and "6 of 6 checks agree" in shown
    assert (shown.count("slower 0.50x"), shown.count("2.00x"), shown.count("bfloat16")) == (
        10,
        4,
        5,
    )


def test_the_demo_fails_for_a_wrong_model(small_demo, monkeypatch, capsys):
    monkeypatch.setattr(demo, "WORKLOADS", demo.WORKLOADS[2:3])
    monkeypatch.setattr(demo, "_SECONDS", 0)
    monkeypatch.setattr(myops, "optimize", lambda model: model[:-2])
    assert main(["demo"]) == 1
    assert "less accurate" in capsys.readouterr().out
