import numpy as np
import pytest
import torch
from scipy.fft import dctn, idctn

from lprox.cosines import cosine_filter
from lprox.method import METHODS
from lprox.mirror import AcceleratedMirrorDescent, MirrorDescent
from lprox.networks.mirror_maps import ExactMaps, TwoNetworkMaps, inconsistency
from lprox.networks.storage import load_weights
from lprox.objectives import LeastSquares, SVMObjective, TVObjective
from lprox.operators import PixelMask
from lprox.potentials import Entropy, Euclidean, MatrixPotential, PNorm
from lprox.problems import InverseProblem
from lprox.schedules import Extended, Falling
from lprox.solve import solve


def least_squares():
    return LeastSquares(torch.randn(1, 12, 4).double() / 4, torch.randn(1, 12).double(), torch.randn(1, 4).double())


def svm():
    return SVMObjective(
        torch.randn(1, 20, 3).double(), torch.randn(1, 20).sign().double(), 0.7, torch.randn(1, 4).double()
    )


def inpainting():
    mask = torch.rand(1, 1, 7, 9) < 0.8
    return TVObjective(InverseProblem(PixelMask(mask), torch.rand(1, 3, 7, 9).double(), 0), 0.15)


every_objective = pytest.mark.parametrize("make", [least_squares, svm, inpainting])


@every_objective
def test_subgradients_are_the_derivative_of_the_objective(make):
    problem = make()
    x = torch.randn_like(problem.start()).requires_grad_()
    torch.testing.assert_close(problem.subgradient(x.detach()), torch.autograd.grad(problem.objective(x).sum(), x)[0])
    torch.testing.assert_close(problem.subgradient(x), problem.subgradient(x.detach()))


@every_objective
def test_k_has_its_adjoint_norm_and_quadratic_potential(make):
    problem = make()
    x, other = torch.randn(2, *problem.start().shape).double()
    p = problem.lift(other)
    torch.testing.assert_close((problem.lift(x) * p).sum(), (x * problem.lower(p)).sum())
    assert problem.lift(x).square().sum() <= problem.lift_norm_squared() * x.square().sum()
    torch.testing.assert_close(problem.geometry(0.6).to_dual(x), x + 0.6 * problem.lower(problem.lift(x)))


@pytest.mark.parametrize(
    "spec",
    ["gd", "nesterov", "adam:decay=0.99", "pdhg:rate=1", "md", "md:potential=pnorm", "md:potential=entropy", "amd"],
)
def test_classical_optimisers_reach_the_closed_form(spec):
    problem = least_squares()
    expected = torch.linalg.lstsq(problem.matrix, problem.target).solution
    x = solve(METHODS.create(spec, {"iters": 1500, "rate": 0.1}), problem).x
    torch.testing.assert_close(x, expected, atol=2e-3, rtol=0)


def test_adam_is_torchs_adam():
    problem = svm()
    x = problem.start().clone()
    optimiser = torch.optim.Adam([x], 0.1)
    for _ in range(10):
        x.grad = problem.subgradient(x)
        optimiser.step()
    torch.testing.assert_close(solve(METHODS.create("adam:rate=0.1"), problem).x, x, atol=1e-4, rtol=0)


def test_euclidean_mirror_descent_is_gradient_descent():
    problem = svm()
    gd, md = (
        solve(METHODS.create(spec, {"decay": 0.9, "power": 0.5}), problem).x
        for spec in ("gd", "md:potential=euclidean")
    )
    torch.testing.assert_close(md, gd)


def test_accelerated_mirror_descent_meets_its_rate():
    """Krichene et al.'s bound, f(x̃ₖ) − f* ≤ r²·B(x*, x₀)/(t k²) + (f(x₀) − f*)/k², which plain descent breaks here."""
    scales = torch.logspace(-2, 0, 30).double()
    problem = LeastSquares(torch.diag(scales)[None], torch.zeros(1, 30).double(), (scales < 0.04).double()[None])
    t, k = 0.25, 1000
    bound = (9 * problem.start().square().sum() / 2 / t + problem.objective(problem.start())) / k**2
    reached = []
    for scheme in AcceleratedMirrorDescent, MirrorDescent:
        descent = scheme(Euclidean(), Falling(t))
        state = descent.init(problem)
        for _ in range(k):
            state = descent.step(problem, state)
        reached.append(problem.objective(state.x))
    assert reached[0] < bound < reached[1]


