"""Sampling masks from files, and where a mask or a k-space has DC."""

from pathlib import Path
from typing import Literal

import numpy as np

from lprox.errors import InputError
from lprox.masks import Mask
from tasks.arrays import Array, show
from tasks.formats import ArraySource
from tasks.images import to_pixels
from tasks.sources import reading
from tasks.text_tables import read_text, split_rows

Place = Literal["auto", "centre", "corner"]

WINDOWS = (0, 0.02, 0.05, 0.12, 0.24)
"""Half-widths of the regions around DC that are compared, as shares of a side. The first is DC and its neighbours."""


class MaskFile:
    """A 2-D pattern or a line of columns, held with DC at index 0."""

    def __init__(self, text: str, dc: Place) -> None:
        source = ArraySource.parse(text)
        self.path = source.path
        pattern = _two_levels(_values(source), self.path)
        place = locate_in_pattern(pattern) if dc == "auto" else dc
        if place is None:
            raise InputError(
                f"the mask {self.path} is no denser at its centre or at its corner, so where it has DC is "
                "ambiguous; add dc=centre or dc=corner to the task"
            )
        self.pattern = np.fft.ifftshift(pattern) if place == "centre" else pattern

    def fit(self, shape: tuple[int, ...], name: str) -> Mask:
        if self.pattern.shape not in (shape[-2:], shape[-1:]):
            what = f"a line of {len(self.pattern)} columns" if self.pattern.ndim == 1 else show(self.pattern.shape)
            raise InputError(
                f"the mask {self.path} has the wrong shape: it is {what}, and {name} is {show(shape[-2:])}"
            )
        return np.broadcast_to(self.pattern, shape[-2:]).copy()


def locate_in_pattern(pattern: Mask) -> Place | None:
    """DC is where the samples are denser than chance would make them, if they are anywhere."""
    if (np.fft.ifftshift(pattern) == pattern).all():
        return "corner"
    for axis in range(pattern.ndim):  # whole lines count as one sample each
        if (pattern == pattern.take([0], axis)).all():
            pattern = pattern.take([0], axis)
    readings, share = (np.fft.ifftshift(pattern), pattern), pattern.mean()
    surprises, cores = [], []
    for window in WINDOWS:
        near = np.ix_(*(np.abs(np.fft.fftfreq(n) * n) <= max(window * n, 1.01) for n in pattern.shape))
        centred, cornered = (reading[near] for reading in readings)
        surprises.append((centred.mean() - cornered.mean()) / np.sqrt(2 * share * (1 - share) / centred.size))
        cores.append(int(centred.all()) - int(cornered.all()))
    # A fully sampled core is itself some evidence, which matters in a small mask.
    surprise = max(surprises, key=abs) + cores[0]
    return None if abs(surprise) < 3.5 else "centre" if surprise > 0 else "corner"


def centre_kspace(kspace: Array, dc: Place, name: str) -> tuple[Array, bool]:
    """Coils×H×W with DC at the centre, and whether it was so already. DC is where the energy peaks."""
    energy = np.square(np.abs(kspace)).sum(0)
    places: list[Place | None] = [dc, dc]
    if dc == "auto":
        peak = np.array(np.unravel_index(energy.argmax(), energy.shape)) / energy.shape
        places = ["centre" if off <= 0.15 else "corner" if off >= 0.35 else None for off in np.abs(peak - 0.5)]
        if None in places or energy.max() < 30 * energy[energy > 0].mean() * min(1, energy.size / 4096):
            places = [locate_in_pattern(energy > 0) if not energy.all() else None] * 2
    if None in places:
        raise InputError(f"{name} has no peak at its centre or corner; if it is k-space, add dc=centre or dc=corner")
    shifted = [axis for axis, place in zip((1, 2), places, strict=True) if place == "corner"]
    return (np.fft.fftshift(kspace, shifted) if shifted else kspace), not shifted


def _values(source: ArraySource) -> Array:
    path = source.path
    if path.suffix.lower() in (".csv", ".tsv", ".txt"):
        rows = [cells for _, cells in split_rows(path, read_text(path))]
        try:
            words = np.char.lower(np.array(rows, str))
            values = np.where(words == "true", "1", np.where(words == "false", "0", words))
            return np.char.replace(values, ",", ".").astype(float).squeeze()
        except ValueError:
            raise InputError(f"the mask {path} must be rows of equal length that hold only 0 and 1") from None
    stored = source.open(path, long_axes=1, preferred="mask")
    with reading(path):
        if stored.axes and stored.size("n") == 1 and not stored.is_complex and stored.size("c") > 1:
            return to_pixels(stored.frame(0), colour=False).squeeze()
        return np.array(stored.values()).squeeze()


def _two_levels(values: Array, path: Path) -> Mask:
    if values.ndim not in (1, 2):
        raise InputError(f"the mask {path} has the wrong shape: it is {show(values.shape)}, not a pattern or a line")
    if not np.isfinite(values).all():
        raise InputError(f"the mask {path} holds values that are NaN or infinite")
    if not values.any():
        raise InputError(f"the mask {path} is empty: it samples nothing")
    levels = np.unique(values[values != 0])
    if len(levels) > 1 or levels[0].real < 0:
        shown = ", ".join(f"{level:g}" for level in levels[:3])
        raise InputError(f"the mask {path} must hold 0 and one other value, such as 1 or 255, but has {shown}, …")
    return values != 0
