"""The errors that the command lines report in one line."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A name, option, file or device that the user gave cannot be used."""


class DivergenceError(ArithmeticError):
    """Training produced a value that is not finite."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    names = list(known)
    nearest = get_close_matches(name.lower(), names, n=1, cutoff=0.4)
    hint = f"did you mean {nearest[0]!r}? " if nearest else ""
    return InputError(f"unknown {kind} {name!r}; {hint}(known: {', '.join(names) or 'none'})")
