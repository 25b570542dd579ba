from scipy.ndimage import gaussian_filter

from lprox.black_box import black_box
from lprox.options import option


@black_box("smooth")
def smooth(direct, width: float = option(default=1.0, search=(0.2, 4))):
    """A Gaussian blur of the direct inverse."""
    return gaussian_filter(direct, width, axes=(1, 2))
