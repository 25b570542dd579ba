"""Run the generic checks on a plugin's methods and tasks, or on those named."""

import argparse
import sys
from collections.abc import Sequence

from benchmarks.cli import FAILED, Parser
from lprox.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("check", __doc__)
    parser.add_list("--task", "SPEC", "a task to check (default: those of the plugins)")
    parser.add_list("--method", "SPEC", "a method to check (default: those of the plugins)")
    parser.add_argument("--data", default="builtin", metavar="NAME|PATH", help="the tasks' data (default: builtin)")
    parser.add_plugin_argument()
    return parser.execute(_check, argv)


def _check(arguments: argparse.Namespace) -> int:
    from benchmarks import checks

    methods, tasks = arguments.method, arguments.task
    if not methods and not tasks:
        methods, tasks = checks.added()
    if not methods and not tasks:
        raise InputError("there is nothing to check; give a --plugin that registers something, a --method or a --task")
    findings = list(checks.findings(methods, tasks, arguments.data))
    print(*findings, sep="\n")
    return FAILED if any(finding.fault for finding in findings) else 0


if __name__ == "__main__":
    sys.exit(main())
