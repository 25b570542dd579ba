"""Compressed-sensing MRI."""

from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lprox.errors import InputError
from lprox.masks import MASKS, Mask
from lprox.operators import MaskedFourier, Operator
from lprox.options import option
from lprox.problems import InverseProblem
from tasks import downloads
from tasks.datasets import NAMED, Picture, Split, pictures
from tasks.images import Pixels
from tasks.imaging import ImageTask
from tasks.task import TASKS, Arrays, Case, Instance, case_rng

RATE, SIGMA = 0.3, 15 / 255


@TASKS.register("mri", order=1)
class MRI(ImageTask):
    """Recover a real image from noisy samples of its unitary Fourier transform. Optimisers add λ‖∇x‖₁."""

    mask: Literal["auto", "all", "cartesian", "radial", "random"] = option(
        default="auto", help="auto is all three for a named set, and random for a path"
    )
    rate: float = option(default=RATE, above=0, most=1, help="share of k-space that is sampled")
    sigma: float = option(default=SIGMA, least=0, most=10, help="noise in each of the real and imaginary parts")
    lam: float = option(default=0.022, above=0, help="λ in the optimisers' objective")

    featured = InverseProblem

    def cases(self, data: str, split: Split) -> list[Case]:
        if data == "ryu2019" and (self.rate, self.sigma) != (RATE, SIGMA):
            raise InputError("ryu2019 has its own masks and noise; to set rate or sigma, give its folder's path")
        kind = self.mask if self.mask != "auto" else "all" if data in NAMED else "random"
        build = self._published if data == "ryu2019" else self._simulated
        return [
            Case(f"{p.name}-{mask}", {"image": p.name, "mask": mask}, p, partial(build, p, mask))
            for p in pictures(data, split)
            for mask in (MASKS if kind == "all" else [kind])
        ]

    def measure(self, truth: Pixels, rng: np.random.Generator, kind: str | None = None) -> Arrays:
        kind = kind or (self.mask if self.mask in MASKS else rng.choice(list(MASKS)))
        mask = MASKS[kind]((truth.shape[1], truth.shape[2]), self.rate, rng)
        real, imaginary = rng.normal(0, self.sigma, (2, *mask.shape))
        return _sampled(truth, mask, mask * (real + 1j * imaginary))

    def operator(self, batch: dict[str, Tensor]) -> Operator:
        return MaskedFourier(batch["mask"])

    def _simulated(self, picture: Picture, kind: str, seed: int, device: torch.device) -> Instance:
        truth = picture.planes()
        return self.instance(truth, self.measure(truth, case_rng(seed, picture.fingerprint, kind), kind), device)

    def _published(self, picture: Picture, kind: str, seed: int, device: torch.device) -> Instance:
        """Ryu et al.'s own mask and noise, whatever the seed. Their noise covers the unsampled entries too."""
        mask = _matlab(f"Q_{kind.title()}30.mat", "Q1").astype(bool)
        noise = 3 * _matlab("noises.mat", "noises") / 256  # they add it to the unnormalised transform
        return self.instance(picture.planes(), _sampled(picture.planes(), mask, noise), device)


def _matlab(file: str, key: str) -> NDArray[Any]:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    path = downloads.fetch("ryu2019", file)
    try:
        return np.ascontiguousarray(loadmat(path)[key])
    except (MatReadError, KeyError, OSError, ValueError):
        raise InputError(f"{path} is damaged: it should hold the MATLAB array {key}") from None


def _sampled(truth: Pixels, mask: Mask, noise: NDArray[Any]) -> Arrays:
    observed = mask * np.fft.fft2(truth.astype(np.float64), norm="ortho") + noise
    return {"observed": observed.astype(np.complex64), "mask": mask.astype(np.uint8)[None]}
