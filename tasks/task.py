"""What a task is, and the registry of tasks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lprox.metrics import psnr
from lprox.networks.storage import UsesWeights
from lprox.objectives import Objective
from lprox.problems import Problem
from lprox.registry import Registry
from lprox.training.mirror import Sampler
from tasks.datasets import Split
from tasks.optima import Optimum, cached_optimum

Arrays = dict[str, NDArray[Any]]

CONVENTIONS = {
    "psnr": "dB, per image, peak 1, after clipping to [0, 1]; of the last iterate",
    "ssim": "scikit-image's structural_similarity with data_range=1 (7×7 uniform window), after clipping",
    "objective": "what the method itself minimises; empty if it minimises nothing",
    "gap": "(f(x) − f*)/(f(x₀) − f*) for optimisers, where f* is a certified lower bound on the minimum",
    "accuracy": "the share of held-out digits on the right side of the solution's plane",
    "inconsistency": "the root mean square of ∇M*(∇M(x)) − x, for learned mirror maps",
    "seconds": "solver time for one case, unbatched: warm, device synchronised, metrics excluded",
    "setup_seconds": "warm-up and, in a method's first cell, loading its weights",
}


@dataclass
class Instance:
    """One case, as each kind of problem that it can be posed as, with what scores a solution."""

    problems: Sequence[Problem]
    arrays: Arrays
    """What a run stores so that anyone can recompute the scores."""
    truth: Tensor | None = None
    scores: dict[str, Callable[[Tensor], Tensor]] = field(default_factory=dict)

    def problem(self, kind: type[Problem]) -> Problem:
        """The problem of that kind or, failing that, the first."""
        return next((problem for problem in self.problems if isinstance(problem, kind)), self.problems[0])

    @cached_property
    def objective(self) -> Objective:
        (objective,) = (problem for problem in self.problems if isinstance(problem, Objective))
        return objective

    @cached_property
    def optimum(self) -> Optimum:
        return cached_optimum(self.objective, self.arrays)

    def gap(self, x: Tensor) -> Tensor:
        least, first = self.optimum.lower, self._first_value
        # A start that is optimal to rounding leaves nothing to divide by.
        return (self.objective.objective(x) - least).clamp_min(0) / max(first - least, 1e-12 * (1 + abs(first)))

    @cached_property
    def _first_value(self) -> float:
        return self.objective.objective(self.objective.start()).item()

    def metrics(self, x: Tensor) -> dict[str, Tensor]:
        """The scores that are cheap enough for every point of a curve."""
        image = {} if self.truth is None else {"psnr": psnr(x, self.truth)}
        return image | {name: score(x) for name, score in self.scores.items()}

    def final_metrics(self, x: Tensor) -> dict[str, float]:
        """The scores of the solution alone."""
        if self.truth is None:
            return {}
        from skimage.metrics import structural_similarity

        images = (image[0].clamp(0, 1).double().cpu().numpy() for image in (self.truth, x))
        return {"ssim": float(structural_similarity(*images, data_range=1, channel_axis=0))}


class Origin(Protocol):
    """The data behind a case. Asking for the fingerprint reads and checks it."""

    @property
    def name(self) -> str: ...

    @property
    def fingerprint(self) -> str: ...


@dataclass(frozen=True)
class Draw:
    """The origin of a case that is generated and not read."""

    name: str
    fingerprint: str


@dataclass(frozen=True)
class Case:
    """One row of a result table. `build` makes its instance from a seed, on a device."""

    name: str
    labels: dict[str, str]
    """What tables call the case. If there are two labels, the second groups cases in figures."""
    origin: Origin
    build: Callable[[int, torch.device], Instance]


class Task(UsesWeights):
    problems: ClassVar[tuple[type[Problem], ...]]
    """The kinds of problem that its instances hold."""
    featured: ClassVar[type[Problem]] = Problem
    """A run that names no method runs those for this kind."""

    def cases(self, data: str, split: Split) -> list[Case]:
        raise NotImplementedError

    def sampler(self, data: str, origins: Sequence[Any], side: int, device: torch.device) -> Sampler:
        """Draws batches of training objectives from the `origins` of training cases. Images are `side` pixels wide."""
        raise NotImplementedError

    @classmethod
    def suits(cls, needs: type[Problem]) -> bool:
        return any(issubclass(kind, needs) for kind in cls.problems)


def case_rng(seed: int, *keys: str) -> np.random.Generator:
    """A stream that depends only on the seed and the case, so not on which other cases run."""
    return np.random.default_rng([seed, *" ".join(keys).encode()])


def numpy_rng(generator: torch.Generator) -> np.random.Generator:
    return np.random.default_rng(int(torch.randint(2**31, (), generator=generator)))


def stack(cases: Sequence[Arrays], device: torch.device) -> dict[str, Tensor]:
    """The arrays of several cases as one batch."""
    return {name: torch.from_numpy(np.stack([case[name] for case in cases])).to(device) for name in cases[0]}


TASKS: Registry[Task] = Registry("task", "tasks")
