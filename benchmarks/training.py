"""A training folder: its data, checkpoint, validation curves, weights and card."""

import argparse
import json
import shlex
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from benchmarks.provenance import prepare_machine
from benchmarks.terminal import progress_bar
from lprox.devices import describe_machine
from lprox.errors import InputError
from lprox.networks.storage import save_weights
from lprox.registry import parse_spec
from lprox.training.loop import Training
from lprox.training.trainer import TRAINERS, Scores
from tasks.datasets import Picture, pictures
from tasks.images import combined_hash

HELD_OUT_EVERY = 10


def train(arguments: argparse.Namespace) -> None:
    trainer = TRAINERS.create(arguments.trainer)
    name, _ = parse_spec(arguments.trainer)
    device = prepare_machine(arguments)
    torch.set_flush_denormal(True)  # gradients that underflow would slow a CPU many times over
    splits = _splits(arguments.data, arguments.validation, arguments.test)
    hashes = {split: combined_hash(p.fingerprint for p in group) for split, group in splits.items()}
    folder = arguments.out or Path("results/training") / name
    checkpoint = folder / "checkpoint.pt"
    if folder.exists() and not checkpoint.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is in use, and holds no checkpoint to resume; choose another --out")
    training = Training(
        trainer,
        _tensors(splits["train"]),
        _tensors(splits["validation"]),
        seed=arguments.seed,
        device=device,
        checkpoint=checkpoint,
        identity={"trainer": name, "training set": hashes["train"], "validation set": hashes["validation"]},
    )
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot create {folder}: {error.strerror}") from None
    try:
        _run_with_progress(training, name)
    finally:
        if training.history:
            _write_curves(training.history, folder)

    sources = {
        "train": arguments.data,
        "validation": arguments.validation or arguments.data,
        "test": arguments.test,
    }
    card: dict[str, Any] = {
        "command": shlex.join(arguments.command),
        "seed": arguments.seed,
        "options": trainer.settings(),
        "started_from": trainer.weight_hashes(),
        "data": {s: {"name": sources[s], "images": len(splits[s]), "sha256": hashes[s]} for s in splits},
        "training_seconds": round(training.history[-1]["seconds"]),
        "machine": describe_machine(device),
        "torch": str(torch.__version__),
        "selected": training.best,
    }
    if "test" in splits:
        card["test"] = training.evaluate([image.to(device) for image in _tensors(splits["test"])])
        print("test:", _format(card["test"]))
    card["history"] = training.history
    card["seen"] = sorted(_prints(splits["train"] + splits["validation"]) | trainer.seen())
    weights = folder / f"{name}.safetensors"
    save_weights(weights, trainer.export(), card)
    readable = {key: value for key, value in card.items() if key not in ("history", "seen")}
    weights.with_suffix(".json").write_text(json.dumps(readable, indent=2) + "\n")
    print(f"selected: {_format(training.best)}\nwrote {weights}")


def _splits(data: str, validation: str | None, test: str | None) -> dict[str, list[Picture]]:
    splits = {"train": pictures(data, "train"), "validation": pictures(validation or data, "validation")}
    every = splits["train"]
    if not validation and _prints(every) == _prints(splits["validation"]):
        held = every[::HELD_OUT_EVERY]
        splits = {"train": [p for p in every if p.fingerprint not in _prints(held)], "validation": held}
        if not splits["train"]:
            raise InputError(f"{data} has only one image; give --validation too")
    if test:
        splits["test"] = pictures(test, "test")
    used: dict[str, str] = {}
    for split, group in splits.items():
        for picture in group:
            if used.setdefault(picture.fingerprint, split) != split:
                raise InputError(f"{picture.name} is among both the {used[picture.fingerprint]} and {split} images")
    return splits


def _prints(group: list[Picture]) -> set[str]:
    return {picture.fingerprint for picture in group}


def _tensors(group: list[Picture]) -> list[Tensor]:
    return [torch.from_numpy(picture.read())[None, None] for picture in group]


def _run_with_progress(training: Training, name: str) -> None:
    with progress_bar() as progress:
        bar = progress.add_task(name, total=training.trainer.steps, completed=training.done)
        shown = len(training.history)
        if shown:
            progress.console.print(f"resuming from step {training.done}")

        def on_step(step: int) -> None:
            nonlocal shown
            for row in training.history[shown:]:
                progress.console.print(_format(row), soft_wrap=True)
            shown = len(training.history)
            progress.update(bar, completed=step, refresh=step % 5 == 0)

        training.run(on_step)


def _format(scores: Scores) -> str:
    return ", ".join(f"{key} {value:{'d' if key == 'step' else '.5g'}}" for key, value in scores.items())


def _write_curves(history: list[Scores], folder: Path) -> None:
    import pandas as pd

    from benchmarks.reporting.figures import save_figure, validation_figure

    table = pd.DataFrame(history)
    table.to_csv(folder / "validation.csv", index=False)
    save_figure(validation_figure(table), folder / "validation")
