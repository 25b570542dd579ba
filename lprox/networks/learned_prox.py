"""A convex penalty together with a network that is trained to be its prox."""

from collections.abc import Callable

from torch import Tensor

from lprox.networks.network import Denoiser, Penalty, by_plane, in_turn, to_planes


class LearnedProx(Denoiser):
    """`network` approximates the prox of `weight` × `penalty` for images whose noise is at `level`.

    For noise at σ = c·level, the image is rescaled: c·H(v/c) is exactly as near to the prox of
    g_σ(x) = c²·weight·penalty(x/c). So one pair serves every noise level.
    """

    architecture = "learned-prox"

    def __init__(self, penalty: Penalty, network: Denoiser, level: float, weight: float) -> None:
        super().__init__()
        self.penalty, self.network, self.level, self.weight = penalty, network, level, weight
        parts = {"penalty": penalty.blueprint(), "network": network.blueprint()}
        self.config = parts | {"level": level, "weight": weight}

    def forward(self, noisy: Tensor, level: Tensor) -> Tensor:
        """H_σ."""
        c = level / self.level
        return c * self.network(noisy / c, noisy.new_full((), self.level))

    def value(self, x: Tensor, level: Tensor) -> Tensor:
        """g_σ(x), summed over the planes of a colour image."""
        planes, c = to_planes(x, level / self.level)
        return (c.flatten().square() * self.weight * in_turn(self.penalty, planes / c)).view(len(x), -1).sum(1)

    def subgradient_function(self) -> Callable[[Tensor, Tensor], Tensor]:
        """(x, σ) ↦ a subgradient of g_σ at x."""
        subgradient = self.penalty.subgradient_function()
        return lambda x, level: by_plane(lambda x, c: subgradient(x / c) * (c * self.weight), x, level / self.level)

    def exact_prox(self, v: Tensor, level: Tensor, iterations: int) -> tuple[Tensor, Tensor]:
        """The prox of g_σ solved iteratively, and a proven bound on its Euclidean error."""
        c = level / self.level
        x, bound = self.penalty.prox(v / c, self.weight, iterations)
        return c * x, c.flatten() * bound
