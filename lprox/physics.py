"""A deepinv `Physics` as an operator and a problem."""

from typing import Any

import torch
from torch import Tensor

from lprox.errors import InputError
from lprox.operators import Operator
from lprox.problems import InverseProblem, case_sums

POWER_STEPS = 30
HEADROOM = 1.02
"""Power iteration nears the norm from below."""
PROX_STEPS = 20


class PhysicsOperator(Operator):
    """`physics.A` on images shaped like `like`, divided by its norm or, if it is not linear, its Jacobian's largest
    on a few flat images.

    A physics for complex images gets an imaginary part of zero. Several measurements are joined in one vector.
    """

    def __init__(self, physics: Any, like: Tensor) -> None:
        import deepinv.physics as library

        self.physics, self.norm = physics, 1.0
        self.is_linear = isinstance(physics, library.LinearPhysics)
        self._is_paired = isinstance(physics, library.MRI | library.MultiCoilMRI) and like.shape[1] == 1
        self._is_complex = any(tensor.is_complex() for tensor in physics.buffers()) and not self.is_linear
        self._grey = torch.full_like(like[:1], 0.5)
        sample = physics.A(self._embed(self._grey))
        self._is_plain = self.is_linear and isinstance(sample, Tensor) and not self._is_paired
        self._is_diagonal = self._is_plain and isinstance(physics, library.DecomposablePhysics)
        points = [self._grey] if self.is_linear else [value * self._grey for value in (0.1, 1, 1.9)]
        self.norm = HEADROOM * max(map(self._estimate_norm, points))
        if not 0 < self.norm < torch.inf:
            raise InputError(f"{type(physics).__name__} measures nothing of images of shape {tuple(like.shape[1:])}")

    def forward(self, x: Tensor) -> Tensor:
        return self._joined(self.physics.A(self._embed(x)))

    def measure(self, x: Tensor) -> Tensor:
        """`forward`, with the physics' own noise."""
        return self._joined(self.physics(self._embed(x)))

    def _joined(self, y: Any) -> Tensor:
        return (y if isinstance(y, Tensor) else torch.cat([part.flatten(1) for part in y], 1)) / self.norm

    def adjoint(self, y: Tensor) -> Tensor:
        if self._is_plain:
            return self.physics.A_adjoint(y).real / self.norm
        return self.pull_back(self._grey.expand(len(y), -1, -1, -1), y)

    def pull_back(self, x: Tensor, y: Tensor) -> Tensor:
        """Jᵀy, for the Jacobian J at x."""
        return torch.autograd.functional.vjp(self.forward, x, y, create_graph=x.requires_grad or y.requires_grad)[1]

    def resolvent(self, x: Tensor, t: Tensor | float, guess: Tensor) -> Tensor:
        if not self._is_diagonal:
            return super().resolvent(x, t, guess)
        squares = torch.as_tensor(self.physics.mask).abs().square() / self.norm**2
        return self.physics.V(self.physics.V_adjoint(x) / (1 + t * squares))

    def direct(self, y: Tensor) -> Tensor:
        """FBP if there is one. Otherwise whichever fits the data best: a multiple of Aᵀy, Aᵀy/AᵀA1, or y itself."""
        if hasattr(self.physics, "fbp"):
            return self.physics.fbp(self.norm * y)
        guesses = [self._grey.expand(len(y), -1, -1, -1)]
        if self.is_linear:
            x, cover = self.adjoint(y), self.normal(2 * self._grey)
            fit = case_sums(x.square()) / case_sums(self.forward(x).abs().square()).clamp_min(1e-30)
            guesses = [fit.to(x).view(-1, 1, 1, 1) * x, torch.where(cover > 0, x / cover, 0).clamp(0, 1)]
        if y.shape == guesses[0].shape and not y.is_complex():
            guesses.append(self.norm * y)
        misfits = torch.stack([case_sums((self.forward(x) - y).abs().square()) for x in guesses])
        return torch.stack(guesses)[misfits.argmin(0), torch.arange(len(y), device=y.device)]

    def _embed(self, x: Tensor) -> Tensor:
        x = x.float()
        if self._is_paired:
            return torch.cat([x, torch.zeros_like(x)], 1)
        return x.to(torch.complex64) if self._is_complex else x

    def _estimate_norm(self, x: Tensor) -> float:
        probe = torch.rand(x.shape, generator=torch.Generator().manual_seed(0)).to(x)
        for _ in range(POWER_STEPS):
            probe = probe / probe.norm().clamp_min(1e-30)
            if self.is_linear:
                probe = self.normal(probe)
            else:
                probe = self.pull_back(x, torch.autograd.functional.jvp(self.forward, x, probe)[1])
        return probe.norm().item() ** 0.5


class NonlinearProblem(InverseProblem):
    """ℓ is not convex here, so methods have no guarantee, and its prox is a fixed number of gradient steps."""

    operator: PhysicsOperator

    def data_gradient(self, x: Tensor) -> Tensor:
        return self.operator.pull_back(x, self.operator.forward(x) - self.observed)

    def data_prox(self, v: Tensor, t: Tensor | float) -> Tensor:
        x = v
        for _ in range(PROX_STEPS):
            x = x - (x - v + t * self.data_gradient(x)) / (1 + t)
        return x