@pytest.mark.parametrize("error", [0, 0.01, 0.3])
def test_the_regret_bound_of_approximate_mirror_descent(error):
    problem, q = least_squares(), torch.diag(torch.tensor([1.0, 2, 3, 0.5])).double()
    exact = MatrixPotential(q.inverse())

    class Approximate:
        to_dual = exact.to_dual

        def to_primal(self, w):
            return exact.to_primal(w) + error * torch.sin(7 * w)

    schedule, sigma = Falling(0.2, power=0.5), 0.5
    mu = 2 * torch.linalg.svdvals(problem.matrix).min() ** 2
    best = torch.linalg.lstsq(problem.matrix, problem.target).solution
    approximate, true = (MirrorDescent(potential, schedule, remap=True) for potential in (Approximate(), exact))
    state = approximate.init(problem)
    regret, bound, errors = 0, ((best - state.x) @ q @ (best - state.x).T).item() / 2, 0
    for _ in range(300):
        t, after = schedule(state.k).item(), approximate.step(problem, state)
        delta = (exact.to_dual(after.x) - exact.to_dual(true.step(problem, state).x)).square().sum()
        regret += t * (problem.objective(state.x) - problem.objective(best)).item()
        bound += t**2 / sigma * problem.subgradient(state.x).square().sum()
        errors += (1 / (2 * t * mu) + 1 / sigma) * delta
        assert 0 <= regret <= bound + errors
        state = after
    assert error > 0 or regret > bound / 5  # the exact bound is not vacuous
    assert (errors > 1e-9) == (error > 0)


@pytest.mark.parametrize(
    ("potential", "value"),
    [
        (PNorm(1.3), lambda x: x.numel() * (x.abs() ** 1.3).mean() ** (2 / 1.3) / 2),
        (PNorm(3), lambda x: x.numel() * (x.abs() ** 3).mean() ** (2 / 3) / 2),
        (Entropy(0.4), lambda x: (x * torch.asinh(x / 0.4) - (x**2 + 0.4**2).sqrt()).sum()),
    ],
)
def test_classical_maps_are_gradients_and_inverses(potential, value):
    x = torch.randn(1, 2, 5, 6).double()
    torch.testing.assert_close(potential.to_dual(x), torch.func.grad(value)(x))
    assert inconsistency(potential, x) < 1e-12


@pytest.mark.parametrize("channels", [1, 3])
def test_the_cosine_filter_agrees_with_scipy(channels):
    x, spectrum = torch.randn(channels, 7, 10).double(), torch.rand(channels, 7, 10).double()
    expected = idctn(dctn(x.numpy(), norm="ortho") * spectrum.numpy(), norm="ortho")
    np.testing.assert_allclose(cosine_filter(x[None], spectrum)[0], expected, atol=1e-12)


SHAPES = [("svm", (51,)), ("denoise", (3, 13, 40)), ("denoise", (1, 9, 9)), ("ct", (3, 21, 8))]


@pytest.mark.parametrize(("task", "shape"), SHAPES)
def test_exact_maps_are_symmetric_positive_and_inverse_at_any_size(task, shape):
    x, y = torch.randn(2, 4, *shape).double()
    potential = load_weights(f"lmd-exact-{task}", ExactMaps).network.double().potential(x)
    assert inconsistency(potential, x).max() < 1e-9
    assert (x * potential.to_dual(x)).flatten(1).sum(1).min() > 0
    torch.testing.assert_close((x * potential.to_dual(y)).sum(), (y * potential.to_dual(x)).sum(), rtol=1e-5, atol=0)


@pytest.mark.parametrize(("task", "shape"), SHAPES)
def test_both_networks_are_convex_so_their_maps_are_monotone(task, shape):
    maps, (x, y) = load_weights(f"lmd-{task}", TwoNetworkMaps).network, torch.randn(2, 16, *shape)
    for gradient in maps.to_dual, maps.to_primal:
        assert ((gradient(x) - gradient(y)) * (x - y)).flatten(1).sum(1).min() > 0


@pytest.mark.parametrize(
    ("extension", "later"),
    [("last", 0.1), ("min", 0.1), ("max", 1), ("mean", 0.2928968), ("reciprocal", 0.01), ("root", 0.0469907)],
)
def test_step_size_extensions(extension, later):
    schedule = Extended(1 / torch.arange(1.0, 11), extension)
    assert [schedule(torch.tensor(k)).item() for k in (0.0, 9.0, 99.0)] == pytest.approx([1, 0.1, later], rel=1e-4)
