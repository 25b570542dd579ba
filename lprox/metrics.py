"""Image quality."""

from torch import Tensor


def psnr(image: Tensor, reference: Tensor) -> Tensor:
    """The PSNR in dB of each image of a batch, with peak 1, after clipping `image` to [0, 1]."""
    return -10 * (image.clamp(0, 1) - reference).double().square().flatten(1).mean(1).log10()
