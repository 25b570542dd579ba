import numpy as np
import pytest
import torch

from lprox.errors import InputError
from tasks.task import TASKS

CPU = torch.device("cpu")


def observed(data, seed, index=0):
    return TASKS.create("mri").cases(str(data), "test")[index].build(seed, CPU).arrays["observed"]


def test_builtin_data_has_a_real_slice_under_all_three_masks():
    names = [case.name for case in TASKS.create("mri").cases("builtin", "test")]
    assert names[:3] == ["head-cartesian", "head-radial", "head-random"]


@pytest.mark.parametrize("mask", ["cartesian", "radial", "random"])
def test_measurements_are_the_masked_transform_plus_the_noise_asked_for(tmp_path, write_images, mask):
    write_images(tmp_path, ["a.png"], shape=(151, 200))
    (case,) = TASKS.create(f"mri:mask={mask},rate=0.25,sigma=0.02").cases(str(tmp_path), "test")
    arrays = case.build(0, CPU).arrays
    sampled = arrays["mask"] == 1
    noise = (arrays["observed"] - np.fft.fft2(arrays["truth"], norm="ortho"))[sampled]
    assert sampled.mean() == pytest.approx(0.25, abs=1e-4)
    assert not arrays["observed"][~sampled].any()
    assert (noise.real.std(), noise.imag.std()) == pytest.approx((0.02, 0.02), rel=0.03)
    assert abs(np.corrcoef(noise.real, noise.imag)[0, 1]) < 0.05


def test_an_instance_depends_only_on_its_picture_and_seed(tmp_path, write_images):
    write_images(tmp_path, ["a.png", "b.png"])
    in_folder = observed(tmp_path, 7, index=1)
    (tmp_path / "b.png").rename(tmp_path / "renamed.png")
    assert (observed(tmp_path / "renamed.png", 7) == in_folder).all()
    assert (observed(tmp_path / "renamed.png", 8) != in_folder).any()
    assert ((observed(tmp_path, 7) != 0) != (in_folder != 0)).any()


def test_the_published_set_refuses_another_rate():
    with pytest.raises(InputError, match="its own masks and noise"):
        TASKS.create("mri:rate=0.5").cases("ryu2019", "test")
