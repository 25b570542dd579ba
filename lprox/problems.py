"""Problems: all that a method is allowed to see. They are batched, and hold no ground truth."""

from typing import ClassVar

import torch
from torch import Tensor

from lprox.operators import Operator

NOISE_FLOOR = 4 / 255


class Problem:
    kind: ClassVar[str] = "a problem"
    """What a method that needs this class is said to need."""
    device: torch.device

    def start(self) -> Tensor:
        raise NotImplementedError


class InverseProblem(Problem):
    """Find x from b = A x + noise. The data term is ℓ(x) = ½‖A x − b‖².

    `noise` is the standard deviation of each real component of the noise: one number, or one per case.
    """

    kind = "measurements of an image"

    def __init__(self, operator: Operator, observed: Tensor, noise: Tensor | float) -> None:
        self.operator = operator
        self.observed = observed
        self.device = observed.device
        self._measured = operator.mask * observed
        self._backprojection = operator.adjoint(observed)
        sigma = torch.as_tensor(noise, dtype=self._backprojection.dtype, device=self.device)
        self.level = (sigma.view(-1, 1, 1, 1).square() + NOISE_FLOOR**2).sqrt()
        """What priors scale with: the noise, with a floor because missing data need a prior even without it."""

    def start(self) -> Tensor:
        return self.operator.direct(self.observed)

    def data_term(self, x: Tensor) -> Tensor:
        return case_sums((self.operator.forward(x) - self._measured).abs().square()) / 2

    def data_gradient(self, x: Tensor) -> Tensor:
        return self.operator.normal(x) - self._backprojection

    def data_prox(self, v: Tensor, t: Tensor | float) -> Tensor:
        """The minimiser of t·ℓ(x) + ½‖x − v‖²."""
        return self.operator.resolvent(v + t * self._backprojection, t, guess=v)


def case_sums(values: Tensor) -> Tensor:
    """The sum for each case of a batch, in float64."""
    return values.flatten(1).sum(1, dtype=torch.float64)
