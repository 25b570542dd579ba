import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FORBIDDEN = {"lprox": {"tasks", "benchmarks", "pandas"}, "tasks": {"benchmarks", "pandas"}}


@pytest.mark.parametrize("package", FORBIDDEN)
def test_imports_run_one_way(package):
    imported = set()
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    assert "torch" in imported
    assert not imported & FORBIDDEN[package]


@pytest.mark.parametrize(
    ("code", "heavy"),
    [
        ("import benchmarks.run, benchmarks.train, benchmarks.tune, benchmarks.study", {"torch", "pandas"}),
        (
            "from lprox.method import METHODS; from tasks.task import TASKS; METHODS.names(); TASKS.names()",
            {"deepinv", "matplotlib", "pandas", "seaborn", "skimage"},
        ),
    ],
)
def test_heavy_libraries_load_only_on_use(python, code, heavy):
    assert not heavy & set(python("-c", f"{code}; import sys; print(*sys.modules)", cwd=ROOT).split())


def test_shipped_weights_stay_small():
    assert 0 < sum(path.stat().st_size for path in (ROOT / "lprox/weights").iterdir()) < 15e6
