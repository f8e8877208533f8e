"""result.nc: a whole result in one NetCDF file, with no pickle. See docs/format.md."""

import json
import sys
from contextlib import nullcontext
from dataclasses import asdict, fields, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ...em.core.errors import InputError
from ...em.data.observations import Observations
from ...em.data.scaling import Scaling
from ...em.data.transform import Transform
from ...em.mixture.parameters import Components
from ...em.mixture.specification import PLAIN, Parts, Specification
from ...em.search.fit import Fit, OptimaSummary
from ...models.estimators.posterior import Posterior, Sampling
from ...models.posterior.prior import Prior
from ...models.posterior.target import Target
from ..core.files import write_own_file
from ..core.finding import Finding
from ..core.options import Options
from ..input.dataset import Dataset, GrossCell
from ..results.result import Result
from .frames import as_json, from_frame, to_frame

FORMAT_VERSION = 2
_OPTIMA_AXES = ("optimum", "component", "feature", "feature_bis")
# The file's name for each field of a Scaling.
_SCALING_KEYS = {"centre": "shift", "spread": "scale", "resolution": "resolution", "floor": "floor"}


def _header(result: Result) -> dict[str, Any]:
    fit, posterior, options = result.fit, result.posterior, result.options
    settings = {
        "n_components": fit.spec.n_components,
        "covariance_type": fit.spec.form.name,
        "resolution": options.resolution,
        "random_state": options.seed,
    }
    bayes = None
    if posterior is not None:
        given_prior = options.prior and asdict(options.prior)
        bayes = {
            "settings": {**settings, "prior": given_prior, **asdict(posterior.sampling)},
            "prior": None if posterior.is_given else asdict(posterior.target.prior),
        }
    return {
        "facts": result.facts,
        "findings": [[finding, finding.kind, finding.figure] for finding in result.findings],
        "notes": result.notes,
        "tables": list(result.tables),
        "named": options.named,
        "model": {
            "parts": fit.spec.parts,
            "transform": fit.scaling.transform and asdict(fit.scaling.transform),
            "limits": fit.scaling.limits,
            "box": fit.scaling.box,
        },
        "cells": {"codes": result.dataset.codes, "gross": result.dataset.gross},
        "scaling": {key: getattr(fit.scaling, name) for name, key in _SCALING_KEYS.items()},
        "em": {
            "settings": settings,
            "n_iter": fit.n_iter,
            "n_empty": fit.n_empty_rows,
            "n_starts": fit.n_starts,
            "budget_spent": fit.budget_spent,
        },
        "bayes": bayes,
    }


def write_tree(tree: xr.DataTree, path: Path) -> None:
    """By way of memory, because HDF5 crashes the process if the disk fills while it writes."""
    dask = sys.modules.get("dask")
    # While a cluster is connected, xarray would ask it for a lock, which fails for memory.
    with nullcontext() if dask is None else dask.config.set(scheduler="synchronous"):
        path.write_bytes(tree.to_netcdf(engine="h5netcdf"))


def write_netcdf(result: Result, path: Path) -> None:
    dataset, optima = result.dataset, result.fit.summary._asdict() | result.fit.optima._asdict()
    data: dict[str, Any] = {"values": (("row", "feature"), dataset.values)}
    if dataset.row_weights is not None:
        data["weights"] = ("row", dataset.row_weights)
    others = {"others": (("optimum", "other"), result.fit.others)} if result.fit.others.size else {}
    groups = {
        "/": xr.Dataset(attrs={"mixlens_format": FORMAT_VERSION}),
        "mixlens": xr.Dataset(attrs={"header": as_json(_header(result))}),
        "mixlens/data": xr.Dataset(data),
        "mixlens/ids": from_frame(dataset.ids),
        "mixlens/em": xr.Dataset(
            {name: (_OPTIMA_AXES[: x.ndim], x) for name, x in optima.items()} | others
        ),
        **{f"mixlens/tables/{name}": from_frame(table) for name, table in result.tables.items()},
    }
    if result.posterior is not None:
        groups |= {name: node.to_dataset() for name, node in result.posterior.tree.children.items()}
    write_tree(xr.DataTree.from_dict(groups), path)


def save(result: Result, path: str | PathLike) -> None:
    def is_ours(existing: Path) -> bool:
        try:
            with xr.open_dataset(existing, engine="h5netcdf") as root:
                return "mixlens_format" in root.attrs
        except OSError, ValueError:
            return False

    write_own_file(path, partial(write_netcdf, result), is_ours)


def open_tree(path: str | PathLike) -> xr.DataTree:
    """A NetCDF file, read whole into memory."""
    if not Path(path).is_file():
        raise InputError(f"Cannot read {path}: there is no such file. Check the path.")
    try:
        with xr.open_datatree(path, engine="h5netcdf") as tree:
            return tree.load()
    except OSError, ValueError, KeyError, RuntimeError:
        raise InputError(
            f"{path} is not a NetCDF 4 file, or is cut off. Copy it again, or write it with "
            'engine="h5netcdf".'
        ) from None


