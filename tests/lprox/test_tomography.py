import pytest
import torch
from torch.nn import functional as F

from lprox.problems import InverseProblem
from lprox.tomography import Projection, padding, physics, simulate

CPU = torch.device("cpu")
every_shape = pytest.mark.parametrize("shape", [(32, 32), (21, 30)])


@every_shape
def test_projection_and_fbp_are_deepinvs(shape):
    operator, x = Projection(shape, 12, CPU), torch.rand(2, 1, *shape)
    left, _, top, _ = margins = padding(shape)
    padded = F.pad(x, margins)
    peer = physics(padded.shape[-1], 12, CPU)
    sinogram = peer.A(padded)
    torch.testing.assert_close(operator.norm * operator.forward(x), sinogram, atol=1e-4, rtol=0)
    fbp = peer.fbp(sinogram)[..., top : top + shape[0], left : left + shape[1]]
    torch.testing.assert_close(operator.direct(sinogram / operator.norm), fbp, atol=1e-4, rtol=0)


@every_shape
def test_adjoint_norm_and_prox(shape):
    operator, x = Projection(shape, 12, CPU), torch.randn(1, 1, *shape)
    y = torch.randn_like(operator.forward(x))
    torch.testing.assert_close((operator.forward(x) * y).sum(), (x * operator.adjoint(y)).sum(), atol=1e-4, rtol=0)
    matrix = operator.forward(torch.eye(x.numel()).view(-1, 1, *shape)).flatten(1)
    assert torch.linalg.matrix_norm(matrix, 2).item() == pytest.approx(1, abs=1e-4)
    problem = InverseProblem(operator, y, 0)
    prox = problem.data_prox(x, 5.0)
    assert (prox - x + 5 * problem.data_gradient(prox)).norm() < 2e-3 * x.norm()


def test_the_fine_simulation_gives_the_chords_of_a_disc_off_centre():
    rows, columns = torch.meshgrid(*((torch.arange(2 * n) + 0.5) / 2 - n / 2 for n in (40, 48)), indexing="ij")
    fine = (torch.hypot(rows + 3, columns - 5) < 12).float()[None, None]
    sinogram = simulate(fine, 6)
    offset = torch.arange(sinogram.shape[2]) + 0.5 - padding((40, 48))[0] - 24 - 5
    assert (sinogram[0, 0, :, 0] - 2 * (144 - offset**2).relu().sqrt()).abs().mean() < 0.1
    operator = Projection((40, 48), 6, CPU)
    assert 1e-4 < (operator.norm * operator.forward(F.avg_pool2d(fine, 2)) - sinogram).norm() / sinogram.norm() < 0.02
