import numpy as np
import pytest
import torch

from lprox.operators import MaskedFourier
from lprox.variation import divergence, gradient, isotropic_tv

SHAPES = [(8, 8), (9, 12), (12, 9), (15, 17)]


@pytest.mark.parametrize("shape", SHAPES)
def test_fourier_adjoint_and_normal(shape):
    operator = MaskedFourier(torch.rand(2, 1, *shape) < 0.4)
    x, y = torch.randn(2, 1, *shape).double(), torch.randn(2, 1, *shape, dtype=torch.complex128)
    torch.testing.assert_close((operator.forward(x).conj() * y).real.sum(), (x * operator.adjoint(y)).sum())
    torch.testing.assert_close(operator.normal(x), operator.adjoint(operator.forward(x)))


def test_forward_is_the_masked_unitary_dft():
    mask, x = np.random.default_rng(0).random((6, 7)) < 0.5, torch.randn(6, 7).double()
    rows, columns = (np.exp(-2j * np.pi * np.outer(range(n), range(n)) / n) / n**0.5 for n in x.shape)
    measured = MaskedFourier(torch.tensor(mask)).forward(x)
    np.testing.assert_allclose(measured, mask * (rows @ x.numpy() @ columns), atol=1e-12)


@pytest.mark.parametrize("shape", SHAPES)
def test_data_gradient_is_the_derivative_of_the_data_term(fourier_problem, shape):
    problem, truth = fourier_problem(shape, seeds=(0, 1), dtype=torch.float64)
    x = torch.rand_like(truth).requires_grad_()
    torch.testing.assert_close(problem.data_gradient(x), torch.autograd.grad(problem.data_term(x).sum(), x)[0])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("t", [0.01, 1, 1000])
def test_data_prox_meets_its_optimality_condition(fourier_problem, shape, t):
    problem, truth = fourier_problem(shape, dtype=torch.float64)
    v = torch.rand_like(truth)
    x = problem.data_prox(v, t)
    residual = problem.operator.adjoint(problem.operator.forward(x) - problem.observed)
    assert (x - v + t * residual).abs().max() < 1e-6 * (1 + t)


@pytest.mark.parametrize("shape", SHAPES)
def test_divergence_is_minus_the_adjoint_of_the_gradient(shape):
    x = torch.randn(2, 3, *shape).double()
    field = [torch.randn_like(x) * (part != 0) for part in gradient(x)]
    inner = sum((a * b).sum() for a, b in zip(gradient(x), field, strict=True))
    torch.testing.assert_close(inner, -(x * divergence(*field)).sum())


def test_tv_of_a_step_edge_is_its_length_times_its_height():
    x = torch.zeros(1, 1, 10, 8)
    x[..., 3:] = 0.5
    assert isotropic_tv(x).item() == 5


def test_a_large_transform_is_scaled_once(request):
    """torch's own scaling goes wrong at this size on two threads."""
    threads = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(threads))
    torch.set_num_threads(2)
    x = torch.rand(1, 1, 2048, 2048)
    operator = MaskedFourier(torch.ones(2048, 2048))
    assert operator.forward(x)[0, 0, 0, 0].real.item() == pytest.approx(2048 * x.mean().item(), rel=1e-4)
    for restored in operator.adjoint(operator.forward(x)), operator.normal(x):
        assert (restored - x).abs().max() < 1e-4
