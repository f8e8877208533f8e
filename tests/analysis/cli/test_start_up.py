"""A command imports only what it needs, since importing is most of its time."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("mixlens.analysis.cli.app", {"numpy"}),
        ("mixlens.analysis.cli.commands", {"pymc", "arviz", "xarray", "matplotlib"}),
    ],
)
def test_heavy_packages_wait_until_they_are_used(module, unwanted):
    program = f"import sys, {module}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not unwanted & set(imported)
