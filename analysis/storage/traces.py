"""Other people's draws, in the files that their samplers write."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import xarray as xr

from ...em.core.errors import InputError
from ..input.stan_csv import is_stan_csv, read_stan_csv
from .netcdf import open_tree


def read_trace(source: str | PathLike | Sequence[str | PathLike]) -> xr.DataTree:
    """Read a sampler's draws, for `relabel` or `compare`.

    Parameters
    ----------
    source : str, path, or list of them
        One ArviZ NetCDF file; or CmdStan's CSV files, one for each chain, or their folder.

    Returns
    -------
    trace : xarray.DataTree

    Examples
    --------
    >>> from pathlib import Path
    >>> from mixlens.analysis import read_trace
    >>> _ = Path("chain.csv").write_text("lp__,mu.1,mu.2\\n-3.5,0.1,4.2\\n-3.1,0.3,3.9\\n")
    >>> read_trace("chain.csv")["posterior"]["mu"].shape
    (1, 2, 2)
    """
    paths = [source] if isinstance(source, str | PathLike) else source
    files = [Path(path) for path in paths]
    if len(files) == 1 and files[0].is_dir():
        files = sorted(filter(is_stan_csv, files[0].glob("*.csv")))
    if files and all(map(is_stan_csv, files)):
        return read_stan_csv(files)
    if len(files) != 1 or (files[0].suffix == ".csv" and files[0].is_file()):
        raise InputError(
            "Give one NetCDF file, or CmdStan's CSV files, whose first column is lp__. "
            f"Got: {', '.join(map(str, paths)) or 'nothing'}."
        )
    return open_tree(files[0])
