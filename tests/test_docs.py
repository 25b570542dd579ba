import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def example(page):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)
    return code


def test_the_python_example_recovers_its_image():
    names = {}
    exec(example("running.md"), names)
    assert (names["result"].x - names["image"]).abs().mean() < 0.005


def test_the_example_method_runs_on_a_task(python, tmp_path):
    arguments = ["--task", "lsq", "--method", "heavy-ball", "--out", str(tmp_path)]
    script = f"{example('development.md')}\nfrom benchmarks.run import main\nraise SystemExit(main({arguments}))"
    (gap,) = re.findall(r"heavy-ball +(\S+)", python("-c", script, cwd=ROOT))
    assert float(gap) < 0.05


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        if heading:
            assert f"# {heading.replace('-', ' ')}\n" in linked.read_text(encoding="utf-8").lower()
