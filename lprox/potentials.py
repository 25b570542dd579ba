"""Mirror potentials Φ, each as its two maps: ∇Φ, and ∇Φ* = (∇Φ)⁻¹."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from lprox.cosines import cosine_filter


class Potential(Protocol):
    def to_dual(self, x: Tensor) -> Tensor:
        """∇Φ(x)."""

    def to_primal(self, w: Tensor) -> Tensor:
        """∇Φ*(w)."""


class Euclidean:
    """½‖x‖², with which mirror descent is gradient descent."""

    def to_dual(self, x: Tensor) -> Tensor:
        return x

    def to_primal(self, w: Tensor) -> Tensor:
        return w


@dataclass(frozen=True)
class PNorm:
    """½‖x‖ₚ², whose conjugate is ½‖w‖_q² with 1/p + 1/q = 1. It is scaled to be ½‖x‖² on constant x."""

    p: float

    def to_dual(self, x: Tensor) -> Tensor:
        return _norm_gradient(x, self.p)

    def to_primal(self, w: Tensor) -> Tensor:
        return _norm_gradient(w, self.p / (self.p - 1))


def _norm_gradient(x: Tensor, p: float) -> Tensor:
    axes, size = tuple(range(1, x.ndim)), x.abs()
    largest = size.amax(axes, keepdim=True).clamp_min(1e-30)  # dividing by it keeps large powers finite
    power = (size / largest) ** (p - 1)
    mean = (power * size / largest).mean(axes, keepdim=True).clamp_min(1e-30)
    return x.sign() * power * (largest * mean ** (2 / p - 1))


@dataclass(frozen=True)
class Entropy:
    """Σ u log u − u + v log v − v, least over u − v = x, with u and v in units of β/2: entropy for either sign.

    Well above β it gives the multiplicative updates of Σ x log x, and unlike that it is defined at x ≤ 0.
    """

    beta: float

    def to_dual(self, x: Tensor) -> Tensor:
        return torch.asinh(x / self.beta)

    def to_primal(self, w: Tensor) -> Tensor:
        return self.beta * torch.sinh(w)


@dataclass(frozen=True)
class MatrixPotential:
    """½ xᵀQx on vectors, given the positive-definite `inverse` of Q."""

    inverse: Tensor

    def to_dual(self, x: Tensor) -> Tensor:
        return torch.linalg.solve_ex(self.inverse, x[..., None])[0][..., 0]

    def to_primal(self, w: Tensor) -> Tensor:
        return (self.inverse @ w[..., None])[..., 0]


@dataclass(frozen=True)
class SpectralPotential:
    """½ xᵀQx on images, where Q is the convolution with mirrored edges whose positive `spectrum` is given."""

    spectrum: Tensor

    def to_dual(self, x: Tensor) -> Tensor:
        return cosine_filter(x, self.spectrum)

    def to_primal(self, w: Tensor) -> Tensor:
        return cosine_filter(w, self.spectrum.reciprocal())
