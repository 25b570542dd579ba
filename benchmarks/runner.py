"""Executing the cells of a run."""

import argparse
import itertools
import shlex
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.plan import Block, plan
from benchmarks.provenance import commit, library_versions, prepare_machine
from benchmarks.store import Cell, RunWriter
from benchmarks.terminal import progress_bar
from lprox.devices import describe_machine
from lprox.method import Method
from lprox.optimiser import Optimiser
from lprox.plugins import LOADED, describe
from lprox.problems import watch
from lprox.solve import solve
from tasks.instance import CONVENTIONS, Instance

SLOW_STRIDE = 10
"""A slow reference solver's objective costs as much as its step, so a curve has it at every tenth point."""


def run(arguments: argparse.Namespace) -> Path:
    """Run what `benchmarks.run`'s arguments ask for, and return the run's folder."""
    device = prepare_machine(arguments)
    blocks = plan(arguments.task, arguments.method, arguments.data, arguments.cases, arguments.iters, arguments.tuned)
    seeds = list(dict.fromkeys(arguments.seed)) or [0]
    record = {
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "command": shlex.join(arguments.command),
        "tasks": {block.spec: block.record() for block in blocks},
        "seeds": seeds,
        "timeout": arguments.timeout if arguments.timeout < float("inf") else None,
        "engine": "eager",
        "batched": False,
        "commit": commit(),
        "plugins": LOADED,
        "versions": library_versions(),
        "hardware": describe_machine(device),
        "conventions": CONVENTIONS,
        "warnings": list(dict.fromkeys(warning for block in blocks for warning in block.warnings())),
    }
    with RunWriter(arguments.out, record) as writer:
        _execute(blocks, seeds, device, arguments, writer)
    return writer.folder


def _execute(
    blocks: list[Block], seeds: list[int], device: torch.device, arguments: argparse.Namespace, writer: RunWriter
) -> None:
    total = len(seeds) * sum(len(block.cases) * len(block.entrants) for block in blocks)
    with progress_bar() as progress:
        bar = progress.add_task("", total=total)
        for block in blocks:
            optimising = any(isinstance(entrant.method, Optimiser) for entrant in block.entrants)
            for index, (case, seed) in enumerate(itertools.product(block.cases, seeds)):
                instance = case.build(seed, device)
                progress.update(bar, description=f"{case.name} reference optimum", refresh=optimising)
                bounds = {"optimum": np.array(instance.optimum)} if optimising and instance.optimum else {}
                writer.begin_instance(block.spec, block.data, case.name, seed, instance.arrays | bounds)
                for entrant in block.entrants:
                    progress.update(bar, description=f"{case.name} {entrant.spec}", refresh=True)
                    training = block.training_command(entrant, arguments.plugin)
                    cell = run_cell(entrant.method, instance, arguments.timeout, training)
                    if cell.row["status"] == "failed":  # it may have changed the data
                        instance = case.build(seed, device)
                    if index == 0 and "setup_seconds" in cell.row:
                        cell.row["setup_seconds"] += entrant.load_seconds
                    writer.add(entrant.spec, cell)
                    progress.advance(bar)
                if progress.disable:
                    progress.console.print(f"{progress.tasks[0].completed}/{total} {block.spec} {case.name}")


def run_cell(method: Method[Any, Any], instance: Instance, timeout: float, training: str) -> Cell:
    """Run one method on one instance. Whatever goes wrong becomes the cell's status."""
    problem = instance.problem(method.needs)
    if reason := method.obstacle(problem):
        return Cell({"status": "skipped", "message": reason})
    if reason := method.untrained(problem):
        return Cell({"status": "skipped", "message": f"{reason}; train it with `{training}`"})
    is_intact, points = watch(problem), itertools.count()

    def observe(x: Tensor) -> dict[str, Tensor]:
        gap = {"gap": instance.gap(x)} if isinstance(method, Optimiser) and instance.optimum else {}
        is_due = not method.slow or next(points) % SLOW_STRIDE == 0
        return instance.metrics(x) | (method.monitor(problem, x) if is_due else {}) | gap

    try:
        result = solve(method, problem, observe, timeout=timeout)
        final = {} if result.status == "diverged" else instance.final_metrics(result.x)
        if method.slow and result.status != "diverged":
            final |= {name: value.item() for name, value in method.monitor(problem, result.x).items()}
    except Exception as error:
        return Cell({"status": "failed", "message": describe(error)})
    if not is_intact():
        return Cell({"status": "failed", "message": "it changed the problem's data in place"})
    curve = [
        {"iteration": point.iteration, "seconds": point.seconds} | {name: v[0] for name, v in point.values.items()}
        for point in result.curve
    ]
    row = {
        "status": result.status,
        "message": result.message,
        "iterations": result.iterations,
        "seconds": result.seconds,
        "setup_seconds": result.setup_seconds,
    }
    # Clipping would give an iterate that has blown up a plausible PSNR.
    scores = {} if result.status == "diverged" else {name: v[0] for name, v in result.curve[-1].values.items()}
    scores.pop("inconsistency", None)
    return Cell(row | scores | final, curve, instance.readout(result.x)[0].numpy(force=True))
