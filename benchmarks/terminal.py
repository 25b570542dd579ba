"""The terminal: a console for users' text, and a progress bar."""

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn


def plain_console(stderr: bool = False) -> Console:
    """A console that prints brackets and colons as they are, and does not squeeze output that is redirected."""
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    return console


def progress_bar() -> Progress:
    """It draws only when `refresh` is called, since a drawing thread would disturb timings."""
    console = plain_console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    return Progress(
        *columns,
        TimeRemainingColumn(),
        console=console,
        auto_refresh=False,
        transient=True,
        disable=not console.is_terminal,
    )
