"""result.nc: a whole comparison in one NetCDF file, with no pickle. See docs/format.md."""

import json
from dataclasses import asdict, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..em.errors import InputError
from ..em.estimator import EMMixture
from ..em.scaling import Scaling
from ..models.draws import Draws
from ..models.estimator import BayesianMixture
from ..models.inference_data import read_variables
from ..models.prior import Prior
from ..models.target import Target
from .dataset import Dataset
from .files import write_own_file
from .findings import Finding
from .result import Comparison

FORMAT_VERSION = 1


def _json(value: Any) -> str:
    return json.dumps(value, default=lambda each: np.asarray(each).tolist())


def _from_frame(frame: pd.DataFrame) -> xr.Dataset:
    """Columns are stored by position, since NetCDF cannot take every name."""
    arrays, dtypes = {}, [str(kind) for kind in frame.dtypes]
    for j, (_, cells) in enumerate(frame.items()):
        if cells.dtype.kind in "biuf":
            plain = isinstance(cells.dtype, np.dtype)
            arrays[f"c{j}"] = (
                "item",
                cells.to_numpy() if plain else cells.to_numpy(float, na_value=np.nan),
            )
        else:
            codes, levels = pd.factorize(cells)
            arrays[f"c{j}"] = ("item", codes)
            arrays[f"c{j}_levels"] = (
                f"c{j}_byte",
                np.frombuffer(_json(list(levels)).encode(), "u1"),
            )
    return xr.Dataset(
        arrays, attrs={"columns": _json(list(frame.columns)), "dtypes": _json(dtypes)}
    )


def _to_frame(node: xr.DataTree) -> pd.DataFrame:
    names, dtypes = (json.loads(node.attrs[key]) for key in ("columns", "dtypes"))
    columns = {}
    for j, (name, dtype) in enumerate(zip(names, dtypes, strict=True)):
        values = node[f"c{j}"].values
        if f"c{j}_levels" in node:
            levels = json.loads(node[f"c{j}_levels"].values.tobytes())
            values = np.array([*levels, None], dtype=object)[values]
        columns[name] = pd.Series(values).astype(dtype)
    return pd.DataFrame(columns)


def _settings(estimator: Any) -> dict[str, Any]:
    settings = {**estimator.get_params(deep=False), "n_jobs": None}
    if not isinstance(settings["random_state"], int | np.integer):
        settings["random_state"] = None
    if prior := settings.get("prior"):
        settings["prior"] = asdict(prior)
    return settings


def write_netcdf(result: Comparison, path: Path) -> None:
    dataset, em, bayes = result.dataset, result.em, result.bayes
    header = {
        "facts": result.facts,
        "findings": [[finding, finding.kind, finding.figure] for finding in result.findings],
        "notes": result.notes,
        "tables": list(result.tables),
        "empty_lines": dataset.empty_lines,
        "named": hasattr(em, "feature_names_in_"),
        "scaling": asdict(em._predictor.scaling),
        "em": {"settings": _settings(em), "n_iter": em.n_iter_, "n_empty": em.n_empty_rows_},
        "bayes": bayes and {"settings": _settings(bayes), "prior": asdict(bayes.prior_)},
    }
    axes = ("optimum", "component", "feature", "feature_bis")
    optima = {name: np.array(values) for name, values in em._optima.items()}
    data = {"values": (("row", "feature"), dataset.values)}
    if dataset.weights is not None:
        data["weights"] = (("row",), dataset.weights)  # type: ignore[assignment]
    groups = {
        "/": xr.Dataset(attrs={"mixlens_format": FORMAT_VERSION}),
        "mixlens": xr.Dataset(attrs={"header": _json(header)}),
        "mixlens/data": xr.Dataset(data),
        "mixlens/ids": _from_frame(dataset.ids),
        "mixlens/em": xr.Dataset({name: (axes[: x.ndim], x) for name, x in optima.items()}),
        **{f"mixlens/tables/{name}": _from_frame(table) for name, table in result.tables.items()},
    }
    if bayes is not None:
        groups |= {name: node.to_dataset() for name, node in bayes.idata_.children.items()}
    xr.DataTree.from_dict(groups).to_netcdf(path, engine="h5netcdf")


