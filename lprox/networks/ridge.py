"""The convex ridge penalty (after Goujon et al. 2023): an ICNN with one hidden layer."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lprox.cosines import dct_matrix
from lprox.networks.network import Penalty
from lprox.problems import case_sums

TILE = 4
GROUP = 16
"""The filters whose responses are held at once while the penalty is summed."""


class FilterBank:
    """W: convolution of an image, mirrored at its edges, with C×1×k×k kernels."""

    def __init__(self, kernels: Tensor) -> None:
        self._kernels = kernels.to(memory_format=torch.channels_last)
        self._margin = kernels.shape[-1] // 2
        # A convolution with one output channel leaves a CPU's vector lanes idle. So Wᵀ computes a 4×4 tile
        # of pixels as 16 channels, which is about seven times faster.
        turned = kernels.flip(2, 3).transpose(0, 1)
        shifts = [(j, TILE - 1 - j, i, TILE - 1 - i) for i in range(TILE) for j in range(TILE)]
        self._tiled = torch.cat([F.pad(turned, shift) for shift in shifts]).to(memory_format=torch.channels_last)

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(F.pad(x, [self._margin] * 4, mode="reflect"), self._kernels)

    def adjoint(self, responses: Tensor) -> Tensor:
        m, (height, width) = self._margin, responses.shape[-2:]
        tiles = F.conv2d(responses, self._tiled, stride=TILE, padding=2 * m + TILE - 1)
        padded = F.pixel_shuffle(tiles, TILE)[..., TILE - 1 :, TILE - 1 :][..., : height + 2 * m, : width + 2 * m]
        return torch.ops.aten.reflection_pad2d_backward(padded, responses[:, :1], [m] * 4)

    def norm_squared(self) -> Tensor:
        """‖W‖² on an unbounded image: the peak of the summed power spectra."""
        spectra = torch.view_as_real(torch.fft.rfft2(self._kernels, s=(64, 64)))
        return spectra.square().sum((0, 1, -1)).max()


class RidgePenalty(Penalty):
    """R(x) = Σ ψ_c(w_c ∗ x) over pixels and filters, for images in units of the noise level.

    The filters have zero mean. ψ_c is Huber's function with its knee at τ_c: t²/2 up to there, and linear
    beyond. So R is convex whatever the weights, and ∇R is Lipschitz with constant ‖W‖², the stiffness.
    """

    architecture = "ridge"

    def __init__(self, filters: int = 64, size: int = 9) -> None:
        super().__init__()
        self.config = {"filters": filters, "size": size}
        self.mixing = nn.Parameter(torch.eye(filters, size**2 - 1))
        self.log_stiffness = nn.Parameter(torch.tensor(math.log(20.0)))
        self.log_slopes = nn.Parameter(torch.full((filters,), math.log(0.03)))

    def kernels(self) -> tuple[Tensor, Tensor]:
        """The filters w, as mixtures of cosines, and their knees τ."""
        size = self.config["size"]
        kernels = (self.mixing @ _cosines(size).to(self.mixing)).view(-1, 1, size, size)
        kernels = kernels * (self.log_stiffness.exp() / FilterBank(kernels).norm_squared()).sqrt()
        # The parameter is ψ's far slope for a unit filter, so that stiffness can change on its own.
        return kernels, (self.log_slopes.exp() / kernels.flatten(1).norm(dim=1)).view(-1, 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        kernels, knees = self.kernels()
        values = []
        for group, knee in zip(kernels.split(GROUP), knees.split(GROUP), strict=True):
            size = FilterBank(group).forward(x).abs()
            slope = size.minimum(knee)
            values.append((slope * size.sub(slope, alpha=0.5)).sum(1).sum((1, 2), dtype=torch.float64))
        return torch.stack(values).sum(0)

    def subgradient_function(self) -> Callable[[Tensor], Tensor]:
        """∇R = Wᵀ clip(W x, ±τ), with all that depends only on the weights done once."""
        kernels, knees = self.kernels()
        analysis, synthesis = FilterBank(kernels / knees[..., None]), FilterBank(kernels * knees[..., None])
        return lambda x: synthesis.adjoint(analysis.forward(x).clamp_(-1, 1))

    def smoothness(self) -> float:
        """The L for steps of 1/L. A few modes at the mirrored edges are stiffer, but descent is stable up to 4L/3."""
        return 1.1 * self.log_stiffness.exp().item()

    def prox(self, v: Tensor, weight: float, iterations: int) -> tuple[Tensor, Tensor]:
        """By accelerated descent. The objective is 1-strongly convex, so its gradient bounds the distance."""
        penalty_gradient = self.subgradient_function()

        def gradient(x: Tensor) -> Tensor:
            return (x - v).add_(penalty_gradient(x), alpha=weight)

        x = nesterov(gradient, v, 1 + weight * self.smoothness(), iterations)
        return x, case_sums(gradient(x).square()).sqrt()


def nesterov(gradient: Callable[[Tensor], Tensor], start: Tensor, smoothness: float, iterations: int) -> Tensor:
    """Minimise a 1-strongly convex function. The error falls by e every √smoothness iterations."""
    momentum = (smoothness**0.5 - 1) / (smoothness**0.5 + 1)
    x = ahead = start
    for _ in range(iterations):
        x, previous = ahead.sub(gradient(ahead), alpha=1 / smoothness), x
        ahead = x.lerp(previous, -momentum)
    return x


def _cosines(size: int) -> Tensor:
    """The orthonormal 2-D DCT basis without its constant, lowest frequencies first."""
    n, line = torch.arange(size), dct_matrix(size, torch.device("cpu"), torch.float32)
    order = (n[:, None] ** 2 + n**2).flatten().argsort(stable=True)
    return torch.kron(line, line)[order[1:]]
