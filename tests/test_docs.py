"""The manual's code runs, and so does each study."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_python_examples_run(page, tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    (tmp_path / "example.py").write_text("\n".join(blocks))
    subprocess.run([sys.executable, "example.py"], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    "study",
    ["peanut", "label_switching 2", "calibration 2", "beyond_iris", "bench causes --count 1"],
)
def test_studies_run(study, tmp_path):
    name, *arguments = study.split()
    command = [sys.executable, "-m", f"mixlens.analysis.scripts.{name}", *arguments]
    assert len(subprocess.check_output(command, cwd=tmp_path).splitlines()) > 4
