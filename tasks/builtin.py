"""Grey images that install with the dependencies, so that `--data builtin` needs no network."""

import gzip
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from tasks.images import Pixels, read_grey

SIDE = 256

SPLITS = {
    "train": ("astronaut", "brick", "coffee", "grass", "gravel", "moon", "motorcycle_left", "rocket"),
    "validation": ("camera", "cell", "chelsea", "coins"),
    "test": ("head", "phantom"),
}
"""`head` is matplotlib's sample MR slice, and the others are scikit-image's."""


def read_builtin(name: str) -> Pixels:
    """A picture with a shorter side of 256 pixels."""
    if name == "head":
        raw = gzip.decompress((_package("matplotlib") / "mpl-data/sample_data/s1045.ima.gz").read_bytes())
        return (np.frombuffer(raw, ">u2").reshape(SIDE, SIDE) / 255).astype(np.float32)
    from skimage.transform import rescale

    (path,) = (_package("skimage") / "data").glob(f"{name}.*")
    pixels = read_grey(path)
    return rescale(pixels, SIDE / min(pixels.shape), anti_aliasing=True)


def _package(name: str) -> Path:
    """Where a package is installed, without the cost of importing it."""
    spec = find_spec(name)
    assert spec and spec.origin
    return Path(spec.origin).parent
