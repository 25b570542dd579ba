"""Step sizes: formulas for classical methods, and learned ones with their extensions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

Schedule = Callable[[Tensor], Tensor]
"""Maps the count k = 0, 1, … to the step size tₖ."""

Extension = Literal["reciprocal", "root", "last", "min", "mean", "max"]


@dataclass(frozen=True)
class Falling:
    """tₖ = rate·decayᵏ/(1 + k)^power."""

    rate: float
    decay: float = 1
    power: float = 0

    def __call__(self, k: Tensor) -> Tensor:
        return self.rate * self.decay**k * (1 + k) ** -self.power


class Extended:
    """The learned `steps`, then their last, least, mean or largest value, or c/k or c/√k fitted to them.

    c is the geometric mean of tₖ·k or tₖ·√k, counting from 1: the least-squares fit to their logarithms.
    """

    def __init__(self, steps: Tensor, extension: Extension) -> None:
        self._steps = steps
        self._power = {"reciprocal": 1, "root": 0.5}.get(extension, 0)
        if self._power:
            counts = torch.arange(1, len(steps) + 1, device=steps.device)
            self._constant = (steps * counts**self._power).log().mean().exp()
        else:
            self._constant = steps[-1] if extension == "last" else getattr(steps, extension)()

    def __call__(self, k: Tensor) -> Tensor:
        learned = self._steps.index_select(0, k.long().clamp_max(len(self._steps) - 1).view(1))[0]
        return torch.where(k < len(self._steps), learned, self._constant / (1 + k) ** self._power)
