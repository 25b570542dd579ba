"""Methods with a network of their own, which `benchmarks.train` trains by unrolling them."""

import torch
from torch import nn

from lprox.method import Method, P, State
from lprox.networks.network import OwnNetwork
from lprox.networks.storage import load_weights
from lprox.options import option


class Learned(Method[P, State]):
    """A mixin for an optimiser or a reconstructor. `build` makes its module, which `step` finds at `self.network`."""

    weights: str | None = option(default=None, help="the .safetensors file that benchmarks.train wrote")

    def __post_init__(self) -> None:
        super().__post_init__()
        with torch.random.fork_rng(devices=[]):
            self.network = self.build().eval()
        if self.weights:
            self.loaded[self.weights] = load_weights(self.weights, OwnNetwork, OwnNetwork(self.network))

    def build(self) -> nn.Module:
        raise NotImplementedError

    def untrained(self, problem: P) -> str | None:
        return None if self.weights else "has no weights=FILE"

    def move(self, device: torch.device) -> None:
        super().move(device)
        self.network.to(device)
