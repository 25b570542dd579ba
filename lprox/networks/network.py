"""What every storable network has in common."""

from typing import Any, ClassVar

from torch import Tensor, nn


class Network(nn.Module):
    """A module that a weights file can rebuild: `architecture` names its class, `config` its arguments."""

    architecture: ClassVar[str]
    config: dict[str, Any]


class Denoiser(Network):
    """Maps N×1×H×W images with Gaussian noise of standard deviation `level` to clean ones."""

    def forward(self, noisy: Tensor, level: Tensor) -> Tensor:
        raise NotImplementedError
