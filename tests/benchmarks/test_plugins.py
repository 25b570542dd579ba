import hashlib
import json
import os
from pathlib import Path

import deepinv
import numpy as np
import pytest
import torch

from benchmarks import api, check, run
from lprox.black_box import black_box
from lprox.errors import InputError
from lprox.learned import Learned
from lprox.method import METHODS
from lprox.networks.foreign import register_denoiser
from lprox.operators import PixelMask
from lprox.optimiser import Optimiser
from lprox.options import option
from lprox.problems import InverseProblem
from lprox.reconstructor import Reconstructor
from lprox.solve import solve
from tasks.denoise import Denoise
from tasks.task import TASKS

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


@pytest.fixture(autouse=True)
def empty_folder(plugins, tmp_path, monkeypatch, write_images):
    monkeypatch.chdir(tmp_path)
    write_images(tmp_path / "images")
    write_images(tmp_path / "others", ["c.png", "d.png", "e.png"], seed=5)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_every_example_passes_the_checks(path):
    assert len(api.check_plugin(path)) >= 3


def test_a_new_optimiser_of_15_lines_is_tuned_and_compared():
    plugin = EXAMPLES / "heavy_ball.py"
    assert len(plugin.read_text().splitlines()) <= 15
    tuned = api.tune("denoise", "heavy-ball", data="others", plugin=plugin, budget=30)
    results = api.run("denoise", ["heavy-ball", "gd:decay=1,power=0"], data="images", plugin=plugin, tuned=tuned)
    gaps = results.summary.groupby("method").gap.mean()
    assert gaps["heavy-ball"] < gaps["gd:decay=1,power=0"]
    assert len(results.curves) == 2 * 2 * 11
    assert results.record["plugins"] == {str(plugin): hashlib.sha256(plugin.read_bytes()).hexdigest()}


def test_a_plugins_optimiser_brings_its_rivals_into_a_default_run():
    summary = api.run("mri", data="images", cases=1, iters=1, plugin=EXAMPLES / "heavy_ball.py").summary
    assert {"heavy-ball", "gd", "tv"} <= set(summary.method)


def test_an_installed_package_registers_through_its_entry_point(python, tmp_path):
    (tmp_path / "site/mine-1.2.dist-info").mkdir(parents=True)
    (tmp_path / "site/mine-1.2.dist-info/METADATA").write_text("Name: mine\nVersion: 1.2\n")
    (tmp_path / "site/mine-1.2.dist-info/entry_points.txt").write_text("[lprox.plugins]\nmine = mine\n")
    (tmp_path / "site/mine.py").write_text(
        "".join((EXAMPLES / n).read_text() for n in ("heavy_ball.py", "logistic.py"))
    )
    script = "from benchmarks import api; api.run('logistic', 'heavy-ball', cases=1, out='out')"
    python("-c", script, env=os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), str(ROOT)])})
    results = api.load_run("out")
    assert (list(results.summary.status), results.record["plugins"]) == (["ok"], {"mine": "1.2"})


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (None, "cannot read the plugin"),
        ("x = (", "SyntaxError"),
        ("\nimport no_such_module", "no_such_module' (p.py, line 2)"),
        ("from lprox.black_box import black_box\nblack_box('tv')(lambda y: y)", "name 'tv' is taken"),
        ("from tasks.physics import physics_task\nphysics_task('t')(lambda sigma=2: 0)", "sigma has another meaning"),
        ("from lprox.black_box import black_box\nblack_box('f')(lambda y, maks: y)", "did you mean 'mask'"),
    ],
)
def test_a_bad_plugin_gets_one_line(capsys, code, message):
    if code:
        Path("p.py").write_text(code)
    assert run.main(["--task", "lsq", "--plugin", "p.py"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_failing_cell_names_the_plugins_line():
    Path("helper.py").write_text("ZERO = 0")
    Path("p.py").write_text(
        "from helper import ZERO\nfrom lprox.black_box import black_box\nblack_box('f')(lambda y: 1 / ZERO)"
    )
    (message,) = api.run("denoise", "f", data="images", cases=1, plugin="p.py").summary.message
    assert message == "ZeroDivisionError: division by zero (p.py, line 3)"


def test_a_black_box_gets_copies_of_what_it_names_and_its_options():
    @black_box("fill")
    def fill(y, mask, noise, *, value=0.25, iters=3):
        assert (y.shape, mask.shape, noise, iters) == ((1, 33, 40), (1, 33, 40), np.float32(0.05), 7)
        y[mask == 0] = value
        return y[0].astype(np.float64)

    results = api.run("inpaint", ["fill:value=0.5", "zero-filled"], data="images", iters=7)
    arrays = results.instance("a")
    np.testing.assert_array_equal(
        results.solution("a", "fill:value=0.5"), np.where(arrays["mask"], arrays["observed"], 0.5)
    )
    np.testing.assert_array_equal(results.solution("a", "zero-filled"), arrays["observed"])


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda y: y[:, 1:], "shape"), (lambda y: None, "floats"), (lambda y: (255 * y).astype(np.uint8), "uint8")],
)
def test_a_black_box_that_returns_no_such_image_fails(function, message):
    black_box("f")(function)
    (row,) = api.run("denoise", "f", data="images", cases=1).summary.itertuples()
    assert row.status == "failed"
    assert message in row.message


