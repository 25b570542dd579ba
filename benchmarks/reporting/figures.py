"""Figures, drawn without pyplot so that they need no display."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib as mpl
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter

LOGARITHMIC_RANGE = (1e-16, 1e3)


@contextmanager
def style() -> Iterator[None]:
    """Names are the user's text, so `$` in them must not start a formula."""
    with sns.axes_style("whitegrid"), mpl.rc_context({"text.parse_math": False, "pdf.fonttype": 42}):
        yield


@style()
def save_figure(figure: Figure, stem: Path) -> None:
    figure.savefig(f"{stem}.png", dpi=130)
    # The layout is now known, and is most of the cost of drawing.
    figure.set_layout_engine("none")
    figure.savefig(f"{stem}.pdf")


def panels(rows: int, columns: int, size: tuple[float, float], **shared: Any) -> tuple[Figure, Any]:
    """A figure and its 2-D array of axes, each about `size` inches."""
    figure = Figure(figsize=(size[0] * columns, size[1] * rows + 0.6), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **shared)


@style()
def validation_figure(history: pd.DataFrame) -> Figure:
    """Each column of a training history against the step."""
    names = [name for name in history if name not in ("step", "seconds")]
    figure, axes = panels(1, len(names), (3.4, 2.6))
    for name, ax in zip(names, axes.flat, strict=True):
        sns.lineplot(history, x="step", y=name, marker=".", ax=ax)
        ax.set(ylabel="", title="training loss" if name == "loss" else f"validation {name.replace('_', ' ')}")
    return figure


def colours(methods: Sequence[str]) -> dict[str, Any]:
    """One colour-blind-safe colour for each method of a run, the same in every figure."""
    safe = [sns.color_palette("colorblind")[index] for index in (7, 1, 2, 4, 9, 0, 3, 5, 8, 6)]
    return dict(zip(methods, cycle([*safe, *sns.color_palette("dark")]), strict=False))


@style()
def convergence_figure(
    curves: pd.DataFrame, metric: str, axis: str, facets: list[str], palette: dict[str, Any]
) -> Figure:
    """The mean of `metric` against `iteration` or `seconds`. Up to two `facets` columns lay out the panels."""
    if not facets:
        curves, facets = curves.assign(panel=""), ["panel"]
    means = curves.groupby([*facets, "method", "iteration"], sort=False)[[metric, "seconds"]].mean().reset_index()
    means["milliseconds"] = 1000 * means.seconds
    is_logarithmic = metric in ("gap", "inconsistency")
    if is_logarithmic:
        means[metric] = means[metric].clip(*LOGARITHMIC_RANGE)
    groups, columns = means.groupby(facets, sort=False), min(means[facets[-1]].nunique(), 3)
    size = (3.6, 3) if columns > 1 else (7, 4.2)
    figure, axes = panels(-(-len(groups) // columns), columns, size, sharey="row" if len(facets) > 1 else False)
    x = "iteration" if axis == "iteration" else "milliseconds"
    for ax in axes.flat[len(groups) :]:
        ax.set_axis_off()
    for (names, panel), ax in zip(groups, axes.flat, strict=False):
        moving = panel[panel.iteration > 0]
        if not moving.empty:
            sns.lineplot(moving, x=x, y=metric, hue="method", palette=palette, estimator=None, legend=False, ax=ax)
        for _, end in panel.groupby("method", sort=False).tail(1).iterrows():
            if end.iteration == 0 and axis == "iteration":
                ax.axhline(end[metric], color=palette[end.method], linestyle=":")
            else:
                ax.plot(end[x], end[metric], "o", color=palette[end.method], markersize=4)
        ax.set(title=", ".join(names), xscale="log", xlabel=x, ylabel="PSNR (dB)" if metric == "psnr" else metric)
        if is_logarithmic:
            ax.set_yscale("log")
        for numbers in [ax.xaxis, ax.yaxis] if is_logarithmic else [ax.xaxis]:
            low, high = numbers.get_view_interval()
            if high < 100 * low:
                numbers.set_major_locator(LogLocator(subs=(1, 2, 5)))
            numbers.set_major_formatter("{x:g}")
            numbers.set_minor_formatter(NullFormatter())
    methods = list(means.method.unique())
    handles = [Line2D([], [], color=palette[method], linewidth=2.5) for method in methods]
    labels = [shorten(method, 40) for method in methods]
    across_legend = max(1, int(figure.get_figwidth() / (0.7 + 0.08 * max(map(len, labels)))))
    figure.legend(handles, labels, loc="outside lower center", ncols=across_legend, frameon=False)
    return figure


def shorten(text: str, most: int) -> str:
    """Cut the middle out of a long name, since SPECs and paths differ at their ends."""
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-most // 2 :]}"
