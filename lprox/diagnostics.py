"""How near a learned prox is to a true one: the questions that Berk et al. leave open."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from lprox.methods.adpg import ADPG, LearnedPenalty, RidgeAcceleratedDescent, SubgradientDescent
from lprox.networks.ridge import RidgePenalty
from lprox.problems import InverseProblem
from lprox.solve import solve

POWER_STEPS = 30
HALVINGS = 11


def jacobian_norm(function: Callable[[Tensor], Tensor], x: Tensor, steps: int = POWER_STEPS) -> float:
    """The spectral norm of the Jacobian at `x`, by power iteration: an estimate from below, at one point."""
    output, pull_back = torch.func.vjp(function, x)[:2]
    push_forward = torch.func.vjp(pull_back, output)[1]
    direction = torch.randn(x.shape, generator=torch.Generator().manual_seed(0)).to(x)
    for _ in range(steps):
        (pushed,) = push_forward((direction / direction.norm(),))
        (direction,) = pull_back(pushed)
    return pushed.norm().item()


def minimiser(method: ADPG, problem: InverseProblem, iterations: int) -> Tensor:
    """Minimise `method`'s objective without using H."""
    objective: dict[str, Any] = {key: getattr(method, key) for key in LearnedPenalty.options()} | {"iters": iterations}
    if isinstance(method.learned.penalty, RidgePenalty):
        return solve(RidgeAcceleratedDescent(**objective), problem, warm_up=False).x
    descent = SubgradientDescent(**objective, rate=0.5, half=iterations / HALVINGS)
    return solve(descent, problem, warm_up=False).x


@torch.no_grad()
def measure(method: ADPG, problem: InverseProblem, iterations: int) -> tuple[dict[str, float], Tensor]:
    """Compare ADPG on one case with exact solves of about `iterations` steps. Also returns the minimiser.

    H is examined at the input that ADPG's result gives it. Distances are root mean squares over pixels.
    """
    x = solve(method, problem, warm_up=False).x
    v, level = x - method.alpha * problem.data_gradient(x), method.level(problem)
    prox, bound = method.learned.exact_prox(v, level, iterations // 2)
    best = minimiser(method, problem, iterations)
    start, reached, least = (
        method.objective(problem, point).item() for point in (method.project(problem, problem.start()), x, best)
    )
    error = _distance(method.learned(v, level), prox)
    measured = {
        "prox_error": error,
        "prox_error_share": error / _distance(v, prox),
        "prox_solve_bound": bound.item() / v.numel() ** 0.5,
        "jacobian_norm": jacobian_norm(lambda v: method.learned(v, level), v),
        "distance": _distance(x, best),
        "minimiser_drift": _distance(best, minimiser(method, problem, iterations // 2)),
        "gap": (reached - least) / (start - least),
    }
    return measured, best


def _distance(a: Tensor, b: Tensor) -> float:
    return (a - b).square().mean().sqrt().item()