def test_a_whole_number_is_tuned_as_one():
    @black_box("box")
    def box(problem, radius: int = option(default=0, search=(0, 6))):
        return torch.nn.functional.avg_pool2d(problem.start(), 2 * radius + 1, 1, radius, count_include_pad=False)

    tuned = api.tune("denoise:sigma=0.1", "box", data="others")
    assert json.loads(tuned.read_text())["methods"]["box"]["settings"] == {"radius": 1}


def test_a_method_that_changes_the_data_fails_and_harms_no_other():
    black_box("vandal")(lambda problem: problem.observed.zero_())
    alone, after = (api.run("denoise", m, data="images", cases=1).summary for m in ("tv", ["vandal", "tv"]))
    assert list(after.status) == ["failed", "ok"]
    assert after.psnr[1] == alone.psnr[0]


@pytest.mark.parametrize(
    ("step", "fault"),
    [
        (lambda p, s: s.advance(s.x + torch.rand(())), "determinism"),
        (lambda p, s: s.advance(s.x - p.subgradient(s.x) / p.subgradient(s.x).norm()), "independence of the batch"),
        (lambda p, s: s.advance(s.x.mul_(0.9)), "inputs left unchanged"),
    ],
)
def test_the_checks_catch_a_faulty_method(capsys, step, fault):
    METHODS.register("faulty")(type("Faulty", (Optimiser,), {"step": staticmethod(step)}))
    with pytest.raises(AssertionError, match=f"{fault}: FAILED"):
        api.check_method("faulty")
    assert check.main([]) == 1
    assert f"faulty: {fault}: FAILED" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("members", "fault"),
    [
        ({"adjoint": lambda self, y: y.roll(1, -1)}, "Aᵀy"),
        (dict.fromkeys(["forward", "adjoint"], lambda self, x: 2 * x) | {"normal": lambda self, x: 4 * x}, "at most 1"),
        ({"direct": lambda self, y: y}, "not a copy"),
    ],
)
def test_the_checks_catch_a_faulty_operator(members, fault):
    operator = type("Wrong", (PixelMask,), members)(torch.ones(()))
    TASKS.register("faulty")(type("Faulty", (Denoise,), {"operator": lambda self, batch: operator}))
    with pytest.raises(AssertionError, match=fault):
        api.check_task("faulty", "images")


