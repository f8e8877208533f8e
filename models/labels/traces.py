"""Relabelling and diagnosing an ArviZ DataTree."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ..core.settings import SETTINGS
from .switching import Switching, diagnose
from .trace_layout import SAMPLE, TraceLayout

type Names = str | Sequence[str]


def _listed(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _move(
    layout: TraceLayout, name: str, variable: xr.Variable, permutations: Array
) -> xr.Variable:
    """`permutations` is (chain, draw, component)."""
    positions = [variable.dims.index(dim) for dim in SAMPLE]
    # With chains, draws and components end to end, one `take` moves them all.
    first_of_draw = np.arange(permutations.size).reshape(permutations.shape)[..., :1]
    values, sources = variable.values, first_of_draw + permutations
    for axis in layout.axes(variable, name):
        moved = np.moveaxis(values, (*positions, axis), (0, 1, 2))
        moved = moved.reshape(permutations.size, *moved.shape[3:]).take(sources, axis=0)
        values = np.moveaxis(moved, (0, 1, 2), (*positions, axis))
    if name in layout.allocations:
        lowest, codes = layout.lowest_code(name), np.moveaxis(values, positions, (0, 1))
        new_label = (np.argsort(permutations, axis=2) + lowest).astype(values.dtype)
        old = codes.reshape(*codes.shape[:2], -1).astype(np.int16) - lowest
        codes = np.take_along_axis(new_label, old, axis=2).reshape(codes.shape)
        values = np.moveaxis(codes, (0, 1), positions)
    return variable.copy(data=values)


def _permutations_for(layout: TraceLayout, group: xr.Dataset, found: Array) -> Array | None:
    """The permutations for a group that holds the posterior's draws, or some of them."""
    if set(SAMPLE) - set(group.dims):
        return None
    if tuple(group.sizes[dim] for dim in SAMPLE) == layout.shape:
        return found
    chains, draws = (
        layout.posterior.get_index(dim).get_indexer(group.get_index(dim)) for dim in SAMPLE
    )
    return found[chains][:, draws] if min(chains.min(), draws.min()) >= 0 else None


def _apply(layout: TraceLayout, permutations: Array, method: str) -> xr.DataTree:
    found, groups = permutations.reshape(*layout.shape, -1), {}
    for node in layout.tree.subtree:
        group = node.to_dataset(inherit=False)
        # These are other draws than the posterior's, or the record of the labels as sampled.
        apart = str(node.name).startswith(("prior", "warmup", "raw_", "given_")) or "_prior" in str(
            node.name
        )
        own = None if apart else _permutations_for(layout, group, found)
        moved = {}
        for name, array in group.data_vars.items():
            if own is None or not set(SAMPLE) <= set(array.dims):
                continue
            if name in layout.allocations or layout.axes(array, str(name)):
                moved[name] = _move(layout, str(name), array.variable, own)
        groups[node.path] = group.assign(moved) if moved else group
    # A record from an earlier relabelling has just moved with the rest, and so stays true.
    if "/relabelling" not in groups:
        dims = (*SAMPLE, layout.named[0])
        coords = {dim: layout.posterior[dim] for dim in dims if dim in layout.posterior.coords}
        groups["/relabelling"] = xr.Dataset({"permutation": (dims, found)}, coords)
    groups["/relabelling"] = groups["/relabelling"].assign_attrs(method=method)
    return xr.DataTree.from_dict(groups)


