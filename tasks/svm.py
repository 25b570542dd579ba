"""Training a support vector machine on features of the digits 4 and 9."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lprox.errors import InputError
from lprox.networks.features import FEATURES, DigitFeatures
from lprox.objectives import SVMObjective
from lprox.options import option
from lprox.training.mirror import Sampler
from tasks.datasets import Split
from tasks.digits import digits, digits_fingerprint
from tasks.task import TASKS, Arrays, Case, Draw, Instance, Task, case_rng, numpy_rng, stack

CASES = 16
Fold = tuple[np.ndarray, np.ndarray]


@TASKS.register("svm", order=5)
class SVM(Task):
    """Minimise ½‖w‖² + C·Σ hinge over (w, b), for a random subset of 4s and 9s and from a random start."""

    size: int = option(default=100, least=2, help="digits in a subset")
    cost: float = option(default=1.0, above=0, most=1e4, help="C")
    features: str = option(default="features", help="the feature network: shipped weights by name, or a file")

    problems = (SVMObjective,)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._network = self.load(self.features, DigitFeatures)

    def cases(self, data: str, split: Split) -> list[Case]:
        """`data` may name several sets, as in `mnist,builtin`. Each gives cases of its own."""
        found = []
        for source in (sources := data.split(",")):
            fold = self._fold(source, split)
            origin = Draw(f"{source} {split}", digits_fingerprint(digits(source, split)))
            for index in range(CASES):
                subset = f"subset-{index:02}"
                name = f"{source}-{subset}" if len(sources) > 1 else subset
                found.append((index, Case(name, {"subset": name}, origin, partial(self._build, fold, origin, subset))))
        return [case for _, case in sorted(found, key=lambda pair: pair[0])]

    def sampler(self, data: str, origins: Sequence[Any], side: int, device: torch.device) -> Sampler:
        folds = [self._fold(source, "train") for source in data.split(",")]

        def sample(count: int, generator: torch.Generator) -> SVMObjective:
            rng = numpy_rng(generator)
            return self._pose(stack([self._draw(folds[n % len(folds)], rng) for n in range(count)], device))

        return sample

    def _fold(self, data: str, split: Split) -> Fold:
        images, labels = digits(data, split)
        kept = (labels == 4) | (labels == 9)
        if self.size >= kept.sum():
            raise InputError(f"the {split} split of {data} has {kept.sum()} 4s and 9s; set size below that")
        return self._network.features(images[kept]).numpy(), np.where(labels[kept] == 9, 1, -1).astype(np.float32)

    def _draw(self, fold: Fold, rng: np.random.Generator, hold_out: bool = False) -> Arrays:
        """A subset with its start and, if asked, the rest of the fold."""
        features, labels = fold
        chosen, rest = np.split(rng.permutation(len(labels)), [self.size])
        start = rng.standard_normal(FEATURES + 1, np.float32)
        others = {"held_out": features[rest], "held_out_labels": labels[rest]} if hold_out else {}
        return {"observed": features[chosen], "labels": labels[chosen], "start": start} | others

    def _pose(self, batch: dict[str, Tensor]) -> SVMObjective:
        return SVMObjective(batch["observed"], batch["labels"], self.cost, batch["start"])

    def _build(self, fold: Fold, origin: Draw, name: str, seed: int, device: torch.device) -> Instance:
        arrays = self._draw(fold, case_rng(seed, origin.name, name), hold_out=True)
        batch = stack([arrays], device)
        held_out = SVMObjective(batch["held_out"], batch["held_out_labels"], self.cost, batch["start"])
        return Instance(
            [self._pose(batch)], arrays, scores={"accuracy": lambda x: (held_out.lift(x) > 0).double().mean(1)}
        )
