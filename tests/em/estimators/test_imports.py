"""Importing costs only what is used."""

import subprocess
import sys


def test_em_loads_lazily_and_does_not_import_the_bayesian_stack():
    code = (
        "import sys, mixlens.em; assert 'numpy' not in sys.modules;"
        "from mixlens.em import EMMixture, em_paths;"
        "assert not {'pymc', 'arviz', 'xarray', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