def relabel(
    tree: xr.DataTree,
    dim: Names = "component",
    method: str = "auto",
    data: Any = None,
    *,
    allocations: Names | None = None,
    memberships: str | None = None,
    order_by: str | None = None,
) -> xr.DataTree:
    """Undo label switching, and return a new tree.

    Parameters
    ----------
    tree : xarray.DataTree
        A trace from any sampler, with a `posterior` group. It is not changed.
    dim : str or list of str, default "component"
        The dimension that runs over components, or all such dimensions.
    method : str, default "auto"
        One of `METHODS`. "auto" is "stephens" if rows can be classified, and else "parameters".
    data : array or data frame of shape (n_rows, n_columns), optional
        The fitted rows, for methods that classify them.
    allocations : str or list of str, optional
        Variables whose values are component labels. They are recoded.
    memberships : str, optional
        A variable of shape (chain, draw, row, component) with each row's membership probabilities.
    order_by : str, optional
        The variable that numbers the components, and whose first entry "ordering" sorts.

    Returns
    -------
    tree : xarray.DataTree
        Its new group `relabelling` holds each draw's original label for each component.

    References
    ----------
    .. [1] Stephens (2000). Dealing with label switching in mixture models. Journal of the Royal
       Statistical Society B 62, 795-809.
    .. [2] Papastamoulis (2016). label.switching: an R package for dealing with the label switching
       problem in MCMC outputs. Journal of Statistical Software 69, Code Snippet 1.

    Examples
    --------
    Two chains that agree, but hold the labels in opposite orders:

    >>> import numpy as np, xarray as xr
    >>> from mixlens.models import relabel
    >>> mu = np.random.default_rng(0).normal([[[0, 9]], [[9, 0]]], 0.1, (2, 100, 2))
    >>> posterior = xr.Dataset({"mu": (("chain", "draw", "component"), mu)})
    >>> mended = relabel(xr.DataTree.from_dict({"posterior": posterior}))
    >>> mended["posterior"]["mu"].mean(("chain", "draw")).values.round().astype(int)
    array([0, 9])
    """
    layout = TraceLayout(tree, dim, _listed(allocations))
    relabeller = layout.relabeller(data, memberships, order_by)
    method = relabeller.resolved(method)
    return _apply(layout, relabeller.in_order(relabeller.permutations(method)), method)


def diagnose_switching(
    tree: xr.DataTree,
    dim: Names = "component",
    method: str = "auto",
    data: Any = None,
    *,
    allocations: Names | None = None,
    memberships: str | None = None,
    order_by: str | None = None,
) -> Switching:
    """Diagnose the chains as they were sampled, even if the tree has been relabelled since.

    Parameters
    ----------
    tree : xarray.DataTree
        A trace from any sampler, with a `posterior` group.
    dim : str or list of str, default "component"
        The dimension that runs over components, or all such dimensions.
    method : str, default "auto"
        The method to diagnose with. The others that apply are compared with it.
    data : array or data frame of shape (n_rows, n_columns), optional
        As in `relabel`.
    allocations : str or list of str, optional
        As in `relabel`.
    memberships, order_by : str, optional
        As in `relabel`.

    Returns
    -------
    diagnosis : Switching
        It prints as a paragraph. Its `verdict` is "no switching", "labels only", "overlap" or
        "different modes", and `before` and `after` hold R-hat and ESS.

    References
    ----------
    .. [1] Jasra, Holmes and Stephens (2005). Markov chain Monte Carlo methods and the label
       switching problem in Bayesian mixture modeling. Statistical Science 20, 50-67.

    Examples
    --------
    >>> import numpy as np, xarray as xr
    >>> from mixlens.models import diagnose_switching
    >>> mu = np.random.default_rng(0).normal([[[0, 9]], [[9, 0]]], 0.1, (2, 500, 2))
    >>> posterior = xr.Dataset({"mu": (("chain", "draw", "component"), mu)})
    >>> diagnose_switching(xr.DataTree.from_dict({"posterior": posterior})).verdict
    'labels only'
    """
    layout = TraceLayout(tree, dim, _listed(allocations))
    if layout.shape[1] < (least := SETTINGS.limits.least_draws):
        raise InputError(
            f"The chains have {layout.shape[1]} draws, too few to judge. Draw {least} or more."
        )
    if "relabelling" in tree.children:
        done = layout.flat(tree["relabelling"]["permutation"])
        layout = TraceLayout(
            _apply(layout, np.argsort(done, axis=1), method), dim, layout.allocations
        )
    relabeller = layout.relabeller(data, memberships, order_by)
    method = relabeller.resolved(method)
    others = [name for name in relabeller.available() if name != method]
    permutations = relabeller.in_order(relabeller.permutations(method))
    return diagnose(relabeller, permutations, layout.shape[0], others)
