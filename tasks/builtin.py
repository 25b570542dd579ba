"""Images that install with the dependencies, so that `--data builtin` needs no network."""

import gzip
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from tasks.images import Pixels, read_image

GREY_SIDE, COLOUR_SIDE = 256, 96

GREY = {
    "train": ("astronaut", "brick", "grass", "gravel", "moon", "motorcycle_left"),
    "validation": ("camera", "cell", "coins", "rocket"),
    "test": ("head", "phantom"),
}
COLOUR = {
    "train": ("astronaut", "hubble_deep_field", "motorcycle_left", "retina"),
    "validation": ("ihc", "rocket"),
    "test": ("chelsea", "coffee"),
}
"""`head` is matplotlib's sample MR slice, and the others are scikit-image's."""


def read_builtin(name: str, colour: bool) -> Pixels:
    """A picture whose shorter side is 256 pixels, or 96 in colour as STL-10's is."""
    if name == "head":
        raw = gzip.decompress((_package("matplotlib") / "mpl-data/sample_data/s1045.ima.gz").read_bytes())
        return (np.frombuffer(raw, ">u2").reshape(GREY_SIDE, GREY_SIDE) / 255).astype(np.float32)
    from skimage.transform import rescale

    (path,) = (_package("skimage") / "data").glob(f"{name}.*")
    pixels = read_image(path, colour)
    scale = (COLOUR_SIDE if colour else GREY_SIDE) / min(pixels.shape[-2:])
    return rescale(pixels, scale, anti_aliasing=True, channel_axis=0 if colour else None)


def _package(name: str) -> Path:
    """Where a package is installed, without the cost of importing it."""
    spec = find_spec(name)
    assert spec and spec.origin
    return Path(spec.origin).parent
