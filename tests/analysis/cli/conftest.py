import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from mixlens.analysis.cli import main
from samples import PETALS, SPECIES


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(PETALS, columns=["length", "width"]).assign(
        kind=np.take(list("abc"), SPECIES)
    ).to_csv("petals.csv")

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["mixlens", *map(str, arguments)])
        with warnings.catch_warnings(), pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or 0, *capfd.readouterr()

    return call
