"""Learned mirror potentials, each with its learned step sizes."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lprox.cosines import dct_matrix, mix_channels
from lprox.networks.network import Network
from lprox.potentials import MatrixPotential, Potential, SpectralPotential

UNROLLED = 10
GRID = 12
LEAK = 0.2


class MirrorMaps(Network):
    """A potential for vectors of `size` entries or, if `images`, for images of `size` channels and any extent.

    For vectors, the learned part acts on u with x = B u, for a fixed symmetric `basis` B that evens out the scales.
    """

    basis: Tensor

    def __init__(self, images: bool, size: int) -> None:
        super().__init__()
        self.config = {"images": images, "size": size}
        self.log_steps = nn.Parameter(-0.25 * torch.arange(UNROLLED))
        if not images:
            self.register_buffer("basis", torch.eye(size))

    def steps(self) -> Tensor:
        return self.log_steps.exp()

    def potential(self, x: Tensor) -> Potential:
        """The potential for points shaped like `x`."""
        raise NotImplementedError

    def misfit(self, x: Tensor) -> str | None:
        """Why the maps cannot take `x`, if they cannot. Those for images take both grey and colour."""
        images, size = self.config["images"], self.config["size"]
        if x.ndim == 4 if images else x.shape[1:] == (size,):
            return None
        return f"has maps only for {'images' if images else f'vectors of {size} entries'}"


class ExactMaps(MirrorMaps):
    """½ xᵀQx with Q positive definite for any weights.

    For vectors, Q⁻¹ is B·exp(S)·B for a symmetric S. For images Q is a convolution: the logarithm of
    its spectrum, for brightness and for each colour contrast, is interpolated from a grid of frequencies.
    """

    architecture = "exact-maps"

    def __init__(self, images: bool, size: int) -> None:
        super().__init__(images, size)
        self.logarithm = nn.Parameter(torch.zeros((size, GRID, GRID) if images else (size, size)))

    def potential(self, x: Tensor) -> Potential:
        if not self.config["images"]:
            return MatrixPotential(
                self.basis @ torch.linalg.matrix_exp((self.logarithm + self.logarithm.T) / 2) @ self.basis
            )
        channels = torch.arange(x.shape[1], device=x.device).clamp_max(len(self.logarithm) - 1)
        rows, columns = (_interpolation(size, x) for size in x.shape[-2:])
        return SpectralPotential((rows @ self.logarithm[channels] @ columns.T).exp())


def _interpolation(size: int, like: Tensor) -> Tensor:
    """Linear interpolation to `size` frequencies, from a grid that is finer at low ones."""
    position = (GRID - 1) * (torch.arange(size).to(like) / size).sqrt()
    return (1 - (position[:, None] - torch.arange(GRID).to(like)).abs()).relu()


class TwoNetworkMaps(MirrorMaps):
    """∇M and ∇M* as the gradients of two ICNNs, which training makes nearly inverse to each other."""

    architecture = "two-network-maps"

    def __init__(self, images: bool, size: int, widths: Sequence[int], kernel: int) -> None:
        super().__init__(images, size)
        self.config |= {"widths": list(widths), "kernel": kernel}
        self.primal, self.conjugate = (SquaredSkipICNN(size, widths, kernel if images else None) for _ in range(2))

    def potential(self, x: Tensor) -> Potential:
        return self

    def to_dual(self, x: Tensor) -> Tensor:
        if self.config["images"]:
            return self.primal.gradient(x)
        inverse = torch.linalg.inv_ex(self.basis)[0]
        return self.primal.gradient(x @ inverse) @ inverse

    def to_primal(self, w: Tensor) -> Tensor:
        return (
            self.conjugate.gradient(w)
            if self.config["images"]
            else self.conjugate.gradient(w @ self.basis) @ self.basis
        )


class SquaredSkipICNN(nn.Module):
    """M(x) = Σ z_L + μ‖x‖²/2, with zᵢ₊₁ = LReLU(Bᵢzᵢ + Wᵢx + bᵢ + (Vᵢx)²) and B ≥ 0. It is μ-strongly convex.

    The layers are convolutions of side `kernel`, or dense if that is None.
    """

    def __init__(self, size: int, widths: Sequence[int], kernel: int | None) -> None:
        super().__init__()

        self.size = size
        self.linear = nn.ModuleList(_Layer(size, width, kernel, gain=0.02, bias=True) for width in widths)
        self.squared = nn.ModuleList(_Layer(size, width, kernel, gain=0.3) for width in widths)
        self.hidden = nn.ModuleList(_Layer(a, b, kernel, gain=1 / a, positive=True) for a, b in pairwise(widths))
        self.log_convexity = nn.Parameter(torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        """One value for each case."""
        quadratic = self.log_convexity.exp() * x.square().flatten(1).sum(1) / 2
        count, channels = x.shape[:2]
        share = 1.0
        if channels < self.size:  # a grey image is a colour image with equal channels
            x, share = x.expand(-1, self.size, -1, -1), 1 / self.size
        elif channels > self.size:  # maps for grey images take each channel on its own
            x = x.flatten(0, 1)[:, None]
        z = None
        for hidden, linear, squared in zip([None, *self.hidden], self.linear, self.squared, strict=True):
            skip = linear(x) + squared(x).square()
            z = F.leaky_relu(skip if hidden is None else skip + hidden(z), LEAK)
        assert z is not None
        return share * z.sum(tuple(range(1, z.ndim))).view(count, -1).sum(1) + quadratic

    def gradient(self, x: Tensor) -> Tensor:
        training = torch.is_grad_enabled() and self.log_convexity.requires_grad
        with torch.enable_grad():
            x = x if training and x.requires_grad else x.detach().requires_grad_()
            return torch.autograd.grad(self(x).sum(), x, create_graph=training)[0]


class _Layer(nn.Module):
    """A convolution or, without a `kernel`, a dense layer, whose weights are `gain` times its parameters.

    A signed kernel is held as cosine coefficients. Adam moves every parameter about equally far, and in that basis
    this does not jolt the response to an image's mean, on which the two maps must agree closely.
    """

    def __init__(
        self, inputs: int, outputs: int, kernel: int | None, gain: float, bias: bool = False, positive: bool = False
    ) -> None:
        super().__init__()
        shape = (outputs, inputs, kernel, kernel) if kernel else (outputs, inputs)
        self.weight = nn.Parameter(torch.randn(shape) * 0.3 / math.prod(shape[1:]) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None
        self.gain, self.positive = gain, positive

    def forward(self, x: Tensor) -> Tensor:
        weight = self.gain * (self.weight.abs() if self.positive else self.weight)
        if weight.ndim == 2:
            return F.linear(x, weight, self.bias)
        if not self.positive:
            cosines = dct_matrix(weight.shape[-1], weight.device, weight.dtype)
            weight = mix_channels(cosines.T @ weight @ cosines, inverse=True)
        return F.conv2d(x, weight, self.bias, padding="same")


def inconsistency(potential: Potential, x: Tensor) -> Tensor:
    """The forward-backward error ‖∇Φ*(∇Φ(x)) − x‖ of each case, as a root mean square."""
    return (potential.to_primal(potential.to_dual(x)) - x).flatten(1).norm(dim=1) / x[0].numel() ** 0.5
