"""The training loop: seeding, validation, checkpoints and resuming."""

import copy
import math
import pickle
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Generic

import numpy as np
import torch
from torch import Tensor

from lprox.errors import DivergenceError, InputError
from lprox.files import replacing
from lprox.training.trainer import Example, Scores, Source, Trainer

CHECKPOINT_VERSION = 1


class Training(Generic[Source, Example]):
    """A run of `trainer` that carries on from `checkpoint` if that file exists.

    `identity` is whatever else must be unchanged for a checkpoint to be this run's, such as data hashes.
    """

    def __init__(
        self,
        trainer: Trainer[Source, Example],
        train: Source,
        validation: Sequence[Example],
        *,
        seed: int,
        device: torch.device,
        checkpoint: Path,
        identity: dict[str, Any],
    ) -> None:
        self.trainer = trainer
        self.history: list[Scores] = []
        """One row for each validation: `step`, `seconds`, the mean `loss` since the last, and the scores."""
        self._train, self._validation = train, validation
        self._seed = seed
        self._checkpoint = checkpoint
        self._identity = {
            "seed": seed,
            **trainer.settings(),
            "starting weights": trainer.weight_hashes(),
            **identity,
        }
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            trainer.prepare(device, train)
        self._best_state: dict[str, Tensor] = {}
        if checkpoint.exists():
            self._resume()

    @property
    def done(self) -> int:
        """The number of steps up to the last checkpoint."""
        return int(self.history[-1]["step"]) if self.history else 0

    @property
    def best(self) -> Scores:
        """The row of `history` that the trainer finds best."""
        return max(self.history, key=self.trainer.merit)

    def run(self, on_step: Callable[[int], None] = lambda step: None) -> None:
        """Train to the end, and leave the trainer's model at the best checkpoint."""
        trainer = self.trainer
        interval = math.ceil(trainer.steps / trainer.checks)
        while self.done < trainer.steps:
            started = time.perf_counter()
            indices = range(self.done, min(self.done + interval, trainer.steps))
            trainer.model.train()
            total = 0.0
            for index in indices:
                step_seed = int(np.random.SeedSequence([self._seed, index]).generate_state(1)[0])
                total += trainer.step(index, self._train, torch.Generator().manual_seed(step_seed)).item()
                self._require_finite(index + 1, total)
                on_step(index + 1)
            scores = self.evaluate(self._validation)
            self._require_finite(indices.stop, *scores.values())
            seconds = time.perf_counter() - started + (self.history[-1]["seconds"] if self.history else 0)
            self.history.append({"step": indices.stop, "seconds": seconds, "loss": total / len(indices)} | scores)
            if self.best is self.history[-1]:
                self._best_state = copy.deepcopy(trainer.model.state_dict())
            self._save()
        trainer.model.load_state_dict(self._best_state)

    def evaluate(self, examples: Sequence[Example]) -> Scores:
        self.trainer.model.eval()
        with torch.no_grad():
            return self.trainer.evaluate(examples)

    def _require_finite(self, step: int, *values: float) -> None:
        if not all(map(math.isfinite, values)):
            kept = f"the checkpoint of step {self.done} is kept" if self.done else "there is no checkpoint yet"
            raise DivergenceError(f"training is not finite at step {step}, and {kept}; try a lower rate")

    def _save(self) -> None:
        state = {
            "format_version": CHECKPOINT_VERSION,
            "identity": self._identity,
            "history": self.history,
            "model": self.trainer.model.state_dict(),
            "best": self._best_state,
            "optimisers": [optimiser.state_dict() for optimiser in self.trainer.optimisers],
        }
        self._checkpoint.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self._checkpoint) as partial:
            torch.save(state, partial)

    def _resume(self) -> None:
        path = self._checkpoint
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
            version, identity = state["format_version"], state["identity"]
        except (pickle.UnpicklingError, EOFError, LookupError, OSError, TypeError, ValueError, RuntimeError):
            raise InputError(f"{path} is damaged, or is not a training checkpoint") from None
        if version > CHECKPOINT_VERSION:
            raise InputError(f"{path} has checkpoint format {version}, which needs a newer lprox")
        changed = [key for key, value in identity.items() if self._identity.get(key) != value]
        if changed:
            raise InputError(f"{path} is from a run with another {', '.join(changed)}; choose another folder")
        self.history, self._best_state = state["history"], state["best"]
        self.trainer.model.load_state_dict(state["model"])
        for optimiser, saved in zip(self.trainer.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
