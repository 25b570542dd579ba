"""Run methods on tasks, and write the results, figures and a report to a new folder.

A SPEC is `name` or `name:key=value,key=value`, such as mri:mask=radial,sigma=0.05.
"""

import argparse
import math
import sys
from collections.abc import Sequence

from benchmarks.cli import FAILED, Parser, seconds, whole
from lprox.errors import InputError


def parser() -> Parser:
    parser = Parser("run", __doc__)
    parser.add_list("--task", "SPEC", "a task, or `all`")
    parser.add_list(
        "--method", "SPEC", "a method, or `all` (default: all but the slow reference solvers and the peers)"
    )
    parser.add_case_arguments("test cases")
    parser.add_list("--seed", "N", "seeds of the masks and noise (default: 0)", type=whole(0))
    parser.add_argument("--engine", choices=["auto", "eager"], default="auto")
    parser.add_argument("--timeout", type=seconds, default=math.inf, metavar="SECONDS", help="of solver time a cell")
    parser.add_output_arguments()
    parser.add_argument("--list", action="store_true", help="show tasks, methods, options and which pairs run")
    parser.add_plugin_argument()
    parser.add_machine_arguments()
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    return parser().execute(_run, argv)


def _run(arguments: argparse.Namespace) -> int:
    if arguments.list:
        from benchmarks.listing import show_tasks_and_methods

        show_tasks_and_methods()
        return 0
    if not arguments.task:
        raise InputError("--task is required; --list shows the tasks")
    from benchmarks.runner import run

    folder = run(arguments)
    from benchmarks.reporting.page import publish
    from benchmarks.store import load_run

    results = load_run(folder)
    publish(results)
    return 0 if results.succeeded else FAILED


if __name__ == "__main__":
    sys.exit(main())
