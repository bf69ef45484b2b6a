"""The command line: python -m myops."""

import argparse
import importlib
from pathlib import Path

from myops.cli.errors import UsageError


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
    compare.add_argument(
        "--json", nargs="?", const="-", metavar="FILE", help="write JSON; default: stdout"
    )
    compare.add_argument(
        "--plot",
        nargs="?",
        const=Path(),
        type=Path,
        metavar="DIR",
        help="write speed.png and error.png",
    )

    run = commands.add_parser("run", help="run a program under enable(), then print its stats")
    run.add_argument("-m", dest="is_module", action="store_true", help="the program is a module")
    run.add_argument(
        "program", nargs=argparse.REMAINDER, help="the script or module, and its arguments"
    )

    commands.add_parser("info", help="versions, instruction set, CUDA and threads")
    return parser


def main(arguments: list[str]) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    try:
        return importlib.import_module(f"myops.cli.{options.command}").main(options)
    except UsageError as error:
        parser.exit(2, f"myops {options.command}: {error}\n")
