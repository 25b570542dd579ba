"""Reading image files as values in [0, 1]."""

import hashlib
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from lprox.errors import InputError

Pixels = NDArray[np.float32]

SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
MOST_PIXELS = 4096 * 4096
SHORTEST_SIDE, LONGEST_SIDE = 8, 8192
FULL_SCALES = (255, 1023, 4095, 16383, 65535)
LUMA = np.array([299, 587, 114])


def image_files(folder: Path) -> list[Path]:
    """The images directly in `folder`, in name order, without hidden files."""
    files = (path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES and not path.is_dir())
    return sorted((path for path in files if not path.name.startswith(".")), key=lambda path: path.name)


def read_image(path: Path, colour: bool = False) -> Pixels:
    """H×W grey values or, if `colour` is allowed and the channels differ, 3×H×W."""
    too_large = f"{path} is past the limit of 4096×4096 pixels in all, and {LONGEST_SIDE} on a side"
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            if image.width * image.height > MOST_PIXELS or max(image.size) > LONGEST_SIDE:
                raise InputError(too_large)
            if min(image.size) < SHORTEST_SIDE:
                raise InputError(f"{path} has a side of fewer than {SHORTEST_SIDE} pixels")
            # Cameras store a preview as the second frame of a JPEG.
            if getattr(image, "n_frames", 1) > 1 and image.format != "MPO":
                raise InputError(f"{path} is a stack of images; save each as its own file")
            upright = ImageOps.exif_transpose(image)
            is_deep = upright.mode.startswith(("I", "F"))
            values = np.asarray(upright if is_deep else upright.convert("RGBA"))
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(too_large) from None
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"cannot read {path} as an image: {error}") from None
    if not np.isfinite(values).all():
        raise InputError(f"{path} holds values that are NaN or infinite")
    return to_unit_range(values) if is_deep else from_bytes(values, colour)


def from_bytes(values: NDArray[np.uint8], colour: bool) -> Pixels:
    """8-bit RGB, or RGBA over black. Grey is BT.601 luma, which for equal channels is exactly their value."""
    rgb = values[..., :3]
    pixels = rgb.transpose(2, 0, 1) if colour and (rgb != rgb[..., :1]).any() else rgb @ LUMA / LUMA.sum()
    opacity = values[..., 3] / 255 if values.shape[-1] == 4 else 1
    return np.ascontiguousarray(pixels / 255 * opacity, np.float32)


def to_unit_range(deep: NDArray[np.number]) -> Pixels:
    """Scale values that may have any bit depth; docs/data.md gives the rule."""
    values = deep.astype(np.float64)
    low, high = min(values.min(), 0), values.max()
    if low == 0 and high <= 1:
        scale = 1
    elif low < 0 or high > FULL_SCALES[-1] or (values % 1).any():
        scale = (high - low) or 1
    elif not (values % 257).any():  # 8-bit values stretched to 16 bits
        scale = FULL_SCALES[-1]
    else:
        scale = next(full for full in FULL_SCALES if full >= high)
    return ((values - low) / scale).astype(np.float32)


def fingerprint(pixels: Pixels) -> str:
    """Identifies a picture by its content, whatever its file's name and format."""
    return hashlib.sha256(f"{pixels.shape}".encode() + pixels.tobytes()).hexdigest()[:16]


def combined_hash(fingerprints: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(fingerprints).encode()).hexdigest()
