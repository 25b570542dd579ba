import pytest
import torch
from torch.nn import functional as F

from lprox.method import METHODS
from lprox.networks.icnn import ICNN
from lprox.networks.learned_prox import LearnedProx
from lprox.networks.network import Penalty
from lprox.networks.ridge import FilterBank, RidgePenalty
from lprox.networks.storage import load_weights
from lprox.operators import Operator
from lprox.problems import InverseProblem
from lprox.solve import solve

LEVEL = torch.tensor(0.05)
both_pairs = pytest.mark.parametrize("name", ["adpg", "adpg-ridge"])


class AbsoluteSum(Penalty):
    def forward(self, x):
        return x.abs().sum((1, 2, 3)).double()


@both_pairs
@pytest.mark.parametrize("spread", [1e-3, 0.05, 3])
def test_shipped_penalties_are_convex_on_random_segments(scene, name, spread):
    pair = load_weights(name, LearnedProx).network.double()
    a, b = torch.tensor(scene(21, 26)) + spread * torch.randn(2, 64, 1, 21, 26).double()
    t = torch.rand(64).double()
    chord = pair.value(a, LEVEL).lerp(pair.value(b, LEVEL), t)
    below = chord - pair.value(a.lerp(b, t.view(-1, 1, 1, 1)), LEVEL)
    assert below.min() > -1e-12
    assert below.mean() > 1e-9


@both_pairs
def test_subgradients_are_the_derivative_of_the_value(name):
    pair = load_weights(name, LearnedProx).network.double()
    x, direction, level = (
        torch.rand(2, 1, 19, 22).double(),
        torch.randn(2, 1, 19, 22).double(),
        LEVEL.double(),
    )
    slope = (pair.value(x + 1e-8 * direction, level) - pair.value(x - 1e-8 * direction, level)) / 2e-8
    expected = (pair.subgradient_function()(x, level) * direction).sum((1, 2, 3))
    torch.testing.assert_close(slope, expected, rtol=1e-4, atol=1e-5)


def test_the_icnn_computes_the_papers_formula():
    icnn, x = ICNN(), torch.rand(3, 1, 16, 24)
    y = F.leaky_relu(F.max_pool2d(icnn.inputs[0](x), 2), 0.01)
    for skip, hidden in zip(icnn.inputs[1:], icnn.hidden, strict=True):
        y = F.leaky_relu(F.max_pool2d(F.adaptive_avg_pool2d(skip(x), y.shape[-2:]) + hidden(y), 2), 0.01)
    torch.testing.assert_close(icnn.mean_value(x), F.relu(icnn.output(y.mean((2, 3))))[:, 0])


@pytest.mark.parametrize("shape", [(8, 8), (9, 14), (15, 10)])
def test_the_filter_bank_has_its_adjoint(shape):
    bank = FilterBank(torch.randn(5, 1, 9, 9).double())
    x, y = torch.randn(2, 1, *shape).double(), torch.randn(2, 5, *shape).double()
    torch.testing.assert_close((bank.forward(x) * y).sum(), (x * bank.adjoint(y)).sum())


@pytest.mark.parametrize("shape", [(8, 8), (9, 31), (28, 28)])
def test_accelerated_steps_on_the_ridge_are_stable_at_the_largest_curvature(shape):
    ridge, pixels = load_weights("ridge", RidgePenalty).network, shape[0] * shape[1]
    bank = FilterBank(ridge.kernels()[0])
    hessian = bank.adjoint(bank.forward(torch.eye(pixels).view(pixels, 1, *shape))).view(pixels, pixels)
    assert 0.5 < torch.linalg.eigvalsh(hessian)[-1] / ridge.smoothness() < 4 / 3


def test_the_nonsmooth_prox_finds_soft_thresholding_within_its_bound():
    v = torch.randn(3, 1, 8, 8)
    x, bound = AbsoluteSum().prox(v, 0.5, 2000)
    error = (x - F.softshrink(v, 0.5)).flatten(1).norm(dim=1)
    assert (error <= bound).all()
    assert error.max() < 0.01
    assert bound.max() < 0.1


@both_pairs
def test_the_network_is_near_the_exact_prox(scene, name):
    pair = load_weights(name, LearnedProx).network
    v = torch.tensor(scene(48, 48))[None, None] + LEVEL * torch.randn(1, 1, 48, 48)
    exact, bound = pair.exact_prox(v, LEVEL, 400)
    assert (pair(v, LEVEL) - exact).norm() + bound < 0.35 * (v - exact).norm()


def test_accelerated_descent_and_adpg_with_the_exact_prox_share_a_minimiser(fourier_problem):
    problem, _ = fourier_problem((16, 16))
    options = "strength=0.8,alpha=1.2,box=false"
    minimiser = solve(METHODS.create(f"agd-ridge:{options},iters=1500"), problem).x
    adpg = METHODS.create(f"adpg-ridge:{options}")
    pair = adpg.learned
    pair.forward = lambda v, level: pair.exact_prox(v, level, 400)[0]
    moved = adpg.step(problem, adpg.init(problem)._replace(z=minimiser, x=minimiser)).z
    assert (moved - minimiser).abs().max() < 1e-4


class Dense(Operator):
    def __init__(self, matrix):
        self.matrix = matrix

    def forward(self, x):
        return x @ self.matrix.T

    def adjoint(self, y):
        return y @ self.matrix


@pytest.mark.parametrize("error", [0, 0.01, 0.1])
def test_theorem_3_1_on_a_full_rank_operator(error):
    """H is soft thresholding plus a fixed vector, so it is nonexpansive and its prox error is known."""
    matrix = torch.randn(40, 12).double()
    matrix /= torch.linalg.matrix_norm(matrix, 2)
    problem = InverseProblem(Dense(matrix), torch.randn(1, 1, 1, 40).double(), 0)
    alpha, offset = 0.9, error * F.normalize(torch.randn(12).double(), dim=0)
    nu = (1 - alpha * torch.linalg.eigvalsh(matrix.T @ matrix)).abs().max()

    def iterates(offset):
        method, seen = METHODS.create(f"adpg:alpha={alpha},momentum=0,iters=600"), []
        method.learned.forward = lambda v, level: F.softshrink(v, 0.1) + offset
        solve(method, problem, lambda x: seen.append(x.flatten()) or {})
        return torch.stack(seen)

    minimiser, x = iterates(0)[-1], iterates(offset)
    slope = -alpha * problem.data_gradient(minimiser.view(1, 1, 1, 12)).flatten() / 0.1
    assert torch.where(minimiser != 0, (slope - minimiser.sign()).abs() < 1e-8, slope.abs() <= 1).all()
    bound = nu ** torch.arange(len(x)) * (x[0] - x[-1]).norm() + error / (1 - nu)
    distance = (x - minimiser).norm(dim=1)
    assert (distance <= bound + 1e-10).all()
    assert distance[-1] >= error / 2
