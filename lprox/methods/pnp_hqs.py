"""Plug-and-play half-quadratic splitting."""

import torch
from torch import Tensor

from lprox.method import METHODS, Extrapolated, iters_option
from lprox.options import option
from lprox.problems import InverseProblem
from lprox.reconstructor import PlugAndPlay, momentum_margin


@METHODS.register("pnp-hqs", order=6)
class PnPHQS(PlugAndPlay[Extrapolated]):
    """v = x + ρ (prox_tℓ(x) − x), z⁺ = D(v, σₖ), x⁺ = z⁺ + β (z⁺ − z), with t = α (σₖ/σ)².

    σₖ falls geometrically to σ at the last iteration, so an early iterate is not a shorter run. The denoiser
    sees the image in each of its four mirror images in turn, which averages its errors at no cost.
    """

    iters: int = iters_option(8)
    start: float = option(default=0.15, above=0, search=(0.04, 0.5), help="denoiser's first σ")
    alpha: float = option(default=3.0, above=0, search=(0.2, 50), help="final weight α of the data term")
    relax: float = option(default=1.5, above=0, search=(1, 2.5), help="ρ; 1 is plain half-quadratic splitting")
    momentum: float = option(default=0.5, least=0, most=1, search=(0, 0.9), help="β")

    def stability_margin(self) -> float:
        return momentum_margin(1 - self.relax, self.momentum)

    def init(self, problem: InverseProblem) -> Extrapolated:
        return Extrapolated.at(problem, problem.start())

    def step(self, problem: InverseProblem, state: Extrapolated) -> Extrapolated:
        final = self.strength * problem.level
        remaining = (self.iters - 1 - state.k) / max(self.iters - 1, 1)
        ratio = (self.start / final).clamp_min(1) ** remaining
        v = state.x.lerp(problem.data_prox(state.x, self.alpha * ratio**2), self.relax)
        z = _mirror(self.network.restore(_mirror(v, state.k), ratio * final), state.k)
        return state.advance(z, self.momentum)


def _mirror(x: Tensor, k: Tensor) -> Tensor:
    x = torch.where(k % 2 == 1, x.flip(-1), x)
    return torch.where(k % 4 >= 2, x.flip(-2), x)
