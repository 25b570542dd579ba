"""Denoising and inpainting, in colour where the images are."""

import numpy as np
from torch import Tensor

from lprox.operators import Operator, PixelMask
from lprox.options import option
from tasks.images import Pixels
from tasks.imaging import ImageTask
from tasks.instance import Arrays
from tasks.task import TASKS


@TASKS.register("denoise", order=2)
class Denoise(ImageTask):
    """Remove Gaussian noise. Optimisers minimise ½‖x − y‖² + λ‖∇x‖₁ from y."""

    colour = True

    def measure(self, truth: Pixels, rng: np.random.Generator) -> Arrays:
        return {"observed": truth + self.sigma * rng.standard_normal(truth.shape, np.float32)}

    def operator(self, batch: dict[str, Tensor]) -> Operator:
        return PixelMask(batch["observed"].new_ones(()))


@TASKS.register("inpaint", order=3)
class Inpaint(Denoise):
    """Fill in missing pixels of y = Zx + noise. Optimisers minimise ½‖Z(x − y)‖² + λ‖∇x‖₁ from y."""

    missing: float = option(default=0.2, least=0, most=0.99, help="share of pixels that are missing in all channels")

    def measure(self, truth: Pixels, rng: np.random.Generator) -> Arrays:
        pixels = truth[0].size
        known = (rng.permutation(pixels) >= min(round(self.missing * pixels), pixels - 1)).reshape(truth[0].shape)
        return super().measure(known * truth, rng) | {"mask": np.repeat(known[None], len(truth), 0).astype(np.uint8)}

    def operator(self, batch: dict[str, Tensor]) -> Operator:
        return PixelMask(batch["mask"])
