"""The figure of reconstructions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from numpy.typing import NDArray
from skimage.measure import block_reduce

from benchmarks.reporting.figures import shorten, style

Arrays = Mapping[str, NDArray[Any]]
ERROR_RANGE = 0.2
MOST_SIDE = 512


@style()
def gallery_figure(cases: Mapping[str, tuple[Arrays, Arrays]]) -> Figure:
    """For each case, given as (instance arrays, solutions by title): images above, and their errors below.

    Without a ground truth, the lower row shows the middle of each image, enlarged.
    """
    columns = 1 + max(len(solutions) for _, solutions in cases.values())
    has_errors = any("truth" in instance for instance, _ in cases.values())
    side, title, bar = 1.8 if has_errors else 2.6, 0.42, 0.7 * has_errors
    width, height = side * columns + bar, (2 * side + title) * len(cases)
    figure = Figure(figsize=(width, height))

    def show(image: NDArray[Any], row: int, column: int, top: float = 1, colour: str = "gray") -> Any:
        above = (row // 2 + 1) * title + (row + 1) * side
        ax = figure.add_axes((side * column / width, 1 - above / height, 0.97 * side / width, 0.97 * side / height))
        ax.set_axis_off()
        block = -(-max(image.shape) // MOST_SIDE)
        shown = block_reduce((image if len(image) == 3 else image[:1]).clip(0, 1), (1, block, block), np.mean)
        return ax.imshow(shown.transpose(1, 2, 0), cmap=colour, vmin=0, vmax=top).axes

    for index, (name, (instance, solutions)) in enumerate(cases.items()):
        truth, measured = instance.get("truth"), _measurements(instance)
        first = show(measured if truth is None else truth, 2 * index, 0)
        first.set_title(f"{shorten(name, 24)}\n{'measured' if truth is None else 'truth'}", fontsize=9)
        if truth is not None:
            show(measured, 2 * index + 1, 0)
        for column, (label, solution) in enumerate(solutions.items(), 1):
            image = np.abs(solution) if np.iscomplexobj(solution) else solution
            show(image, 2 * index, column).set_title(label, fontsize=9)
            if truth is None:
                rows, across = (slice(size * 3 // 10, size * 7 // 10) for size in image.shape[1:])
                show(image[:, rows, across], 2 * index + 1, column)
            else:
                error = np.abs(image.clip(0, 1) - truth).mean(0, keepdims=True)
                show(error, 2 * index + 1, column, ERROR_RANGE, "magma")
    if has_errors:
        scale = figure.add_axes((1 - 0.95 * bar / width, 0.03 * side / height, 0.1 / width, 0.94 * side / height))
        figure.colorbar(ScalarMappable(Normalize(0, ERROR_RANGE), "magma"), scale).set_label("|error|", fontsize=8)
        scale.tick_params(labelsize=7)
    return figure


def _measurements(instance: Arrays) -> NDArray[Any]:
    """A picture of what was measured: the k-space mask, the sinogram, or the data themselves if they form one."""
    observed = instance.get("observed", np.empty(0))
    if np.iscomplexobj(observed) and "mask" in instance:
        return np.fft.fftshift(instance["mask"], (1, 2))
    if "sinogram" in instance:
        _, detectors, angles = instance["sinogram"].shape
        stretched = instance["sinogram"][..., np.arange(detectors) * angles // detectors]
        return stretched / (stretched.max() or 1)
    if observed.ndim != 3 or np.iscomplexobj(observed):
        return np.ones((1, 1, 1))
    return observed / observed.max() if observed.max() > 3 else observed
