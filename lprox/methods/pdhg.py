"""The primal-dual hybrid gradient method."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from lprox.method import METHODS, counter
from lprox.objectives import SplitObjective
from lprox.optimiser import Optimiser
from lprox.options import option


class Saddle(NamedTuple):
    x: Tensor
    ahead: Tensor
    p: Tensor
    norm_squared: Tensor
    k: Tensor


@METHODS.register("pdhg", order=23)
class PDHG(Optimiser[Saddle]):
    """p⁺ = prox_sG*(p + s K x̄), x⁺ = prox_tF(x − t Kᵀp⁺), x̄⁺ = 2x⁺ − x, with s·t·‖K‖² = 1 (Chambolle and Pock).

    The step t falls geometrically from `rate` to `rate`·`floor`, and then stays, so it converges for any settings.
    It uses the objective's structure and not only its subgradient, which makes it the method to beat in long runs.
    """

    needs = SplitObjective

    rate: float = option(default=0.05, above=0, search=(1e-3, 30), help="the first primal step t")
    decay: float = option(default=1.0, above=0, most=1, search=(0.4, 1), help="its factor for each step")
    floor: float = option(default=0.1, above=0, most=1, search=(0.005, 1), help="the share of it that remains")

    def init(self, problem: Any) -> Saddle:
        x = problem.start()
        norm_squared = torch.as_tensor(problem.lift_norm_squared(), dtype=x.dtype, device=x.device)
        return Saddle(x, x, torch.zeros_like(problem.lift(x)), norm_squared, counter(problem))

    def step(self, problem: Any, state: Saddle) -> Saddle:
        t = self.rate * (self.decay**state.k).clamp_min(self.floor)
        s = 1 / (t * state.norm_squared)
        p = problem.dual_prox(state.p.addcmul(problem.lift(state.ahead), s), s)
        x = problem.primal_prox(state.x.addcmul(problem.lower(p), -t), t)
        return Saddle(x, state.x.lerp(x, 2), p, state.norm_squared, state.k + 1)
