"""What a task is, and the registry of tasks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lprox.metrics import psnr
from lprox.options import Configurable
from lprox.problems import Problem
from lprox.registry import Registry
from tasks.datasets import Picture, Split

CONVENTIONS = {
    "psnr": "dB, per image, peak 1, after clipping to [0, 1]; of the last iterate",
    "ssim": "scikit-image's structural_similarity with data_range=1 (7×7 uniform window), after clipping",
    "objective": "what the method itself minimises; empty if it minimises nothing",
    "seconds": "solver time for one case, unbatched: warm, device synchronised, metrics excluded",
    "setup_seconds": "warm-up and, in a method's first cell, loading its weights",
}


@dataclass(frozen=True)
class Instance:
    """A problem of one case, with the ground truth that scores it."""

    problem: Problem
    truth: Tensor
    arrays: dict[str, NDArray[Any]]
    """What a run stores so that anyone can recompute the scores."""

    def metrics(self, x: Tensor) -> dict[str, Tensor]:
        """The scores that are cheap enough for every point of a curve."""
        return {"psnr": psnr(x, self.truth)}

    def final_metrics(self, x: Tensor) -> dict[str, float]:
        """The scores of the solution alone."""
        from skimage.metrics import structural_similarity

        images = (image[0].clamp(0, 1).double().cpu().numpy() for image in (self.truth, x))
        return {"ssim": float(structural_similarity(*images, data_range=1, channel_axis=0))}


@dataclass(frozen=True)
class Case:
    """One row of a result table. `build` makes its instance from a seed, on a device."""

    name: str
    labels: dict[str, str]
    """What tables call the case. The last label groups cases in figures."""
    picture: Picture
    build: Callable[[int, torch.device], Instance]


class Task(Configurable):
    problem: ClassVar[type[Problem]]
    """The kind of problem that its instances hold."""

    def cases(self, data: str, split: Split) -> list[Case]:
        raise NotImplementedError


def case_rng(seed: int, *keys: str) -> np.random.Generator:
    """A stream that depends only on the seed and the case, so not on which other cases run."""
    return np.random.default_rng([seed, *" ".join(keys).encode()])


TASKS: Registry[Task] = Registry("task", "tasks")
