"""The classical first-order optimisers."""

from typing import NamedTuple

import torch
from torch import Tensor

from lprox.method import METHODS, Extrapolated, Iterate, counter
from lprox.objectives import Objective
from lprox.optimiser import Scheduled
from lprox.options import option


@METHODS.register("gd", order=20)
class GradientDescent(Scheduled[Iterate]):
    """x⁺ = x − tₖ ∇f(x). On a nonsmooth f it converges only if the step falls."""

    def step(self, problem: Objective, state: Iterate) -> Iterate:
        return state.advance(state.x - self.schedule(state.k) * problem.subgradient(state.x))


@METHODS.register("nesterov", order=21)
class Nesterov(Scheduled[Extrapolated]):
    """z⁺ = x − tₖ ∇f(x), x⁺ = z⁺ + k/(k + 3)·(z⁺ − z). Its guarantee needs a smooth f."""

    def init(self, problem: Objective) -> Extrapolated:
        return Extrapolated.at(problem, problem.start())

    def step(self, problem: Objective, state: Extrapolated) -> Extrapolated:
        z = state.x - self.schedule(state.k) * problem.subgradient(state.x)
        return state.advance(z, state.k / (state.k + 3))


class Moments(NamedTuple):
    x: Tensor
    mean: Tensor
    square: Tensor
    k: Tensor


@METHODS.register("adam", order=22)
class Adam(Scheduled[Moments]):
    """Kingma and Ba's Adam: x⁺ = x − tₖ m̂/(√v̂ + ε), for running means m of ∇f and v of its square."""

    beta1: float = option(default=0.9, least=0, most=0.999, search=(0, 0.95), help="memory of the mean")
    beta2: float = option(default=0.999, least=0, most=0.99999, help="memory of the mean square")

    def init(self, problem: Objective) -> Moments:
        x = problem.start()
        return Moments(x, torch.zeros_like(x), torch.zeros_like(x), counter(problem))

    def step(self, problem: Objective, state: Moments) -> Moments:
        gradient, k = problem.subgradient(state.x), state.k + 1
        mean, square = gradient.lerp(state.mean, self.beta1), gradient.square().lerp_(state.square, self.beta2)
        spread = (square / (1 - self.beta2**k)).sqrt_().add_(1e-8)
        return Moments(state.x - self.schedule(state.k) / (1 - self.beta1**k) * mean / spread, mean, square, k)
