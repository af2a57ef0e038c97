"""The command's arguments and its errors. It imports nothing slow, so that --help is quick."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}. See --help.\n")


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    """Describe the three subcommands."""
    parser = _Parser(prog="gsn-pymc", description="Fit the Geometric Skew Normal distribution.")
    commands = parser.add_subparsers(dest="command", required=True)
    fit = commands.add_parser("fit", help="estimate mu, sigma and p from a column of a file")
    run = commands.add_parser("run", help="run the analysis that a TOML file describes")
    compare = commands.add_parser("compare", help="rank GSN and its usual rivals on a column")
    run.add_argument("model", metavar="MODEL.toml", type=Path)
    for command in (fit, compare):
        command.add_argument("file", metavar="FILE", type=Path, help="a CSV or TSV file")
        command.add_argument("--column", metavar="NAME", help="needed if several hold numbers")
        command.add_argument(
            "--decimal", choices=".,", metavar="MARK", help="'.' or ',', if the file leaves it open"
        )
        command.add_argument(
            "--resolution",
            type=float,
            metavar="UNIT",
            help="the rounding unit; 0 for exact data (default: detected)",
        )
    for command in (fit, run):
        command.add_argument(
            "--out", metavar="DIR", type=Path, help="save the result, a summary and plots here"
        )
        command.add_argument("--overwrite", action="store_true", help="replace those files in DIR")
        command.add_argument("--seed", metavar="N", type=_seed, help="make the draws repeatable")
    for command in (fit, run, compare):
        command.add_argument("--json", action="store_true", help="print only a JSON object")
    return parser


def say(message: Any, *_: Any) -> None:
    """Print one line beside the results."""
    print("gsn-pymc:", *str(message).split(), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    options = make_parser().parse_args(arguments)
    try:
        from gsn_pymc.cli import commands

        with warnings.catch_warnings():
            warnings.showwarning = say  # type: ignore[assignment]
            getattr(commands, options.command)(options)
    except OSError as error:
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        return 1
    except (ValueError, TypeError) as error:
        say(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        say("interrupted")
        return 130
    return 0
