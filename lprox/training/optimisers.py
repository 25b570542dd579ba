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
