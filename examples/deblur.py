import deepinv

from lprox.networks.foreign import register_denoiser
from tasks.physics import physics_task


@physics_task("deblur")
def deblur(shape, width=1.5):
    """Undo a Gaussian blur."""
    kernel = deepinv.physics.functional.gaussian_blur(sigma=(width, width))
    return deepinv.physics.BlurFFT(shape, kernel)


@register_denoiser("tgv")
def total_generalised_variation():
    return deepinv.models.TGVDenoiser(n_it_max=20)