def _starts_implied_by(summary: OptimaSummary) -> int:
    """The first release saved only each optimum's count and share."""
    share = summary.share_of_starts.sum()
    return round(summary.n_starts.sum() / share) if share else 0


def _as_format_2(header: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew only plain mixtures of the values as they were given."""
    model = {"parts": PLAIN, "transform": None, "limits": None, "box": None}
    return header | {"model": model, "cells": {"codes": {}, "gross": []}}


def _read_scaling(header: dict[str, Any]) -> Scaling:
    model, saved = header["model"], header["scaling"]
    fields: dict[str, Any] = {name: np.array(saved[key]) for name, key in _SCALING_KEYS.items()}
    fields |= {name: np.array(model[name]) for name in ("limits", "box") if model[name]}
    if model["transform"]:
        fields["transform"] = Transform(**{k: np.array(x) for k, x in model["transform"].items()})
    return Scaling(**fields)


def _read_fit(header: dict[str, Any], optima: Any) -> Fit:
    saved, names = header["em"], header["facts"]["columns"]
    n_components, form = (saved["settings"][key] for key in ("n_components", "covariance_type"))
    summary = OptimaSummary(*(optima[name].values for name in OptimaSummary._fields))
    return Fit(
        spec=Specification.of(n_components, form, len(names), Parts(*header["model"]["parts"])),
        scaling=_read_scaling(header),
        names=names,
        summary=summary,
        optima=Components(*(optima[name].values for name in Components._fields)),
        n_iter=saved["n_iter"],
        n_empty_rows=saved["n_empty"],
        n_starts=saved.get("n_starts") or _starts_implied_by(summary),
        budget_spent=saved.get("budget_spent"),
        others=optima["others"].values
        if "others" in optima
        else np.zeros((len(summary.spurious), 0)),
    )


def _read_posterior(
    saved: dict[str, Any], tree: xr.DataTree, dataset: Dataset, fit: Fit
) -> Posterior:
    rows = dataset.values, dataset.row_weights, dataset.names
    data = Observations.as_fitted(*rows, fit.scaling, dataset.weights_are)
    if saved["prior"] is None:
        target = Target.for_given(data, fit.spec)
    else:
        target = Target.of(data, fit.spec, Prior(**saved["prior"]))
    target = replace(target, data=replace(target.data, scaling=fit.scaling))
    sampling = Sampling(*(saved["settings"][field.name] for field in fields(Sampling)))
    groups = {name: node.to_dataset() for name, node in tree.children.items() if name != "mixlens"}
    return Posterior.from_tree(target, xr.DataTree.from_dict(groups), sampling)


def _read_options(header: dict[str, Any]) -> Options:
    settings = (header["bayes"] or header["em"])["settings"]
    prior = Prior(**settings["prior"]) if settings.get("prior") else None
    return Options(settings["resolution"], prior, None, settings["random_state"], header["named"])


def _from_tree(tree: xr.DataTree) -> Result:
    own: Any = tree["mixlens"]
    header = json.loads(own.attrs["header"])
    header = _as_format_2(header) if tree.attrs["mixlens_format"] == 1 else header
    tables = {name: to_frame(own["tables"][name]) for name in header["tables"]}
    fit = _read_fit(header, own["em"])
    dataset = Dataset(
        values=own["data"]["values"].values,
        names=fit.names,
        row_weights=own["data"]["weights"].values if "weights" in own["data"] else None,
        truth=tables["rows"].get("known_class"),
        ids=to_frame(own["ids"]),
        left_out=header["facts"]["left_out"],
        limits=fit.scaling.limits,
        codes=header["cells"]["codes"],
        gross=[GrossCell(*cell) for cell in header["cells"]["gross"]],
        sampling_weights=header["facts"].get("sampling_weights", False),
    )
    return Result(
        dataset=dataset,
        options=_read_options(header),
        fit=fit,
        posterior=header["bayes"] and _read_posterior(header["bayes"], tree, dataset, fit),
        tables=tables,
        facts=header["facts"],
        findings=[Finding(*parts) for parts in header["findings"]],
        notes=header["notes"],
    )


def read_result(path: str | PathLike) -> Result:
    path = Path(path) / "result.nc" if Path(path).is_dir() else path
    tree = open_tree(path)
    version = tree.attrs.get("mixlens_format")
    if not isinstance(version, int | np.integer):
        raise InputError(f"{path} is not a mixlens result. Give a result.nc that mixlens wrote.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} is in format {version}, which is newer than this mixlens reads "
            f"({FORMAT_VERSION}). Upgrade mixlens."
        )
    try:
        return _from_tree(tree)
    except (KeyError, ValueError, TypeError, IndexError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Copy or write it again.") from None
