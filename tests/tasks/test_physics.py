import deepinv
import numpy as np
import pytest
import torch

from benchmarks.checks import check_task
from lprox.solve import solve
from tasks.physics import physics_task
from tasks.task import TASKS

pytestmark = pytest.mark.usefixtures("plugins")
physics = deepinv.physics
KERNEL = physics.functional.gaussian_blur(sigma=(1.2, 1.2))

LINEAR = {
    "fft blur": lambda shape: physics.BlurFFT(shape, KERNEL),
    "cropping blur": lambda: physics.Blur(KERNEL),
    "super-resolution": lambda shape: physics.Downsampling(shape, "gaussian", 2),
    "inpainting": lambda shape, rng: physics.Inpainting(shape, mask=0.5, rng=rng),
    "tomography": lambda shape: physics.Tomography(20, shape[-1], normalize=False),
    "mri": lambda shape: physics.MRI(torch.rand(shape[1:]).lt(0.7).index_fill(0, torch.arange(13, 20), 1).float()),
    "compressed sensing": lambda shape, rng: physics.CompressedSensing(400, shape, rng=rng),
    "single pixel": lambda shape: physics.SinglePixelCamera(300, shape),
    "stacked": lambda shape: physics.stack(physics.Blur(KERNEL), physics.Downsampling(shape, "gaussian", 2)),
    "poisson": lambda: physics.Denoising(physics.PoissonNoise(0.01)),
}
NONLINEAR = {"saturation": lambda: physics.Physics(lambda x: torch.tanh(2 * x))}


@pytest.fixture
def build(tmp_path, write_images):
    write_images(tmp_path, ["a.png"], shape=(32, 32))

    def make(function, options="", seed=0):
        physics_task("mine")(function)
        return TASKS.create(f"mine:{options}").cases(str(tmp_path), "test")[0].build(seed, torch.device("cpu"))

    return make


@pytest.mark.parametrize("name", LINEAR | NONLINEAR)
def test_any_physics_passes_the_checks_and_is_inverted(build, tmp_path, name):
    instance = build((LINEAR | NONLINEAR)[name])
    check_task("mine", str(tmp_path))
    floor, *others = (
        instance.metrics(solve(m, instance.problems[0]).x)["psnr"] for m in ("zero-filled", "tv", "pnp-hqs")
    )
    assert min(others) > max(floor, 22)


def test_a_physics_for_complex_images_takes_real_ones(build):
    problem = build(lambda shape, rng: physics.RandomPhaseRetrieval(4096, shape, rng=rng)).problems[0]
    assert problem.data_term(solve("tv", problem).x) < 0.1 * problem.data_term(problem.start())


def test_measurements_and_noise_are_in_the_units_of_the_physics(build):
    arrays = build(lambda: physics.Blur(7 * KERNEL), "sigma=0.3").arrays
    clean = physics.Blur(7 * KERNEL).A(torch.from_numpy(arrays["truth"])[None])[0].numpy()
    assert (arrays["observed"] - clean).std() == pytest.approx(0.3, rel=0.1)


def test_the_physics_own_noise_follows_the_seed_and_sets_the_level(build):
    def noisy():
        return physics.Denoising(physics.GaussianNoise(0.1))

    first, again, other = (build(noisy, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.arrays["observed"], again.arrays["observed"])
    assert not np.array_equal(first.arrays["observed"], other.arrays["observed"])
    assert first.problems[0].noise.item() == pytest.approx(0.1, rel=0.1)


@pytest.mark.parametrize("name", ["fft blur", "inpainting", "single pixel", "cropping blur"])
def test_the_data_prox_is_optimal(build, name):
    problem, v = build(LINEAR[name]).problems[0], torch.rand(1, 1, 32, 32)
    x = problem.data_prox(v, 2.0)
    assert (x - v + 2 * problem.data_gradient(x)).abs().max() < 1e-3
