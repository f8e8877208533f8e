"""CmdStan's CSV files as a trace, through stanio, which is CmdStanPy's own reader."""

import re
from itertools import takewhile
from pathlib import Path

import numpy as np
import xarray as xr

from ...em.core.arrays import Array
from ...em.core.errors import InputError

# ArviZ's names for the sampler's statistics.
_STATISTICS = {
    "accept_stat": "acceptance_rate",
    "divergent": "diverging",
    "n_leapfrog": "n_steps",
    "stepsize": "step_size",
    "treedepth": "tree_depth",
}


def is_stan_csv(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return next((line for line in file if not line.startswith(b"#")), b"").startswith(b"lp__,")


def _n_warmup(path: Path) -> int:
    """How many of the draws are warm-up."""
    with path.open() as file:
        comments = "".join(takewhile(lambda line: line.startswith("#"), file))
    settings = dict(re.findall(r"(\w+) ?= ?(\S+)", comments))
    if settings.get("save_warmup") not in ("1", "true"):
        return 0
    return -(-int(settings.get("num_warmup", 0)) // int(settings.get("thin", 1)))


def _variables(header: str, draws: Array) -> dict[str, Array]:
    """Tuples and complex numbers, which NetCDF lacks, stay as one variable for each column."""
    from stanio import parse_header
    from stanio.reshape import VariableType

    found, columns = {}, header.split(",")
    for name, variable in parse_header(header).items():
        if variable.type == VariableType.SCALAR:
            found[name] = variable.extract_reshape(draws)
        else:
            found |= {columns[j]: draws[..., j] for j in variable.columns()}
    return found


def read_stan_csv(paths: list[Path]) -> xr.DataTree:
    """Each file is one chain."""
    from arviz_base import from_dict
    from stanio import read_csv

    try:
        header, draws = read_csv([str(path) for path in paths])
    except ValueError as error:
        raise InputError(
            f"The CmdStan files cannot be read ({error}). Give the finished chains of one run."
        ) from None
    draws = draws.reshape(len(paths), -1, header.count(",") + 1)
    n_warmup = _n_warmup(paths[0])
    if draws.shape[1] <= n_warmup:
        raise InputError(f"{paths[0]} has no draws after its warm-up. Let the run finish.")
    groups: dict[str, dict[str, Array]] = {}
    for prefix, part in (("", draws[:, n_warmup:]), ("warmup_", draws[:, :n_warmup])):
        for name, values in _variables(header, part).items() if part.size else ():
            group = "sample_stats" if name.endswith("__") else "posterior"
            if group == "sample_stats":
                name = _STATISTICS.get(name[:-2], name[:-2])
                values = values.astype(np.bool_) if name == "diverging" else values
            groups.setdefault(prefix + group, {})[name] = values
    return from_dict(groups, save_warmup=True)
