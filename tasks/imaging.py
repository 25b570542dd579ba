"""What the tasks on images have in common."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from lprox.objectives import Objective, TVObjective
from lprox.operators import Operator
from lprox.options import option
from lprox.problems import InverseProblem
from lprox.training.mirror import Sampler
from lprox.training.patches import Patches
from tasks.datasets import Picture, Split, pictures
from tasks.images import Pixels
from tasks.task import Arrays, Case, Instance, Task, case_rng, numpy_rng, stack


class ImageTask(Task):
    """Reconstructors get the measurements. Optimisers get the data term plus λ‖∇x‖₁."""

    problems = InverseProblem, TVObjective
    colour: ClassVar[bool] = False

    sigma: float = option(default=0.05, least=0, most=10, help="standard deviation of the noise")
    lam: float = option(default=0.15, above=0, help="λ in the optimisers' objective")

    def measure(self, truth: Pixels, rng: np.random.Generator) -> Arrays:
        """`observed`, and what else `operator` needs, for one C×H×W image."""
        raise NotImplementedError

    def operator(self, batch: dict[str, Tensor]) -> Operator:
        raise NotImplementedError

    def pose(self, batch: dict[str, Tensor]) -> tuple[InverseProblem, TVObjective]:
        inverse = InverseProblem(self.operator(batch), batch["observed"], self.sigma)
        return inverse, TVObjective(inverse, self.lam)

    def instance(self, truth: Pixels, measured: Arrays, device: torch.device) -> Instance:
        arrays = measured | {"truth": truth}
        batch = stack([arrays], device)
        return Instance(self.pose(batch), arrays, batch["truth"])

    def cases(self, data: str, split: Split) -> list[Case]:
        found = pictures(data, split, self.colour)
        return [Case(p.name, {"image": p.name}, p, partial(self._build, p)) for p in found]

    def sampler(self, data: str, origins: Sequence[Picture], side: int, device: torch.device) -> Sampler:
        images = [torch.from_numpy(picture.planes())[None] for picture in origins]
        channels = max(image.shape[1] for image in images)
        patches = Patches([image.expand(-1, channels, -1, -1) for image in images], side, torch.device("cpu"), [1])

        def sample(count: int, generator: torch.Generator) -> Objective:
            truths, rng = patches.sample(count, generator).numpy(), numpy_rng(generator)
            return self.pose(stack([self.measure(truth, rng) for truth in truths], device))[1]

        return sample

    def _build(self, picture: Picture, seed: int, device: torch.device) -> Instance:
        truth = picture.planes()
        return self.instance(truth, self.measure(truth, case_rng(seed, picture.fingerprint)), device)
