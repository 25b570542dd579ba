"""Tables of text, laid out once and shown in the terminal or in HTML."""

from dataclasses import dataclass, field

import pandas as pd
from rich import box
from rich.table import Table as RichTable
from rich.text import Text

from benchmarks.store import Run
from benchmarks.terminal import plain_console

MOST_ROWS = 30


@dataclass
class Table:
    """The first `labels` columns name a row. `bold` holds (row, column) pairs, and `rules` rows to rule above."""

    title: str
    header: list[str]
    labels: int
    rows: list[list[str]] = field(default_factory=list)
    bold: set[tuple[int, int]] = field(default_factory=set)
    rules: set[int] = field(default_factory=set)
    caption: str = ""

    def add(self, labels: list[str], cells: list[str], *, rule: bool = False) -> None:
        if rule and self.rows:
            self.rules.add(len(self.rows))
        self.rows.append([*labels, *[""] * (self.labels - len(labels)), *cells])

    def show(self) -> None:
        """Print it, in as many parts as it takes to fit the terminal without cutting a cell."""
        console = plain_console()
        widths = [2 + max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        labels = list(range(self.labels))
        parts: list[list[int]] = []
        for column in range(self.labels, len(self.header)):
            if not parts or sum(widths[c] for c in [*parts[-1], column]) > console.width:
                parts.append(labels.copy())
            parts[-1].append(column)
        console.print(f"\n{self.title}\n", style="bold")
        for columns in parts:
            console.print(self._rich(columns), "")
        if self.caption:
            console.print(self.caption, style="dim")

    def _rich(self, columns: list[int]) -> RichTable:
        table = RichTable(box=box.HORIZONTALS, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        for c in columns:
            table.add_column(Text(self.header[c]), justify="left" if c < self.labels else "right", overflow="fold")
        for r, row in enumerate(self.rows):
            cells = (Text(row[c], "bold" if (r, c) in self.bold else "") for c in columns)
            table.add_row(*cells, end_section=r + 1 in self.rules)
        return table


def task_cells(run: Run, task: str) -> tuple[pd.DataFrame, list[str]]:
    """The rows of one task with each case's labels as more columns, and the names of those columns."""
    cases = pd.DataFrame.from_dict(run.record["tasks"][task]["cases"], orient="index")
    return run.summary[run.summary.task == task].join(cases, on="case"), list(cases)


def psnr_table(run: Run, task: str, most_rows: int = MOST_ROWS, methods: list[str] | None = None) -> Table:
    """Cases down and methods across, as in Berk et al.'s Table 1. Many cases give only their groups' means."""
    cells, labels = task_cells(run, task)
    methods = methods or list(cells.method.unique())
    count, seeds = cells.case.nunique(), cells.seed.nunique()
    shown = labels if count <= most_rows else labels[-1:]
    table = Table(f"{task} on {run.record['tasks'][task]['data']}: PSNR in dB", [*shown, *methods], len(shown))

    def add(names: list[str], group: pd.DataFrame, rule: bool) -> None:
        by_method = [group[group.method == method] for method in methods]
        means = [rows.psnr.mean() if (rows.status == "ok").all() else float("nan") for rows in by_method]
        if pd.notna(means).any():
            table.bold.add((len(table.rows), table.labels + int(pd.Series(means).idxmax())))
        table.add(names, [_score(rows, mean) for rows, mean in zip(by_method, means, strict=True)], rule=rule)

    previous = None
    for (first, *rest), group in cells.groupby(shown, sort=False):
        repeated = first == previous
        add(["" if repeated else first, *rest], group, rule=not repeated and bool(rest) and count > 1)
        previous = first
    if cells.groupby(labels[0]).case.nunique().max() == 1:
        table.rules.clear()
    add(["mean"], cells, rule=True)
    ok = cells[cells.status == "ok"]
    means = ok.groupby("method")[["ssim", "iterations", "seconds"]].mean().reindex(methods).astype(float)
    table.add(["SSIM"], [_number(value, ".3f") for value in means.ssim])
    table.add(["steps"], [_number(value, ".0f") for value in means.iterations])
    table.add(["ms/case"], [_number(1000 * value, ",.1f") for value in means.seconds])
    hardware = run.record["hardware"]
    machine = hardware["device"] if hardware["device"] != "cpu" else f"{hardware['cpu']} × {hardware['threads']}"
    table.caption = f"Cases: {count}. Seeds: {seeds}. Last iterate, peak 1. Times are warm, on {machine}."
    return table


def notices(run: Run) -> list[str]:
    """What a reader must know before trusting the tables."""
    found = [f"warning: {warning}" for warning in run.record["warnings"]]
    if not run.record["complete"]:
        found.append("warning: the run was interrupted, so some cells are missing")
    for (task, method, status), rows in run.summary.groupby(["task", "method", "status"], sort=False):
        if status != "ok":
            first = rows.iloc[0]
            cases = first.case + (f" and {len(rows) - 1} more" if len(rows) > 1 else "")
            found.append(f"{status}: {method} on {task}, {cases}: {first.message}")
    return found


def _score(rows: pd.DataFrame, mean: float) -> str:
    """A mean that left out failures would flatter, so then the cell gives the failures instead."""
    bad = rows.status[rows.status != "ok"]
    if bad.empty:
        return _number(mean, ".2f")
    return bad.iloc[0] if len(bad) == len(rows) else f"{len(bad)} {bad.iloc[0]}"


def _number(value: float, form: str) -> str:
    return "–" if pd.isna(value) else format(value, form)
