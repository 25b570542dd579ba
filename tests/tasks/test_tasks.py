import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from sklearn.svm import SVC

from benchmarks.checks import check_task
from benchmarks.settings import Tuned
from lprox.errors import InputError
from lprox.method import METHODS
from lprox.objectives import SVMObjective
from lprox.solve import solve
from tasks import optima
from tasks.task import TASKS

CPU = torch.device("cpu")
IMAGE_TASKS = ["mri", "denoise", "inpaint", "ct"]


@pytest.fixture(scope="module")
def first(tmp_path_factory, write_images):
    """The first test instance of a task, on a small image where it takes one."""
    folder = write_images(tmp_path_factory.mktemp("images"), ["a.png"])

    def build(spec, seed=0):
        data = str(folder) if spec.partition(":")[0] in IMAGE_TASKS else "builtin"
        return TASKS.create(spec).cases(data, "test")[0].build(seed, CPU)

    return build


@pytest.mark.parametrize("task", TASKS.names())
def test_the_generic_checks(task):
    assert [finding.fault for finding in check_task(task)] == [None] * 5


@pytest.mark.parametrize("task", TASKS.names())
def test_instances_follow_their_seed(first, task):
    one, again, other = (first(task, seed).arrays["observed"] for seed in (1, 1, 2))
    assert (one == again).all()
    assert (one != other).any()


@pytest.mark.parametrize("task", TASKS.names())
def test_builtin_splits_are_apart(task):
    cases = [TASKS.create(task).cases("builtin", split)[:6] for split in ("train", "validation", "test")]
    splits = [{case.origin.fingerprint for case in group} for group in cases]
    assert all(splits)
    assert len(set.union(*splits)) == sum(map(len, splits))


@pytest.mark.parametrize("task", [*TASKS.names(), "mri:mask=cartesian,rate=0.1", "inpaint:missing=0.9,lam=0.01"])
def test_the_certificate_is_tight_and_below_a_long_run(first, task):
    instance = first(task)
    (lower, upper), problem = instance.optimum, instance.objective
    span = problem.objective(problem.start()).item() - lower
    reached = problem.objective(solve(METHODS.create("pdhg:iters=3000,rate=0.1"), problem).x).item()
    assert 0 <= upper - lower <= 1e-6 * span
    assert lower <= reached < lower + 1e-3 * span
    assert instance.gap(problem.start()).item() == pytest.approx(1)


@pytest.mark.parametrize("task", ["denoise", "inpaint", "mri"])
def test_the_tv_optimum_agrees_with_a_quadratic_program(tmp_path, write_images, task):
    write_images(tmp_path, ["a.png"], shape=(8, 8))
    instance = TASKS.create(task).cases(str(tmp_path), "test")[0].build(0, CPU)
    problem = instance.objective
    differences = problem.lift(torch.eye(64).view(64, 1, 8, 8)).movedim(1, -1).reshape(-1, 64).double().numpy()
    differences = differences[differences.any(1)]
    slack = np.eye(len(differences))
    rows = np.block([[differences, slack], [-differences, slack]])

    def value_and_gradient(u):
        x = torch.tensor(u[:64]).view(1, 1, 8, 8)
        gradient = np.concatenate([problem.data.data_gradient(x).flatten(), np.full(len(slack), problem.lam)])
        return problem.data.data_term(x).item() + problem.lam * u[64:].sum(), gradient

    constraint = {"type": "ineq", "fun": lambda u: rows @ u, "jac": lambda u: rows}
    found = minimize(value_and_gradient, np.zeros(rows.shape[1]), jac=True, constraints=constraint, tol=1e-12)
    assert instance.optimum.lower == pytest.approx(found.fun, rel=1e-4)


def test_optima_are_cached_by_their_data_and_weight(first, monkeypatch):
    expected = first("denoise").optimum
    monkeypatch.setattr(optima, "tv_optimum", lambda problem: optima.Optimum(-1, -1))
    assert first("denoise").optimum == expected
    assert first("denoise:lam=0.123").optimum == first("denoise", seed=77).optimum == (-1, -1)


@pytest.mark.parametrize("cost", [0.001, 1, 30])
@pytest.mark.parametrize("separable", [True, False])
def test_the_svm_optimum_agrees_with_scikit_learn(first, cost, separable):
    arrays = first("svm").arrays
    features, labels = arrays["observed"], arrays["labels"]
    if not separable:
        features = features[:, :4] / 4
    fitted = SVC(C=cost, kernel="linear", tol=1e-9).fit(features, labels)
    x = torch.tensor(np.append(fitted.coef_, fitted.intercept_))[None]
    problem = SVMObjective(torch.tensor(features)[None], torch.tensor(labels)[None], cost, x.float())
    lower, upper = optima.svm_optimum(problem)
    assert lower <= problem.objective(x).item()
    assert lower == pytest.approx(np.abs(fitted.dual_coef_).sum() - np.square(fitted.coef_).sum() / 2, rel=1e-4)
    assert upper == pytest.approx(lower, rel=1e-6)


def test_svm_accuracy_is_on_digits_that_the_problem_does_not_hold(first):
    instance = first("svm")
    arrays, x = instance.arrays, solve(METHODS.create("pdhg:iters=500,rate=0.3"), instance.objective).x
    assert not {row.tobytes() for row in arrays["observed"]} & {row.tobytes() for row in arrays["held_out"]}
    right = np.sign(arrays["held_out"] @ x[0, :-1].numpy() + x[0, -1].item()) == arrays["held_out_labels"]
    assert instance.metrics(x)["accuracy"].item() == pytest.approx(right.mean())
    assert right.mean() > 0.8


def test_inpainting_drops_a_fifth_of_the_pixels_in_every_channel():
    arrays = TASKS.create("inpaint").cases("builtin", "test")[0].build(0, CPU).arrays
    assert arrays["mask"].shape[0] == 3
    assert (arrays["mask"] == arrays["mask"][0]).all()
    assert arrays["mask"].mean() == pytest.approx(0.8, abs=1e-4)
    assert (arrays["observed"] - arrays["mask"] * arrays["truth"]).std() == pytest.approx(0.05, rel=0.02)


def test_ct_noise_is_a_tenth_of_the_mean_sinogram():
    clean, noisy = (
        TASKS.create(spec).cases("builtin", "test")[0].build(0, CPU).arrays for spec in ("ct:noise=0", "ct")
    )
    assert noisy["truth"].shape == noisy["observed"].shape == (1, 128, 128)
    assert (noisy["sinogram"] - clean["sinogram"]).std() == pytest.approx(0.1 * abs(clean["sinogram"]).mean(), rel=0.03)


@pytest.mark.parametrize(
    ("spec", "data", "message"),
    [
        ("svm", "mnits", "did you mean 'mnist'"),
        ("svm:size=999", "builtin", "set size to that or less"),
        ("lsq", "mnist", "own data"),
    ],
)
def test_data_that_a_task_cannot_use(spec, data, message):
    with pytest.raises(InputError, match=message):
        TASKS.create(spec).cases(data, "test")


@pytest.mark.parametrize("task", TASKS.names())
@pytest.mark.parametrize("name", ["lmd", "lamd", "lmd-exact", "lamd-exact"])
def test_learned_methods_are_no_worse_after_2000_steps_than_after_10(first, task, name):
    instance = first(task)
    short, long = (solve(Tuned.for_task(task).create(name, iters), instance.objective).x for iters in (10, 2000))
    assert instance.gap(long) <= instance.gap(short) + 1e-12
