"""The input-convex penalty of Berk et al. (2023)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lprox.networks.network import Penalty

LEAK = 0.01


class ICNN(Penalty):
    """y₁ = LReLU(mp(W₀x)), yⱼ₊₁ = LReLU(mp(aap(Wⱼx) + W̃ⱼyⱼ)), f(x) = ReLU(w·mean(y₃) + b).

    mp is 2×2 max pooling and aap is average pooling to the size of yⱼ. f is convex while W̃ and w are
    non-negative. `mean_value` is the paper's f, and `forward` is that times the number of pixels.
    """

    architecture = "icnn"

    def __init__(self, widths: Sequence[int] = (16, 32, 64)) -> None:
        super().__init__()
        self.config = {"widths": list(widths)}
        self.inputs = nn.ModuleList(nn.Conv2d(1, width, 3, padding=1) for width in widths)
        self.hidden = nn.ModuleList(nn.Conv2d(a, b, 3, padding=1, bias=False) for a, b in pairwise(widths))
        self.output = nn.Linear(widths[-1], 1)
        nn.init.ones_(self.output.bias)  # a last ReLU that starts dead would never get a gradient
        self.keep_convex()

    def keep_convex(self) -> None:
        """Project W̃ and w on the non-negative weights."""
        for layer in [*self.hidden, self.output]:
            layer.get_parameter("weight").data.clamp_(min=0)

    def kernels(self) -> list[Tensor]:
        return [layer.get_parameter("weight") for layer in [*self.inputs, *self.hidden]]

    def mean_value(self, x: Tensor) -> Tensor:
        multiple = 2 ** len(self.inputs)
        x = F.pad(x, (0, -x.shape[-1] % multiple, 0, -x.shape[-2] % multiple), mode="replicate")
        y = _activate(self.inputs[0](x))
        for j, hidden in enumerate(self.hidden, 1):
            y = _activate(hidden(y).add_(_pooled(self.inputs[j], x, 2**j)))
        return F.relu(self.output(y.mean((2, 3))))[:, 0]

    def forward(self, x: Tensor) -> Tensor:
        return self.mean_value(x).double() * x[0].numel()


def _activate(y: Tensor) -> Tensor:
    return F.leaky_relu(F.max_pool2d(y.contiguous(memory_format=torch.channels_last), 2), LEAK)


def _pooled(layer: nn.Module, x: Tensor, stride: int) -> Tensor:
    """Average pooling after a convolution is one strided convolution, with the kernel pooled."""
    kernel = F.avg_pool2d(F.pad(layer.get_parameter("weight"), [stride - 1] * 4), stride, stride=1)
    kernel = kernel.to(memory_format=torch.channels_last)
    return F.conv2d(x, kernel, layer.get_parameter("bias"), stride, padding=1)
