"""Tables of text, laid out once and shown in the terminal or in HTML."""

from dataclasses import dataclass, field

import pandas as pd
from rich import box
from rich.table import Table as RichTable
from rich.text import Text

from benchmarks.store import SUMMARY, Run
from benchmarks.terminal import plain_console

MOST_ROWS = 30
METRICS = {
    "psnr": ("PSNR in dB", ".2f"),
    "held_out": ("relative error on held-back samples", ".4f"),
    "residual": ("relative data residual", ".4f"),
}
"""What reconstructors are judged by, with its title and format. Without a ground truth, the later ones stand in."""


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
    """The rows of one task that were not skipped, and the names of their cases' labels.

    Those labels, and whether the method is an `optimiser`, are more columns.
    """
    record = run.record["tasks"][task]
    cases = pd.DataFrame.from_dict(record["cases"], orient="index")
    cells = run.summary[(run.summary.task == task) & (run.summary.status != "skipped")].join(cases, on="case")
    optimisers = [spec for spec, method in record["methods"].items() if method["optimiser"]]
    return cells.assign(optimiser=cells.method.isin(optimisers)), list(cases)


def task_tables(run: Run, task: str, most_rows: int = MOST_ROWS) -> list[Table]:
    """A table for each score of the reconstructors, and one of the optimisers."""
    cells, _ = task_cells(run, task)
    reconstructors = list(cells.method[~cells.optimiser].unique())
    tables = [score_table(run, task, reconstructors, most_rows, name) for name in metrics_of(cells[~cells.optimiser])]
    return [*tables, gap_table(run, task)] if cells.optimiser.any() else tables


def metrics_of(cells: pd.DataFrame) -> list[str]:
    """The scores that judge these cells, all of optimisers or all of reconstructors, with the main one first."""
    if cells.empty:
        return []
    names = ["gap", "objective"] if cells.optimiser.any() else list(METRICS)
    found = [name for name in names if name in cells and cells[name].notna().any()] or names[:1]
    return (
        found[:1]
        if cells[found[0]].notna().sum() == (cells.status == "ok").sum() and "held_out" not in found
        else found
    )


def gap_table(run: Run, task: str) -> Table:
    """Methods down, with their means over the cases across."""
    cells, _ = task_cells(run, task)
    cells = cells[cells.optimiser].assign(ms=1000 * cells.seconds)
    main = metrics_of(cells)[-1]
    own = {name: ".4g" for name in run.summary if name not in SUMMARY}
    forms = {"psnr": ".2f", "accuracy": ".4f"} | own | {"iterations": ".0f", "ms": ",.2f"}
    forms = {main: ".2e" if main == "gap" else ".6g"} | {n: f for n, f in forms.items() if cells[n].notna().any()}
    names = {"psnr": "PSNR", "iterations": "steps", "ms": "ms/case"}
    title = f"{task} on {run.record['tasks'][task]['data']}: optimisers"
    table = Table(title, ["method", *(names.get(name, name) for name in forms)], 1, caption=_caption(run, cells))
    gaps = []
    for method, rows in cells.groupby("method", sort=False):
        table.add([method], [_score(rows, name, form) for name, form in forms.items()])
        gaps.append(_mean(rows, main))
    if pd.notna(gaps).any():
        table.bold.add((int(pd.Series(gaps).idxmin()), 1))
    return table


def score_table(run: Run, task: str, methods: list[str], most_rows: int = MOST_ROWS, metric: str = "psnr") -> Table:
    """Cases down and methods across, as in Berk et al.'s Table 1. Many cases give only their groups' means."""
    cells, labels = task_cells(run, task)
    count = cells.case.nunique()
    shown = labels if count <= most_rows else labels[1:]
    (title, form), sign = METRICS[metric], 1 if metric == "psnr" else -1
    table = Table(
        f"{task} on {run.record['tasks'][task]['data']}: {title}", [*(shown or [""]), *methods], len(shown) or 1
    )

    def add(names: list[str], group: pd.DataFrame, rule: bool) -> None:
        by_method = [group[group.method == method] for method in methods]
        means = [sign * _mean(rows, metric) for rows in by_method]
        if pd.notna(means).any() and metric != "residual":  # the closest fit to noisy data is not the best image
            table.bold.add((len(table.rows), table.labels + int(pd.Series(means).idxmax())))
        table.add(names, [_score(rows, metric, form) for rows in by_method], rule=rule)

    previous = None
    for (first, *rest), group in cells.groupby(shown, sort=False) if shown else ():
        repeated = first == previous
        add(["" if repeated else first, *rest], group, rule=not repeated and bool(rest) and count > 1)
        previous = first
    if cells.groupby(labels[0]).case.nunique().max() == 1:
        table.rules.clear()
    add(["mean"], cells, rule=True)
    ok = cells[cells.status == "ok"]
    means = ok.groupby("method")[["ssim", "iterations", "seconds"]].mean().reindex(methods).astype(float)
    if metric == "psnr":
        table.add(["SSIM"], [_number(value, ".3f") for value in means.ssim])
    table.add(["steps"], [_number(value, ".0f") for value in means.iterations])
    table.add(["ms/case"], [_number(1000 * value, ",.1f") for value in means.seconds])
    table.caption = _caption(run, cells)
    return table


def notices(run: Run) -> list[str]:
    """What a reader must know before trusting the tables."""
    found = [f"warning: {warning}" for warning in run.record["warnings"]]
    if not run.record["complete"]:
        found.append("warning: the run was interrupted, so some cells are missing")
    for task in run.summary.task.unique():
        cells, _ = task_cells(run, task)
        if (cells.optimiser & (cells.status == "ok") & cells.gap.isna()).any():
            found.append(f"note: {task} has no certified optimum here, so optimisers have an objective and no gap")
    skipped = run.summary[run.summary.status == "skipped"]
    for (task, message), rows in skipped.groupby(["task", "message"], sort=False):
        found.append(f"skipped: {', '.join(rows.method.unique())} on {task}: {message}")
    for (task, method, status), rows in run.summary.groupby(["task", "method", "status"], sort=False):
        if status not in ("ok", "skipped"):
            first = rows.iloc[0]
            cases = first.case + (f" and {len(rows) - 1} more" if len(rows) > 1 else "")
            found.append(f"{status}: {method} on {task}, {cases}: {first.message}")
    return found


def _caption(run: Run, cells: pd.DataFrame) -> str:
    hardware = run.record["hardware"]
    threads = f"{hardware['cpu']} (threads: {hardware['threads']})"
    machine = threads if hardware["device"] == "cpu" else hardware["device"]
    counts = f"Cases: {cells.case.nunique()}. Seeds: {cells.seed.nunique()}."
    return f"{counts} Scores are of the last iterate. Times are warm, on {machine}."


def _mean(rows: pd.DataFrame, name: str) -> float:
    """A mean that left out failures would flatter, so then there is none."""
    return rows[name].mean() if (rows.status == "ok").all() else float("nan")


def _score(rows: pd.DataFrame, name: str, form: str) -> str:
    bad = rows.status[rows.status != "ok"]
    if bad.empty:
        return _number(_mean(rows, name), form)
    return bad.iloc[0] if len(bad) == len(rows) else f"{len(bad)} {bad.iloc[0]}"


def _number(value: float, form: str) -> str:
    return "–" if pd.isna(value) else format(value, form)
