"""Random training patches, and the noise that is added to them."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from lprox.errors import InputError

SCALES = (1.0, 0.85, 0.7)
"""Each image is also used at these smaller sizes, which multiplies the fine detail on offer."""


class Patches:
    """Square crops of 1×C×H×W images, rescaled, flipped and turned at random."""

    def __init__(
        self, images: Sequence[Tensor], side: int, device: torch.device, scales: Sequence[float] = SCALES
    ) -> None:
        smallest = min(min(image.shape[-2:]) for image in images)
        if smallest < side:
            raise InputError(f"a training image has a side of {smallest} pixels; set patch={smallest} or less")
        scaled = (_shrink(image, scale)[0] for image in images for scale in scales)
        self._images = [image for image in scaled if min(image.shape[1:]) >= side]
        self._areas = torch.tensor([float(image.numel()) for image in self._images])
        self._side = side
        self._device = device

    def sample(self, count: int, generator: torch.Generator) -> Tensor:
        chosen = torch.multinomial(self._areas, count, replacement=True, generator=generator).tolist()
        draws = torch.randint(2**30, (count, 3), generator=generator).tolist()
        patches = []
        for index, (row, column, symmetry) in zip(chosen, draws, strict=True):
            image = self._images[index]
            row, column = row % (image.shape[1] - self._side + 1), column % (image.shape[2] - self._side + 1)
            patch = image[:, row : row + self._side, column : column + self._side].rot90(symmetry % 4, (1, 2))
            patches.append(patch.mT if symmetry & 4 else patch)
        return torch.stack(patches).to(self._device)


def add_noise(clean: Tensor, level: Tensor | float, generator: torch.Generator) -> Tensor:
    """Noise is drawn on the CPU, so that a seed means the same on every device."""
    return clean + level * torch.randn(clean.shape, generator=generator).to(clean.device)


def _shrink(image: Tensor, scale: float) -> Tensor:
    if scale == 1:
        return image
    return F.interpolate(image, scale_factor=scale, mode="bicubic", antialias=True).clamp(0, 1)
