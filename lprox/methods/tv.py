"""The classical baseline: total variation."""

from typing import NamedTuple

import torch
from torch import Tensor

from lprox.method import METHODS, iters_option
from lprox.options import option
from lprox.problems import InverseProblem
from lprox.reconstructor import Reconstructor
from lprox.variation import GRADIENT_NORM_SQUARED, divergence, gradient, isotropic_tv, squared_length

TAU = 1.9
"""The primal step, which must be below 2/‖A‖²."""


class PrimalDual(NamedTuple):
    x: Tensor
    descent: Tensor  # x − τ ∇ℓ(x)
    down: Tensor  # the dual field p, times τ
    across: Tensor
    divergence: Tensor  # τ div p


@METHODS.register("tv", order=3)
class TotalVariation(Reconstructor[PrimalDual]):
    """Minimises ℓ(x) + λ·TV(x) over [0, 1]ⁿ, with isotropic TV, by PD3O (Yan 2018).

    With u = x − τ∇ℓ(x) and s = 1/(8τ):
    x⁺ = clip(u + τ div p), p⁺ = the projection of p + s∇(x⁺ + u⁺ − u) on |p| ≤ λ.
    It needs no training, and flattens texture.
    """

    iters: int = iters_option(100)
    strength: float = option(default=0.3, above=0, search=(0.05, 5), help="λ over the noise level")
    lam: float | None = option(default=None, above=0, help="λ itself, in place of strength")

    def init(self, problem: InverseProblem) -> PrimalDual:
        x = problem.start().clamp(*problem.operator.box)
        zero = torch.zeros_like(x)
        return PrimalDual(x, x - TAU * problem.data_gradient(x), zero, zero, zero)

    def step(self, problem: InverseProblem, state: PrimalDual) -> PrimalDual:
        x = (state.descent + state.divergence).clamp_(*problem.operator.box)
        descent = x.sub(problem.data_gradient(x), alpha=TAU)
        down, across = gradient((x + descent).sub_(state.descent))
        down = state.down.add(down, alpha=1 / GRADIENT_NORM_SQUARED)
        across = state.across.add(across, alpha=1 / GRADIENT_NORM_SQUARED)
        radius = TAU * self.weight(problem)
        shrink = squared_length(down, across).div_(radius**2).clamp_min_(1).rsqrt_()
        down, across = down * shrink, across * shrink
        return PrimalDual(x, descent, down, across, divergence(down, across))

    def objective(self, problem: InverseProblem, x: Tensor) -> Tensor:
        return problem.data_term(x) + self.weight(problem).flatten() * isotropic_tv(x)

    def weight(self, problem: InverseProblem) -> Tensor:
        return self.strength * problem.level if self.lam is None else problem.level.new_full((1,), self.lam)
