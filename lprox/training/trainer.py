"""What a trainer is, and the registry of trainers."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any, ClassVar, Generic, Literal, TypeVar

import torch
from torch import Tensor, nn

from lprox.networks.network import Network
from lprox.networks.storage import UsesWeights
from lprox.options import option
from lprox.registry import Registry
from lprox.training.patches import Patches, add_noise

Scores = dict[str, float]
Source = TypeVar("Source")
Example = TypeVar("Example")
WARM_UP_STEPS = 100


class Trainer(UsesWeights, Generic[Source, Example]):
    """One way to train one network. Batches are drawn from a `Source`, and scores are of `Example`s.

    All that changes in training lives in `model` and `optimisers`, and all randomness comes from the
    generator given to `step`. That is what lets a run resume to the same weights.
    """

    feed: ClassVar[Literal["images", "problems", "digits"]]
    """The kind of data that it needs."""

    steps: int = option(default=1000, least=1, help="optimiser steps")
    checks: int = option(default=40, least=1, help="how many times to validate and write a checkpoint")
    batch: int = option(default=16, least=1, help="patches in a step")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.model: nn.Module
        self.optimisers: Sequence[torch.optim.Optimizer]

    def prepare(self, device: torch.device, train: Source) -> None:
        """Create `model` and `optimisers`."""
        raise NotImplementedError

    def step(self, index: int, train: Source, generator: torch.Generator) -> Tensor:
        """Take optimiser step number `index`, and return its loss."""
        raise NotImplementedError

    def evaluate(self, examples: Sequence[Example]) -> Scores:
        raise NotImplementedError

    def merit(self, scores: Scores) -> float:
        """The checkpoint whose validation scores have the highest merit is kept."""
        return scores["psnr"]

    def export(self) -> Network:
        """The network to store."""
        assert isinstance(self.model, Network)
        return self.model

    def descend(self, index: int, loss: Tensor, clip: bool = False) -> Tensor:
        """Step every optimiser down `loss`, at a rate that warms up and then falls linearly to zero."""
        factor = min((index + 1) / WARM_UP_STEPS, 1) * (1 - index / self.steps)
        take_step(self.optimisers, loss, factor, clip)
        return loss.detach()


class ImageTrainer(Trainer[Patches, Tensor]):
    """A trainer on patches of grey images, scored on whole 1×1×H×W ones."""

    feed = "images"

    patch: int = option(default=64, least=8, help="side of a patch, in pixels")


def take_step(optimisers: Sequence[torch.optim.Optimizer], loss: Tensor, factor: float, clip: bool = False) -> None:
    """Step down `loss` at `factor` times each optimiser's first rate. Other parameters get no gradient."""
    groups = [group for optimiser in optimisers for group in optimiser.param_groups]
    parameters = [parameter for group in groups for parameter in group["params"]]
    for parameter in parameters:
        parameter.grad = None
    loss.backward(inputs=parameters)
    if clip:  # one unrolled run that blows up must not swamp Adam's running means
        nn.utils.clip_grad_norm_(parameters, 1)
    for group in groups:
        group["lr"] = group.setdefault("peak_lr", group["lr"]) * factor
    for optimiser in optimisers:
        optimiser.step()


def mean_scores(
    images: Sequence[Tensor], level: float, score: Callable[[Tensor, Tensor], Mapping[str, Tensor]]
) -> Scores:
    """The mean of `score(clean, noisy)` over the images, with the same noise on every call."""
    generator = torch.Generator().manual_seed(0)
    rows = [score(clean, add_noise(clean, level, generator)) for clean in images]
    return {name: fmean(row[name].item() for row in rows) for name in rows[0]}


TRAINERS: Registry[Trainer[Any, Any]] = Registry("trainer", "lprox.training")
