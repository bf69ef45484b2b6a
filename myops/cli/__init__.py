"""The command line: python -m myops."""

import argparse
import importlib
from pathlib import Path

from myops.cli.errors import UsageError

_JSON_HELP = "write JSON; default: stdout"


def _positive(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m myops")
    commands = parser.add_subparsers(dest="command", required=True)

    compare = commands.add_parser("compare", help="correctness and speed beside ATen")
    compare.add_argument("operators", nargs="*", metavar="OP", help="default: all")
    compare.add_argument(
        "--dtype", action="append", help="such as bfloat16; repeat it or use commas"
    )
    compare.add_argument("--device", default="cpu")
    compare.add_argument("--threads", type=_positive)
    compare.add_argument("--quick", action="store_true", help="fewer dtypes, cases and timings")
    compare.add_argument("--json", nargs="?", const="-", metavar="FILE", help=_JSON_HELP)
    compare.add_argument(
        "--plot",
        nargs="?",
        const=Path(),
        type=Path,
        metavar="DIR",
        help="write speed.png and error.png",
    )

    run = commands.add_parser(
        "run", help="run a program under enable(), then print its stats", allow_abbrev=False
    )
    for name, meaning in (("include", "take only these"), ("exclude", "leave these to ATen")):
        run.add_argument(
            f"--{name}", action="append", metavar="OP", help=f"{meaning}; repeat it or use commas"
        )
    run.add_argument("--cuda", action="store_true", help="take calls on a GPU too")
    run.add_argument(
        "--batch-invariant", action="store_true", help="no row of a product depends on its batch"
    )
    run.add_argument("--precision", choices=["int16"], help="run large products in 16-bit integers")
    run.add_argument(
        "--compare", action="store_true", help="run ATen beside some calls, and estimate the gain"
    )
    run.add_argument("--json", nargs="?", const="-", metavar="FILE", help=_JSON_HELP)
    run.add_argument("-m", dest="is_module", action="store_true", help="the program is a module")
    run.add_argument("program", nargs="*", help="the script or module, and its arguments")

    commands.add_parser("demo", help="one screen: correctness, and whole models beside ATen")
    commands.add_parser("info", help="versions, instruction set, CUDA and threads")
    return parser


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Our own, and those of the program to run, which argparse must not see."""
    takes_values = "--include", "--exclude", "--precision"
    for i, argument in enumerate(arguments[1:] if arguments[:1] == ["run"] else (), 1):
        before = arguments[i - 1]
        # In `run --json script.py`, the script is not the file to write.
        is_json = before == "--json" and not argument.endswith(".py")
        if argument == "--":
            return arguments[:i], arguments[i + 1 :]
        if not (argument.startswith("-") or is_json or before in takes_values):
            return arguments[:i], arguments[i:]
    return arguments, []


def main(arguments: list[str]) -> int:
    parser = _parser()
    ours, program = _split(arguments)
    options = parser.parse_args(ours)
    options.program = program
    try:
        return importlib.import_module(f"myops.cli.{options.command}").main(options)
    except UsageError as error:
        parser.exit(2, f"myops {options.command}: {error}\n")
