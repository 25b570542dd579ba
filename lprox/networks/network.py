"""The kinds of network, and what every storable one has in common."""

from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from lprox.cosines import mix_channels
from lprox.problems import case_sums

MOST_PIXELS_AT_ONCE = 2**20


class Network(nn.Module):
    """A module that a weights file can rebuild: `architecture` names its class, `config` its arguments."""

    architecture: ClassVar[str]
    config: dict[str, Any]

    def blueprint(self) -> dict[str, Any]:
        return {"architecture": self.architecture, "config": self.config}


class OwnNetwork(Network):
    """The module of a `Learned` method. A file cannot rebuild it, only fill it."""

    architecture = "own"

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.config, self.module = {}, module


class Denoiser(Network):
    """Maps N×1×H×W images with Gaussian noise of standard deviation `level` to clean ones."""

    def forward(self, noisy: Tensor, level: Tensor) -> Tensor:
        raise NotImplementedError

    def restore(self, noisy: Tensor, level: Tensor) -> Tensor:
        """The same for any number of channels."""
        return by_plane(self, noisy, level)


def to_planes(x: Tensor, level: Tensor) -> tuple[Tensor, Tensor]:
    """Colour images as a batch of grey ones, brightness and contrasts, with the level of each.

    The change of basis is orthonormal, so the noise is unchanged, while nearly all the detail lands in one plane.
    """
    return mix_channels(x).flatten(0, 1)[:, None], level.expand(*x.shape[:2], 1, 1).reshape(-1, 1, 1, 1)


def by_plane(function: Callable[[Tensor, Tensor], Tensor], x: Tensor, level: Tensor) -> Tensor:
    return mix_channels(in_turn(function, *to_planes(x, level)).reshape(x.shape), inverse=True)


def in_turn(function: Callable[..., Tensor], planes: Tensor, *more: Tensor) -> Tensor:
    """`function` of a batch, a few planes at a time if they are large, which bounds a network's memory."""
    count = max(1, MOST_PIXELS_AT_ONCE // planes[0].numel())
    if count >= len(planes):
        return function(planes, *more)
    return torch.cat([function(*parts) for parts in zip(*(t.split(count) for t in (planes, *more)), strict=True)])


class Penalty(Network):
    """A convex function f of N×1×H×W images that grows with the number of pixels, as a data term does."""

    def forward(self, x: Tensor) -> Tensor:
        """One value for each image."""
        raise NotImplementedError

    def subgradient_function(self) -> Callable[[Tensor], Tensor]:
        """x ↦ a subgradient of f at x, for the weights as they are now."""
        return lambda x: self._linearise(x)[1]

    def prox(self, v: Tensor, weight: float, iterations: int) -> tuple[Tensor, Tensor]:
        """Minimise ½‖x − v‖² + weight·f(x). Returns x, and for each image a proven bound on its distance.

        This is Frank–Wolfe on the dual, which needs no smoothness. An average a + ⟨g, x⟩ of tangents lies
        below weight·f. Its own prox, v − g, is the next point, and its minimum bounds the optimum from below.
        """
        slope, offset, average = torch.zeros_like(v), case_sums(torch.zeros_like(v)), v
        for k in range(iterations):
            x, share = v - slope, 2 / (k + 2)
            value, subgradient = self._linearise(x)
            slope = slope.lerp(weight * subgradient, share)
            offset = offset.lerp(weight * (value - case_sums(subgradient * x)), share)
            average = average.lerp(x, 2 * share / (1 + share))
        lower = offset + case_sums(slope * (v - slope / 2))
        upper = case_sums((average - v).square()) / 2 + weight * self(average)
        return average, (2 * (upper - lower)).clamp_min(0).sqrt()

    def _linearise(self, x: Tensor) -> tuple[Tensor, Tensor]:
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            value = self(x)
            return value.detach(), torch.autograd.grad(value.sum(), x)[0]
