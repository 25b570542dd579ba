"""Optimisers that torch lacks."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


class Muon(torch.optim.Optimizer):
    """Nesterov momentum whose update is orthogonalised (Jordan et al. 2024), for convolution kernels.

    `torch.optim.Muon` takes matrices only, and works in bfloat16, which most CPUs emulate slowly.
    """

    def __init__(self, kernels: Iterable[Tensor], lr: float, decay: float = 0.0, momentum: float = 0.9) -> None:
        super().__init__(kernels, {"lr": lr, "decay": decay, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for kernel in group["params"]:
                velocity = self.state[kernel].setdefault("velocity", torch.zeros_like(kernel))
                velocity.lerp_(kernel.grad, 1 - group["momentum"])
                direction = kernel.grad.lerp(velocity, group["momentum"]).flatten(1)
                # This factor gives the update about the size of Adam's.
                size = 0.2 * max(direction.shape) ** 0.5
                kernel.mul_(1 - group["lr"] * group["decay"])
                kernel.sub_(orthogonalise(direction).view(kernel.shape), alpha=group["lr"] * size)


def orthogonalise(matrix: Tensor) -> Tensor:
    """Move every singular value near to 1 by five quintic Newton–Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T.contiguous()
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445)
    return x


class OptimisticAdam(torch.optim.Optimizer):
    """θ ← θ − 2η·uₜ + η·uₜ₋₁, where uₜ is Adam's direction (Daskalakis et al. 2018).

    Taking back half of the last step damps the rotation that makes Adam circle a saddle point.
    """

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float,
        decay: float = 0.0,
        betas: tuple[float, float] = (0.5, 0.999),
    ) -> None:
        super().__init__(parameters, {"lr": lr, "decay": decay, "betas": betas})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            beta1, beta2 = group["betas"]
            for parameter in group["params"]:
                state = self.state[parameter]
                if not state:
                    state.update({name: torch.zeros_like(parameter) for name in ("mean", "square", "last")}, t=0)
                state["t"] += 1
                gradient = parameter.grad.add(parameter, alpha=group["decay"])
                mean = state["mean"].lerp_(gradient, 1 - beta1) / (1 - beta1 ** state["t"])
                square = state["square"].lerp_(gradient.square(), 1 - beta2) / (1 - beta2 ** state["t"])
                direction = mean / (square.sqrt() + 1e-8)
                parameter.sub_(2 * direction - state["last"], alpha=group["lr"])
                state["last"] = direction
