"""Show a stored run's tables, and write its figures and report again."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.cli import Parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("report", __doc__)
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run folder")
    return parser.execute(_report, argv)


def _report(arguments: argparse.Namespace) -> int:
    from benchmarks.reporting.page import publish
    from benchmarks.store import load_run

    for run in [load_run(folder) for folder in arguments.runs]:
        publish(run)
    return 0


if __name__ == "__main__":
    sys.exit(main())
