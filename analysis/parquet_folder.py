"""A folder of Parquet files, left where it is and fitted through Dask."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ..em.data import Data
from ..em.distributed import prepare_distributed
from ..em.errors import InputError
from ..em.forms import Form
from ..em.sketch import sketch_size
from .dataset import Dataset

_SAMPLE_ROWS = 20_000


def require_dask() -> None:
    if not (find_spec("dask") and find_spec("distributed")):
        raise InputError('This needs Dask. Install mixlens with its extra: "mixlens[dask]".')


def open_folder(
    options: Any, choose: Callable[[Any], Dataset], resolution: Any
) -> tuple[Data, Dataset, dict[str, Any], list[str]]:
    """The data, a sample of its rows, facts about all of it, and a note on the sample."""
    require_dask()
    import dask.dataframe as dd

    try:
        frame = dd.read_parquet(Path(options.file).resolve())
        n = len(frame)
    except (OSError, ValueError) as error:
        raise InputError(f"{options.file} cannot be read as Parquet ({error}). Check it.") from None
    share = min(_SAMPLE_ROWS / max(n, 1), 1.0)
    sample = frame.sample(frac=share, random_state=options.seed) if share < 1 else frame
    dataset = choose(sample.compute().reset_index(drop=True))
    weights = None if options.weights is None else frame[options.weights]
    size = 2 * sketch_size(Form.named(options.form), options.k, len(dataset.names))
    rng = np.random.default_rng(options.seed)
    data = prepare_distributed(frame[dataset.names], weights, dataset.names, resolution, size, rng)
    facts = {
        **dataset.summary(),
        "n_rows": data.size,
        "total_weight": None if weights is None else data.total,
        "empty_rows": data.n_empty,
        "zero_weight_rows": n - data.size - data.n_empty,
        "missing_cells": round(data.d * data.total - data.observed.sum()),
    }
    note = (
        f"The fit uses every row. Figures, per-row results and class agreement use a random "
        f"{len(dataset.values):,} of them."
    )
    return data, dataset, facts, [note] * (share < 1)
