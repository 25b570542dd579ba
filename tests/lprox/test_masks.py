import numpy as np
import pytest

from lprox.masks import MASKS


@pytest.mark.parametrize("kind", MASKS)
@pytest.mark.parametrize("shape", [(8, 8), (64, 64), (33, 47), (200, 31), (31, 200)])
@pytest.mark.parametrize("rate", [0.05, 0.3, 0.77, 1])
def test_masks_meet_their_rate_and_hold_dc(kind, shape, rate):
    mask = MASKS[kind](shape, rate, np.random.default_rng(0))
    unit = shape[0] if kind == "cartesian" else 1
    assert mask.shape == shape
    assert mask[0, 0]
    assert mask.sum() == unit or abs(mask.sum() - rate * mask.size) <= unit / 2


@pytest.mark.parametrize("kind", MASKS)
def test_masks_follow_their_seed_and_favour_low_frequencies(kind):
    first, again, other = (MASKS[kind]((96, 96), 0.3, np.random.default_rng(seed)) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()
    assert np.fft.fftshift(first)[36:60, 36:60].mean() > 2 * first.mean()


def test_cartesian_masks_are_whole_columns():
    mask = MASKS["cartesian"]((20, 30), 0.3, np.random.default_rng(0))
    assert (mask == mask[0]).all()
