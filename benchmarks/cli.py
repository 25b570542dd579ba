"""What the command lines share: one-line errors, exit statuses and common arguments."""

import argparse
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from lprox.errors import DivergenceError, InputError, unknown

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


class Parser(argparse.ArgumentParser):
    def __init__(self, module: str, description: str | None) -> None:
        super().__init__(f"python -m benchmarks.{module}", description=description, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(message)

    def add_machine_arguments(self) -> None:
        self.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
        self.add_argument("--threads", type=whole(1), metavar="N", help="CPU threads (default: torch's)")

    def execute(self, command: Callable[[argparse.Namespace], int], argv: Sequence[str] | None) -> int:
        """Run `command` on the parsed arguments, and return the exit status."""
        try:
            arguments, extra = self.parse_known_args(argv)
            if extra and extra[0].startswith("-"):
                raise unknown("argument", extra[0], self._option_string_actions)
            if extra:
                self.error(f"unexpected argument {extra[0]!r}")
            arguments.argv = list(sys.argv[1:] if argv is None else argv)
            return command(arguments)
        except (InputError, DivergenceError, OSError) as error:
            print("error:", " ".join(str(error).split()), file=sys.stderr)
            return BAD_INPUT if isinstance(error, InputError) else FAILED
        except KeyboardInterrupt:
            print("interrupted", file=sys.stderr)
            return INTERRUPTED


def whole(least: int) -> Callable[[str], int]:
    """An argument type for whole numbers from `least` up."""

    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) < 2**31:
            raise argparse.ArgumentTypeError(f"expected a whole number from {least} to 2³¹ − 1, not {text!r}")
        return int(text)

    return parse
