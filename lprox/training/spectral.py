"""The spectral norm of a convolution: a cheap upper bound, and real spectral normalisation."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import parametrize

from lprox.networks.dncnn import DnCNN

PROBE_SIDE = 40
SETTLING_STEPS = 50


def singla_feizi_bound(kernel: Tensor) -> Tensor:
    """An upper bound on the convolution's norm: √(h·w) × the least norm of four reshapings (Singla and Feizi 2021)."""
    outputs, inputs, height, width = kernel.shape
    matrices = (
        kernel.permute(0, 2, 1, 3).reshape(outputs * height, inputs * width),
        kernel.permute(0, 3, 1, 2).reshape(outputs * width, inputs * height),
        kernel.reshape(outputs, inputs * height * width),
        kernel.permute(0, 2, 3, 1).reshape(outputs * height * width, inputs),
    )
    with torch.no_grad():
        least = min(matrices, key=_spectral_norm)
    return (height * width) ** 0.5 * _spectral_norm(least)


def _spectral_norm(matrix: Tensor) -> Tensor:
    gram = matrix @ matrix.T if len(matrix) < len(matrix.T) else matrix.T @ matrix
    # Weights that are not finite should reach the training loop's check, and not raise here.
    return torch.linalg.eigvalsh(gram.nan_to_num(0, 0, 0))[-1].clamp_min(1e-30).sqrt()


class RealSpectralNorm(nn.Module):
    """Scales a kernel so that its convolution, as an operator on images, has norm `target` (Ryu et al. 2019).

    The norm comes from one step of power iteration for each training step. `target` defaults to the
    kernel's own norm.
    """

    probe: Tensor

    def __init__(self, kernel: Tensor, target: float | None) -> None:
        super().__init__()
        self.register_buffer("probe", torch.randn(1, kernel.shape[1], PROBE_SIDE, PROBE_SIDE).to(kernel.device))
        self.iterate(kernel, SETTLING_STEPS)
        self.target = target or self.norm(kernel).item()

    @torch.no_grad()
    def iterate(self, kernel: Tensor, steps: int) -> None:
        for _ in range(steps):
            probe = F.conv_transpose2d(F.conv2d(self.probe, kernel, padding=1), kernel, padding=1)
            self.probe = probe / probe.norm()

    def norm(self, kernel: Tensor) -> Tensor:
        return F.conv2d(self.probe, kernel, padding=1).norm()

    def forward(self, kernel: Tensor) -> Tensor:
        if self.training:
            self.iterate(kernel, 1)
        return kernel * (self.target / self.norm(kernel))


def normalise(network: DnCNN, target: float | None = None) -> None:
    """Hold every layer's norm at `target`, or where it is now, while `network` trains."""
    for layer in network.layers:
        parametrize.register_parametrization(layer, "weight", RealSpectralNorm(layer.get_parameter("weight"), target))


def bake(network: DnCNN) -> DnCNN:
    """A plain copy of a normalised network."""
    plain = DnCNN(**network.config)
    layers = dict(network.eval().layers.named_children())
    plain.layers.load_state_dict({f"{i}.{key}": getattr(layers[i], key) for i in layers for key in ("weight", "bias")})
    return plain
