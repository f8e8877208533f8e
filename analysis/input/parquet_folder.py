"""A folder of Parquet files, left where it is and fitted through Dask."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...em.core.errors import InputError
from ...em.core.settings import SETTINGS as EM_SETTINGS
from ...em.data.distributed import prepare_distributed
from ...em.data.observations import Observations
from ...em.data.oddities import Tally, bulk_of
from ...em.data.recording import Recording
from ...em.mixture.specification import Specification
from ...em.search.long_tables import longest_whole_search
from ..core.facts import Facts
from ..core.settings import SETTINGS
from .dataset import Dataset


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
        self, spec: Specification, sample: Dataset, recording: Recording, rng: np.random.Generator
    ) -> Observations:
        """Every row, with the columns, codes and limits that were found in the sample."""
        frame, names, weights = self.frame[sample.names], sample.names, sample.weight_column
        for name, codes in sample.codes.items():
            frame = frame.assign(**{name: frame[name].mask(frame[name].isin(codes))})
        row_weights = None if weights is None else self.frame[weights]
        data = prepare_distributed(
            frame, row_weights, names, recording, longest_whole_search(spec), rng
        )
        if data.sampling_weights and row_weights is not None:  # scaled as the sample's were
            scaled = row_weights / data.unit_weight
            data = prepare_distributed(
                frame, scaled, names, recording, longest_whole_search(spec), rng
            )
        return data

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


def has_gross_values(data: Observations) -> bool:
    """Whether any value lies far outside the bulk of the rows that are held."""
    low, high = np.transpose([bulk_of(Tally.of(column)) for column in data.values.T])
    (least, greatest), margin = data.extremes(), EM_SETTINGS.oddities.gross_gap * (high - low)
    return bool(((least < low - margin) | (greatest > high + margin)).any())
