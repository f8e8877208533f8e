"""Data frames as NetCDF groups. Columns go by position, since NetCDF cannot take every name."""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr


def as_json(value: Any) -> str:
    return json.dumps(value, default=lambda each: np.asarray(each).tolist())


def from_frame(frame: pd.DataFrame) -> xr.Dataset:
    arrays, dtypes = {}, [str(dtype) for dtype in frame.dtypes]
    for j, (_, cells) in enumerate(frame.items()):
        if cells.dtype.kind not in "biuf":
            codes, levels = pd.factorize(cells)
            arrays[f"c{j}"] = ("item", codes)
            level_bytes = np.frombuffer(as_json(list(levels)).encode(), "u1")
            arrays[f"c{j}_levels"] = (f"c{j}_byte", level_bytes)
        elif isinstance(cells.dtype, np.dtype):
            arrays[f"c{j}"] = ("item", cells.to_numpy())
        else:  # nullable
            arrays[f"c{j}"] = ("item", cells.to_numpy(float, na_value=np.nan))
    attrs = {"columns": as_json(list(frame.columns)), "dtypes": as_json(dtypes)}
    return xr.Dataset(arrays, attrs=attrs)


def to_frame(node: xr.DataTree) -> pd.DataFrame:
    names, dtypes = (json.loads(node.attrs[key]) for key in ("columns", "dtypes"))
    columns = {}
    for j, (name, dtype) in enumerate(zip(names, dtypes, strict=True)):
        values = node[f"c{j}"].values
        if f"c{j}_levels" in node:
            levels = json.loads(node[f"c{j}_levels"].values.tobytes())
            values = np.array([*levels, None], dtype=object)[values]
        columns[name] = pd.Series(values).astype(dtype)
    return pd.DataFrame(columns)
