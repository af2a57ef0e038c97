"""The command's arguments and its errors. It imports nothing slow, so that --help is quick."""

import argparse
import io
import re
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from gsn_pymc.cli.interrupt import exit_on_interrupt


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}. See --help.\n")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)


def _bound(text: str) -> float | str | None:
    try:
        return float(text)
    except ValueError:
        return None if text.lower() == "none" else text


def make_parser() -> argparse.ArgumentParser:
    """Describe the subcommands."""
    parser = _Parser(prog="gsn-pymc", description="Fit the Geometric Skew Normal distribution.")
    commands = parser.add_subparsers(dest="command", required=True)
    fit = commands.add_parser("fit", help="fit a column of a file, or a formula")
    run = commands.add_parser("run", help="run the analysis that a TOML file describes")
    compare = commands.add_parser("compare", help="rank GSN's forms and its rivals on a column")
    predict = commands.add_parser("predict", help="predict from a saved result")
    run.add_argument("model", metavar="MODEL.toml", type=Path)
    _add_prediction(predict)
    for command in (fit, compare):
        _add_recording(command)
    _add_model(fit)
    for command in (fit, run):
        command.add_argument(
            "--out", metavar="DIR", type=Path, help="save the result, a summary and plots here"
        )
    for command in (fit, run, predict):
        command.add_argument("--overwrite", action="store_true", help="let --out replace files")
        command.add_argument("--seed", metavar="N", type=_count, help="make the draws repeatable")
    for command in (fit, compare, predict):
        command.add_argument(
            "--decimal", choices=".,", metavar="MARK", help="'.' or ',', if the file leaves it open"
        )
    for command in (fit, run, compare, predict):
        command.add_argument("--json", action="store_true", help="print only a JSON object")
    return parser


def _add_recording(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", metavar="FILE", help="a text table, an .xlsx file, or - for standard input")
    add("--column", metavar="NAME", help="needed if several hold numbers")
    add(
        "--censoring",
        metavar="COLUMN[=VALUE]",
        help="a column of none, left, right and interval, or of TRUE for right-censored; or the "
        "value that marks the right-censored rows, as in status=0",
    )
    add("--upper", metavar="COLUMN", help="the upper ends of interval-censored rows")
    add(
        "--truncation",
        nargs="+",
        type=_bound,
        metavar=("LOW", "HIGH"),
        help="the range outside which nothing was recorded: numbers, columns or none",
    )
    add("--resolution", type=float, metavar="UNIT", help="the rounding unit; 0 for exact data")
    add("--zeros", action=argparse.BooleanOptionalAction, help="an atom at zero, or none")


def _add_model(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--location", action=argparse.BooleanOptionalAction, help="add a free location")
    add("--log", action=argparse.BooleanOptionalAction, help="model the values' log")
    add(
        "--formula",
        action="append",
        metavar="TEXT",
        help="such as 'y ~ x + (1 | site)'; repeat it for scale, mu, sigma or p",
    )
    add("--components", type=_count, metavar="K", help="fit a mixture")
    add("--by", metavar="COLUMN", help="fit each group on its own")


def _add_prediction(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("result", metavar="RESULT.nc", type=Path)
    add("file", metavar="ROWS", nargs="?", help="a table of covariates (default: the fitted rows)")
    numbers = partial(add, nargs="+", type=float, default=())
    numbers("--quantiles", metavar="LEVEL", help="add these quantiles")
    numbers("--thresholds", metavar="T", help="add P(y > T)")
    numbers("--shortfall", metavar="LEVEL", help="add the mean above these quantiles")
    add("--out", metavar="FILE.csv", type=Path, help="save the table here")


def say(message: Any, *_: Any) -> None:
    """Print one line beside the results."""
    print("gsn-pymc:", *str(message).split(), file=sys.stderr)


def _say_with_options(message: Any, *_: Any) -> None:
    """Spell the keywords that a message advises as this command takes them."""
    text = re.sub(r"\b(location|log|zeros)=True", r"--\1", str(message))
    text = re.sub(r"\b(location|log|zeros)=False", r"--no-\1", text)
    say(re.sub(r"\b(components|resolution)=(?=\d)", r"--\1 ", text))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    options = make_parser().parse_args(arguments)
    tell = say if options.command == "run" else _say_with_options
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with exit_on_interrupt(), warnings.catch_warnings():
            from gsn_pymc.cli import commands

            warnings.showwarning = tell  # type: ignore[assignment]
            getattr(commands, options.command)(options)
    except OSError as error:
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        return 1
    except (ValueError, TypeError) as error:
        tell(f"error: {error}")
        return 1
    return 0
