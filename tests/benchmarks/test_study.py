import pandas as pd
import pytest
import torch

from benchmarks import study
from benchmarks.reporting import figures
from benchmarks.store import load_run
from lprox.diagnostics import jacobian_norm


def test_the_jacobian_norm_of_a_linear_map_is_its_largest_singular_value():
    matrix = torch.randn(9, 9)
    estimate = jacobian_norm(lambda x: matrix @ x, torch.ones(9), steps=200)
    assert estimate == pytest.approx(torch.linalg.matrix_norm(matrix, 2).item(), rel=1e-3)


def test_the_study_writes_its_tables_and_figures(tmp_path, write_images):
    images, out = write_images(tmp_path / "images", ["a.png"]), tmp_path / "out"
    assert study.main(["berk2023", "--data", str(images), "--cases", "2", "--horizon", "150", "--out", str(out)]) == 0
    assert {"fig1.pdf", "fig2.pdf", "fig3.pdf"} <= {path.name for path in (out / "figures").iterdir()}
    psnr = load_run(out).summary.groupby("method").psnr.mean()
    table = pd.read_csv(out / "table1.csv").set_index("image")
    assert table.ADPG["mean"] == pytest.approx(psnr["adpg:momentum=0"], abs=0.005)
    measured = pd.read_csv(out / "measurements.csv")
    assert list(measured.method) == ["adpg", "adpg", "adpg-ridge", "adpg-ridge"]
    assert measured.gap.between(0, 0.5).all()
    assert (measured.prox_solve_bound < measured.prox_error).all()
    assert (measured.minimiser_drift < measured.distance).all()
    plateau = pd.read_csv(out / "convergence.csv").set_index("method").plateau_iteration
    assert plateau["adpg-ridge"] < plateau["agd-ridge"]


def test_the_papers_values_stand_beside_ours(public_data, tmp_path):
    assert study.main(["berk2023", "--cases", "1", "--horizon", "2", "--out", str(tmp_path)]) == 0
    table = pd.read_csv(tmp_path / "table1.csv")
    assert table["zero-filled"][0] == "20.22 (20.22)"
    assert table.ADPG[0].endswith("(22.65)")


def test_the_talks_experiments_run_offline(tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "save_figure", lambda figure, stem: stem.with_suffix(".png").touch())
    assert study.main(["tang2023", "--data", "builtin", "--cases", "1", "--horizon", "50", "--out", str(tmp_path)]) == 0
    winners = pd.read_csv(tmp_path / "winners.csv").set_index(["experiment", "after"])
    gaps = load_run(tmp_path / "long-inpaint").summary.set_index("method").gap
    assert winners.classical_gap["long-inpaint", "50 steps"] == pytest.approx(gaps["pdhg"])
    assert (winners.winner["long-inpaint", "10 steps"], winners.winner["long-inpaint", "50 steps"]) == (
        "learned",
        "classical",
    )
    assert {"toy.png", "extensions-ct-inconsistency-iteration.png"} <= {
        p.name for p in (tmp_path / "figures").iterdir()
    }
