"""Files of plain arrays: NumPy, MATLAB, HDF5 and BART. No reader runs code from a file."""

import math
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lprox.errors import InputError, unknown
from tasks.arrays import SHORTEST_SIDE, Array, Shape, Stored, show

MATLAB_NUMBERS = {"double", "single", "logical", "sparse"} | {f"{u}int{b}" for u in ("", "u") for b in (8, 16, 32, 64)}

Contents = dict[str, tuple[Shape, Callable[[], Stored]]]


def open_npy(path: Path) -> Stored:
    with path.open("rb") as file:
        shape, dtype = _npy_header(file)
    if dtype.hasobject:
        raise InputError(f"{path} holds Python objects, not numbers")
    return Stored(path, shape, lambda: np.load(path, mmap_mode="r"), dtype=dtype)


def npz_contents(path: Path) -> Contents:
    def load(name: str) -> Array:
        with np.load(path) as archive:
            return archive[name]

    contents: Contents = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as file:
                (shape, dtype), name = _npy_header(file), member.removesuffix(".npy")
            if dtype.kind in "biufc":
                contents[name] = shape, partial(Stored, path, shape, partial(load, name), dtype=dtype)
    return contents


def matlab_contents(path: Path) -> Contents:
    import h5py
    from scipy import io, sparse

    def load(name: str) -> Array:
        values = io.loadmat(path, variable_names=[name])[name]
        return values.toarray() if sparse.issparse(values) else values

    if h5py.is_hdf5(path):  # version 7.3
        return hdf5_contents(path)
    return {
        name: (shape, partial(Stored, path, shape, partial(load, name), stacks_last=True))
        for name, shape, kind in io.whosmat(path)
        if kind in MATLAB_NUMBERS
    }


def hdf5_contents(path: Path) -> Contents:
    """MATLAB stores an array transposed, and a complex one as a pair of fields."""
    import h5py

    is_matlab = path.suffix.lower() == ".mat"

    def load(name: str) -> Array:
        with h5py.File(path) as file:
            values = file[name][()]
        values = values["real"] + 1j * values["imag"] if values.dtype.names else values
        return values.T if is_matlab else values

    def visit(name: str, item: Any) -> None:
        if not isinstance(item, h5py.Dataset) or name.startswith("#") or item.attrs.get("MATLAB_class") == b"char":
            return
        if item.external or item.is_virtual:
            raise InputError(f"{path} keeps {name} in other files; save it in the file itself")
        dtype = np.dtype(complex) if item.dtype.names == ("real", "imag") else item.dtype
        if dtype.kind in "biufc" and item.shape:
            shape = item.shape[:: -1 if is_matlab else 1]
            # In fastMRI's files, the first axis is always the slice.
            axes = {3: "nhw", 4: "nchw"}.get(len(shape)) if name == "kspace" and not is_matlab else None
            contents[name] = shape, partial(Stored, path, shape, partial(load, name), axes, dtype, is_matlab)

    contents: Contents = {}
    with h5py.File(path) as file:
        file.visititems(visit)
    return contents


def open_bart(path: Path) -> Stored:
    """BART's first three axes are space, and the fourth is the coil. A volume is cut along its readout."""
    data, header = (path.with_suffix(s.upper() if path.suffix.isupper() else s) for s in (".cfl", ".hdr"))
    if not header.is_file():
        raise InputError(f"{path} needs its header, {header.name}, beside it")
    sizes = next(line for line in header.read_text().splitlines() if line.strip() and not line.startswith("#"))
    shape = (*map(int, sizes.split()), 1, 1, 1)
    if data.stat().st_size != 8 * math.prod(shape):
        raise InputError(f"{data} is truncated, or is not the {show(shape[:4])} array that {header.name} describes")

    def load() -> Array:
        values = np.memmap(data, np.complex64, "r", shape=shape, order="F")
        if 1 in shape[:3]:
            return values
        return np.fft.fftshift(np.fft.ifft(np.fft.ifftshift(values, 0), axis=0, norm="ortho"), 0)

    space = ("nhw", "hnw", "hwn")[shape.index(1) if 1 in shape[:3] else 0]
    return Stored(path, shape, load, f"{space}c".ljust(len(shape), "n"), np.dtype(np.complex64))


def choose(path: Path, contents: Contents, key: str | None, long_axes: int, preferred: str) -> Stored:
    """The array called `key`, or `preferred`, or else the only one that is large enough along `long_axes` axes."""
    if key is not None and key not in contents:
        raise InputError(f"{path}: {unknown('array', key, contents)}")
    counts = {name: sum(size >= SHORTEST_SIDE for size in shape) for name, (shape, _) in contents.items()}
    large = sorted((name for name in contents if counts[name] >= long_axes), key=lambda name: -counts[name])
    names = [key] if key else [preferred] if preferred in large else large
    if len(names) == 1:
        return contents[names[0]][1]()
    listing = ", ".join(f"{name} ({show(contents[name][0])})" for name in names or contents)
    if names:
        raise InputError(f"{path} holds several arrays: {listing}; choose one, as in {path.name}:key={names[0]}")
    raise InputError(f"{path} holds no numeric array that is large enough (it has: {listing or 'none'})")


def _npy_header(file: Any) -> tuple[Shape, np.dtype[Any]]:
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype
