"""Sparse-angle CT."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lprox.errors import InputError
from lprox.objectives import Objective, TVObjective
from lprox.operators import PixelMask
from lprox.options import option
from lprox.problems import InverseProblem, Problem
from lprox.tomography import Projection, simulate
from lprox.training.examples import Batch, Sampler
from lprox.training.patches import Patches
from tasks.datasets import Picture, pictures
from tasks.instance import Instance
from tasks.sources import Split
from tasks.task import TASKS, Case, Task, case_rng

BUILTIN_CASES = {"train": 200, "validation": 8, "test": 4}
MOST_SAMPLES = 512 * 512 * 180
"""The limit on pixels × angles, which sets the size of the projection matrix."""
CPU = torch.device("cpu")

projection = lru_cache(maxsize=2)(Projection)


@TASKS.register("ct", order=4)
class CT(Task):
    """Recover an image from a noisy parallel-beam sinogram. Optimisers TV-denoise its FBP: ½‖x − y‖² + λ‖∇x‖₁."""

    angles: int = option(default=30, least=2, most=720, help="projections over 180°")
    noise: float = option(default=0.1, least=0, most=10, help="its standard deviation over the mean |sinogram|")
    lam: float = option(default=0.3, above=0, help="λ in the optimisers' objective")

    problems = InverseProblem, TVObjective

    def cases(self, data: str, split: Split) -> list[Case]:
        found = pictures("ellipses", split)[: BUILTIN_CASES[split]] if data == "builtin" else pictures(data, split)
        checked = [replace(picture, read=partial(self._read, picture)) for picture in found]
        return [Case(p.name, {"image": p.name}, p, partial(self._build, p)) for p in checked]

    def sampler(
        self, data: str, cases: Sequence[Case], needs: type[Problem], side: int, device: torch.device
    ) -> Sampler:
        if not issubclass(needs, Objective):
            return super().sampler(data, cases, needs, side, device)
        patches = Patches([case.build(0, CPU).objective.start() for case in cases], side, device, [1])
        return lambda count, generator: Batch(self._denoising(patches.sample(count, generator)))

    def _read(self, picture: Picture) -> np.ndarray:
        pixels = picture.read()
        if max(pixels.shape) ** 2 * self.angles > MOST_SAMPLES:
            raise InputError(f"{picture.name} is past ct's limit: side² × angles may be at most 512² × 180")
        return pixels

    def _build(self, picture: Picture, seed: int, device: torch.device) -> Instance:
        truth = torch.from_numpy(picture.planes())[None]
        if picture.finer:
            fine = torch.from_numpy(picture.finer())[None, None]
        else:
            fine = F.interpolate(truth, scale_factor=2, mode="bicubic")
        sinogram = simulate(fine, self.angles)
        sigma = self.noise * sinogram.abs().mean().item()
        sinogram += sigma * torch.from_numpy(case_rng(seed, picture.fingerprint).standard_normal(sinogram.shape))
        operator = projection((truth.shape[2], truth.shape[3]), self.angles, device)
        inverse = InverseProblem(operator, (sinogram / operator.norm).to(device), sigma / operator.norm)
        fbp = inverse.start()
        arrays = {"observed": fbp[0].cpu().numpy(), "sinogram": sinogram[0].numpy(), "truth": truth[0].numpy()}
        return Instance([inverse, self._denoising(fbp)], arrays, truth.to(device))

    def _denoising(self, fbp: Tensor) -> Objective:
        return TVObjective(InverseProblem(PixelMask(fbp.new_ones(())), fbp, 0), self.lam)
