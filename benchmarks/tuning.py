"""The search behind `benchmarks.tune`."""

import argparse
import math
import shlex
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from scipy.optimize import Bounds, NonlinearConstraint, minimize
from scipy.stats import qmc

from benchmarks.plan import checked_cases, default_methods, expand
from benchmarks.provenance import prepare_machine
from benchmarks.settings import Tuned
from benchmarks.terminal import progress_bar
from lprox.errors import InputError
from lprox.method import METHODS, Method
from lprox.optimiser import Optimiser
from lprox.solve import solve
from tasks.task import TASKS, Instance

LEAST_GAP, WORST_GAP = 1e-14, 1e6

Settings = dict[str, float]
Judge = Callable[[Settings], float]
Ranges = Mapping[str, tuple[float, float]]


def tune(arguments: argparse.Namespace) -> None:
    device = prepare_machine(arguments)
    name, *others = dict.fromkeys(TASKS.resolve(spec)[0] for spec in arguments.task)
    if others:
        raise InputError(f"settings belong to one task, so tune {name} and {others[0]} separately")
    tasks = [TASKS.create(spec) for spec in arguments.task]
    out = arguments.out or Path("results/tuned") / f"{name}.json"
    written = Tuned.read(out, name) if out.exists() else Tuned(name)
    current = Tuned.for_task(name, out if out.exists() else None)
    specs = expand(arguments.method, METHODS.names()) or default_methods(tasks[0])
    methods = {spec: current.create(spec) for spec in specs}
    spaces = {spec: ranges for spec, m in methods.items() if tasks[0].suits(m.needs) and (ranges := _ranges(spec, m))}
    if not spaces:
        raise InputError(f"nothing is left to tune in {', '.join(specs)} on {name}")
    cases = [case for task in tasks for case in checked_cases(task, arguments.data, "validation", arguments.cases)]
    instances = [case.build(arguments.seed, device) for case in cases]
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot create {out.parent}: {error.strerror}") from None

    with progress_bar() as progress:

        def score(spec: str, bar: Any, trial: Settings) -> float:
            progress.update(bar, advance=1, refresh=True)
            return _merit(current.create(spec, arguments.iters, **trial), instances)

        def margin(spec: str, trial: Settings) -> float:
            return current.create(spec, None, **trial).stability_margin()

        for spec, ranges in spaces.items():
            bar = progress.add_task(spec, total=arguments.budget * arguments.starts)
            settings, best, trials = search(
                partial(score, spec, bar), partial(margin, spec), ranges, arguments.budget, arguments.starts
            )
            progress.remove_task(bar)
            found = ",".join(f"{key}={value:g}" for key, value in settings.items())
            metric, value = ("gap", 10**-best) if isinstance(methods[spec], Optimiser) else ("psnr", best)
            progress.console.print(f"{spec}: {metric} {value:.4g} after {trials} trials, with {found}", soft_wrap=True)
            if arguments.iters is not None and methods[spec].iterations:
                settings["iters"] = arguments.iters
            current.methods[spec] = written.methods[spec] = {
                "settings": settings,
                metric: float(f"{value:.5g}"),
                "trials": trials,
                "command": shlex.join(arguments.command),
                "seen": " ".join(dict.fromkeys(case.origin.fingerprint for case in cases)),
            }
            written.write(out)
    print(f"wrote {out}; to use it, add --tuned {shlex.quote(str(out))} to benchmarks.run")


def search(score: Judge, margin: Judge, ranges: Ranges, budget: int, starts: int = 1) -> tuple[Settings, float, int]:
    """Maximise `score` where `margin` ≥ 0, by COBYQA from the middle of `ranges` and then from other points.

    A range is logarithmic unless it starts at 0. Returns the best settings, their score and the number of trials.
    """
    trials: list[tuple[float, Settings]] = []

    def settings(point: Sequence[float]) -> Settings:
        spans = zip(ranges.items(), np.clip(point, 0, 1), strict=True)
        return {name: float(f"{low * (high / low) ** u if low else high * u:.4g}") for (name, (low, high)), u in spans}

    def loss(point: Sequence[float]) -> float:
        trials.append((score(settings(point)), settings(point)))
        return -trials[-1][0]

    others = qmc.Halton(len(ranges), rng=0).random(starts - 1)
    for start in [np.full(len(ranges), 0.5), *others]:
        minimize(
            loss,
            start,
            method="COBYQA",
            bounds=Bounds(0, 1),
            constraints=NonlinearConstraint(lambda point: margin(settings(point)), 0, np.inf),
            options={"maxfev": budget, "initial_tr_radius": 0.2, "final_tr_radius": 0.005},
        )
    best, chosen = max(trials, key=lambda trial: (margin(trial[1]) > -0.01, trial[0]))
    return chosen, best, len(trials)


def _ranges(spec: str, method: Method[Any, Any]) -> Ranges:
    _, fixed = METHODS.resolve(spec)
    return {name: span for name, span in method.search_space().items() if name not in fixed}


def _merit(method: Method[Any, Any], instances: list[Instance]) -> float:
    """The mean PSNR of a reconstructor, or −log₁₀ of an optimiser's mean gap. Divergence scores very badly."""
    results = [(solve(method, i.problem(method.needs), warm_up=False), i) for i in instances]
    if isinstance(method, Optimiser):
        gaps = (min(i.gap(r.x).item(), WORST_GAP) if r.status == "ok" else WORST_GAP for r, i in results)
        return -math.log10(max(fmean(gaps), LEAST_GAP))
    return fmean(i.metrics(r.x)["psnr"].item() if r.status == "ok" else 0 for r, i in results)
