"""A folder of Parquet files, left where it is and fitted through Dask."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...em.core.errors import InputError
from ...em.data.distributed import prepare_distributed
from ...em.data.observations import Observations
from ...em.mixture.specification import Specification
from ...em.search.long_tables import longest_whole_search
from ..core.facts import Facts
from ..core.settings import SETTINGS


def require_dask() -> None:
    if not (find_spec("dask") and find_spec("distributed")):
        raise InputError('This needs Dask. Install mixlens with its extra: "mixlens[dask]".')


@dataclass(frozen=True)
class ParquetFolder:
    frame: Any
    n_rows: int
    sample: pd.DataFrame  # from which columns are chosen, and rows are shown

    @classmethod
    def open(cls, path: str, seed: int) -> ParquetFolder:
        require_dask()
        import dask.dataframe as dd

        try:
            frame = dd.read_parquet(Path(path).resolve())
            n_rows = len(frame)
        except (OSError, ValueError) as error:
            raise InputError(f"{path} cannot be read as Parquet ({error}). Check it.") from None
        share = SETTINGS.reading.sampled_rows / max(n_rows, 1)
        sample = frame.sample(frac=share, random_state=seed) if share < 1 else frame
        return cls(frame, n_rows, sample.compute().reset_index(drop=True))

    def prepared(
        self,
        spec: Specification,
        names: list[str],
        weight_column: str | None,
        resolution: Any,
        rng: np.random.Generator,
    ) -> Observations:
        row_weights = None if weight_column is None else self.frame[weight_column]
        most_held = longest_whole_search(spec)
        return prepare_distributed(
            self.frame[names], row_weights, names, resolution, most_held, rng
        )

    def facts(self, data: Observations) -> Facts:
        """Those that a sample would get wrong."""
        return {
            "n_rows": data.n_rows,
            "total_weight": None if data.row_weights is None else data.total_weight,
            "empty_rows": data.n_empty,
            "zero_weight_rows": self.n_rows - data.n_rows - data.n_empty,
            "missing_cells": round(data.n_columns * data.total_weight - data.observed_weight.sum()),
        }

    def notes(self) -> list[str]:
        if len(self.sample) == self.n_rows:
            return []
        return [
            "The fit uses every row. Figures, per-row results and class agreement use a random "
            f"{len(self.sample):,} of them."
        ]
