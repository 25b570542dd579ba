"""Choose methods' settings on validation data, with the same search and budget for each."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.cli import Parser, whole


def parser() -> Parser:
    parser = Parser("tune", __doc__)
    parser.add_list("--task", "SPEC", "a task, or several forms of one whose cases are pooled", required=True)
    parser.add_list("--method", "SPEC", "a method, or `all`; options in a SPEC stay fixed (default: as for run)")
    parser.add_case_arguments("validation cases")
    parser.add_argument("--budget", type=whole(1), default=60, metavar="N", help="most trials in a search")
    parser.add_argument("--starts", type=whole(1), default=1, metavar="N", help="searches from different points")
    parser.add_argument("--seed", type=whole(0), default=0, metavar="N")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="a file to create or update (default: results/tuned/TASK.json)",
    )
    parser.add_plugin_argument()
    parser.add_machine_arguments()
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    return parser().execute(_tune, argv)


def _tune(arguments: argparse.Namespace) -> int:
    from benchmarks.tuning import tune

    tune(arguments)
    return 0


if __name__ == "__main__":
    sys.exit(main())