def open_tree(path: str | PathLike) -> xr.DataTree:
    """A NetCDF file, read whole into memory."""
    if not Path(path).is_file():
        raise InputError(f"Cannot read {path}: there is no such file. Check the path.")
    try:
        with xr.open_datatree(path, engine="h5netcdf") as tree:
            return tree.load()
    except (OSError, ValueError, KeyError, RuntimeError):
        raise InputError(
            f"{path} is not a NetCDF 4 file, or is cut off. Copy it again, or write it with "
            'engine="h5netcdf".'
        ) from None


def save(result: Comparison, path: str | PathLike) -> None:
    def is_ours(existing: Path) -> bool:
        try:
            with xr.open_dataset(existing, engine="h5netcdf") as root:
                return "mixlens_format" in root.attrs
        except (OSError, ValueError):
            return False

    write_own_file(path, partial(write_netcdf, result), is_ours)


def _load_posterior(
    tree: xr.DataTree, saved: dict, dataset: Dataset, scaling: Scaling
) -> BayesianMixture:
    settings = saved["settings"]
    bayes = BayesianMixture(
        **{**settings, "prior": settings["prior"] and Prior(**settings["prior"])}
    )
    target = Target.of(
        dataset.values, bayes.n_components, bayes.covariance_type, Prior(**saved["prior"]),
        scaling.resolution, dataset.weights, dataset.names,
    )  # fmt: skip
    target = replace(target, data=replace(target.data, scaling=scaling))
    mixtures, scales = read_variables(target, tree["posterior"])
    stats = {
        str(name): values.values.ravel() for name, values in tree["sample_stats"].data_vars.items()
    }
    labels = tree["relabelling"]["permutation"].values
    draws = Draws(
        len(labels),
        mixtures,
        scales,
        stats.pop("lp") - target.data.log_jacobian,
        labels.reshape(len(mixtures), -1),
        stats,
        {str(name): value.item() for name, value in tree["sample_stats"].attrs.items()},
    )
    bayes._adopt(target, draws, loaded=True)
    groups = {name: node.to_dataset() for name, node in tree.children.items() if name != "mixlens"}
    bayes.idata_ = xr.DataTree.from_dict(groups)
    return bayes


def _from_tree(tree: xr.DataTree) -> Comparison:
    own: Any = tree["mixlens"]
    header = json.loads(own.attrs["header"])
    facts, names = header["facts"], header["facts"]["columns"]
    tables = {name: _to_frame(own["tables"][name]) for name in header["tables"]}
    dataset = Dataset(
        own["data"]["values"].values,
        names,
        own["data"]["weights"].values if "weights" in own["data"] else None,
        tables["rows"].get("known_class"),
        _to_frame(own["ids"]),
        facts["left_out"],
        header["empty_lines"],
    )
    scaling = Scaling(**{name: np.array(values) for name, values in header["scaling"].items()})
    optima = {name: x.values if x.ndim == 1 else list(x.values) for name, x in own["em"].items()}
    em = EMMixture(**header["em"]["settings"])
    em._restore(optima, scaling, names, header["em"]["n_iter"], header["em"]["n_empty"])
    bayes = header["bayes"] and _load_posterior(tree, header["bayes"], dataset, scaling)
    for estimator in filter(None, (em, bayes) if header["named"] else ()):
        estimator._set_names(names)
    findings = [Finding(*parts) for parts in header["findings"]]
    return Comparison(dataset, em, bayes, tables, facts, findings, header["notes"])


def load(path: str | PathLike) -> Comparison:
    """Read a saved result, or the result.nc in an output folder. Nothing is refitted."""
    path = Path(path) / "result.nc" if Path(path).is_dir() else path
    tree = open_tree(path)
    found = tree.attrs.get("mixlens_format")
    if not isinstance(found, int | np.integer):
        raise InputError(f"{path} is not a mixlens result. Give a result.nc that mixlens wrote.")
    if found > FORMAT_VERSION:
        raise InputError(
            f"{path} is in format {found}, which is newer than this mixlens reads "
            f"({FORMAT_VERSION}). Upgrade mixlens."
        )
    try:
        return _from_tree(tree)
    except (KeyError, ValueError, TypeError, IndexError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Copy or write it again.") from None
