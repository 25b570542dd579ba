"""The toy least-squares problem, whose best mirror potential is known."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lprox.errors import InputError
from lprox.objectives import LeastSquares
from lprox.training.mirror import Sampler
from tasks.datasets import Split
from tasks.task import TASKS, Arrays, Case, Draw, Instance, Task, case_rng, numpy_rng, stack

W = np.array([[2, 1], [1, 2]], np.float32)
CASES = 16


@TASKS.register("lsq", order=6)
class Toy(Task):
    """Minimise ‖Wx − b‖² for W = [[2, 1], [1, 2]], with b and the start drawn from a standard normal."""

    problems = (LeastSquares,)

    def cases(self, data: str, split: Split) -> list[Case]:
        if data != "builtin":
            raise InputError(f"lsq draws its own data, so it cannot use {data}")
        draws = (Draw(f"draw-{index:02}", f"lsq-{split}-{index}") for index in range(CASES))
        return [Case(draw.name, {"draw": draw.name}, draw, partial(_build, draw)) for draw in draws]

    def sampler(self, data: str, origins: Sequence[Any], side: int, device: torch.device) -> Sampler:
        def sample(count: int, generator: torch.Generator) -> LeastSquares:
            rng = numpy_rng(generator)
            return _pose(stack([_draw(rng) for _ in range(count)], device))

        return sample


def _draw(rng: np.random.Generator) -> Arrays:
    target, start = rng.standard_normal((2, 2), np.float32)
    return {"observed": target, "matrix": W, "start": start}


def _pose(batch: dict[str, Tensor]) -> LeastSquares:
    return LeastSquares(batch["matrix"], batch["observed"], batch["start"])


def _build(draw: Draw, seed: int, device: torch.device) -> Instance:
    arrays = _draw(case_rng(seed, draw.fingerprint))
    return Instance([_pose(stack([arrays], device))], arrays)