@pytest.mark.parametrize("task", ["denoise", "logistic"])
def test_a_learned_optimiser_is_skipped_then_trained_then_run(task):
    plugin = [EXAMPLES / "learned_steps.py", EXAMPLES / "logistic.py"]
    data, others = ("images", "others") if task == "denoise" else ("builtin", "builtin")
    (message,) = api.run(task, "learned-steps", data=data, cases=1, plugin=plugin).summary.message
    assert f"python -m benchmarks.train learned-steps --task {task}" in message
    weights = api.train("learned-steps:steps=40,checks=2,patch=16,learning_rate=0.2", task=task, data=others)
    methods = [f"learned-steps:weights={weights}", "gd:rate=0.0183,decay=1,power=0"]
    learned, untrained = api.run(task, methods, data=data, cases=1).summary.objective
    assert learned < untrained


@pytest.mark.parametrize("task", ["mri", "ct", "deblur"])
def test_a_learned_reconstructor_trains_on_any_image_task(task):
    @METHODS.register("unrolled")
    class Unrolled(Learned, Reconstructor):
        iters: int = 2
        width: int = 4

        def build(self):
            return torch.nn.Sequential(
                torch.nn.Conv2d(1, self.width, 3, padding=1), torch.nn.Conv2d(self.width, 1, 1), torch.nn.Dropout(0.01)
            )

        def step(self, problem, state):
            return state.advance(state.x - problem.data_gradient(state.x) + self.network(state.x))

    api.load_plugin(EXAMPLES / "deblur.py")
    spec = "unrolled:steps=30,checks=3,patch=16,width=3,learning_rate=0.05"
    weights, again = (api.train(spec, task=task, data="others", out=out) for out in "ab")
    assert all(
        map(
            torch.equal,
            *(METHODS.create(f"unrolled:width=3,weights={w}").network.parameters() for w in (weights, again)),
        )
    )
    first, *_, last = np.loadtxt("a/validation.csv", delimiter=",", skiprows=1)[:, -1]
    assert last > first
    assert api.run(task, f"unrolled:width=3,weights={weights}", data="images").succeeded
    with pytest.raises(InputError, match=r"does not fit.*width=3"):
        METHODS.create(f"unrolled:weights={weights}")


class Shrink(torch.nn.Module):
    def forward(self, x, sigma):
        return x / (1 + sigma)


class Flagged(torch.nn.Module):
    def forward(self, x, residual=False):
        return 0 * x if residual else x


def identity(channels):
    layer = torch.nn.Conv2d(channels, channels, 1, bias=False)
    torch.nn.init.dirac_(layer.weight)
    return layer


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("make", [Shrink, Flagged, identity(1), lambda: identity(3)])
def test_a_torch_module_is_a_prior_for_grey_and_colour(make, channels):
    register_denoiser("mine")(make)
    problem = InverseProblem(PixelMask(torch.ones(())), torch.rand(2, channels, 9, 12), torch.tensor([0.1, 0.2]))
    expected = problem.observed / (1 + problem.level * (make is Shrink))
    torch.testing.assert_close(solve("denoised:denoiser=mine,strength=1", problem).x, expected)


@pytest.mark.parametrize(
    "make",
    [
        lambda: deepinv.models.TVDenoiser(n_it_max=5),
        deepinv.models.MedianFilter,
        lambda: deepinv.models.DnCNN(depth=3, pretrained=None),
        lambda: deepinv.models.DRUNet(1, 1, nc=(4, 4, 4, 4), nb=1, pretrained=None),
    ],
)
def test_a_deepinv_denoiser_is_a_prior_that_keeps_no_state(make):
    register_denoiser("theirs")(make)
    assert len(api.check_method("pnp-hqs:denoiser=theirs")) == 3


def test_all_tasks_means_those_that_take_the_data():
    assert list(api.run("all", "zero-filled", data="images", cases=1).summary.task) == [
        "mri",
        "denoise",
        "inpaint",
        "ct",
    ]


def test_a_wrong_keyword_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean '--cases'"):
        api.run("lsq", case=1)
