"""Relabelling and diagnosing an ArviZ DataTree."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ..core.convergence import Convergence
from ..core.settings import SETTINGS
from .candidates import sampled_variables
from .groups import relabelled
from .moves import SAMPLE
from .plan import Overrides
from .switching import Switching, diagnose
from .trace_layout import TraceLayout

type Names = str | Sequence[str]


def _listed(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def layout_of(
    tree: xr.DataTree,
    dim: Names | None = None,
    data: Any = None,
    allocations: Names | None = None,
    memberships: str | None = None,
    order_by: str | None = None,
    variables: Sequence[str] | None = None,
    move: Names | None = None,
    keep: Names | None = None,
    first_label: int | None = None,
) -> TraceLayout:
    moved = _listed(move) + _listed(memberships)
    overrides = Overrides(moved, _listed(keep), _listed(allocations), first_label)
    return TraceLayout(tree, _listed(dim), data, overrides, memberships, variables, order_by)


def mended(layout: TraceLayout, permutations: Array, method: str) -> xr.DataTree:
    dim = layout.dims[0] if layout.dims[0] in layout.posterior.dims else "component"
    decisions = "\n".join(layout.decisions())
    return relabelled(
        layout.tree, layout.moves, permutations, dim, method=method, decisions=decisions
    )


def diagnosis(layout: TraceLayout, permutations: Array, method: str) -> Switching:
    """Of the components' own parameters."""
    if layout.shape[1] < (least := SETTINGS.limits.least_draws):
        raise InputError(
            f"The chains have {layout.shape[1]} draws, too few to judge. Draw {least} or more."
        )
    others = [name for name in layout.relabeller.available() if name != method]
    return diagnose(layout.relabeller, permutations, layout.shape[0], others)


def _convergence(variable: xr.Variable) -> Convergence:
    values = variable.transpose(*SAMPLE, ...).values
    values = values.reshape(*values.shape[:2], -1)
    return Convergence.of(values[..., ~np.isnan(values).any(axis=(0, 1))])


def whole_diagnosis(layout: TraceLayout, permutations: Array, method: str) -> Switching:
    """With R-hat and ESS over every variable of the posterior, moved or not."""
    found, posterior = diagnosis(layout, permutations, method), layout.posterior
    names = [
        name for name in sampled_variables(posterior) if posterior[name].notnull().all(SAMPLE).any()
    ]
    before = {name: _convergence(posterior[name].variable) for name in names}
    moved: dict[str, xr.Variable] = {}
    for move in layout.moves["/posterior"]:
        moved |= move.applied_in(posterior, permutations)
    after = {name: _convergence(moved[name]) if name in moved else before[name] for name in names}
    limit = SETTINGS.diagnosis.different_modes_rhat
    disagreeing = {name: each.max_rhat for name, each in after.items() if each.max_rhat > limit}
    return replace(
        found,
        before=Convergence.joined(before.values()).summary(),
        after=Convergence.joined(after.values()).summary(),
        disagreeing=disagreeing,
        unmoved=[name for name in disagreeing if name not in moved],
    )


def relabel(
    tree: xr.DataTree,
    dim: Names | None = None,
    method: str = "auto",
    data: Any = None,
    *,
    allocations: Names | None = None,
    memberships: str | None = None,
    order_by: str | None = None,
    variables: Sequence[str] | None = None,
    move: Names | None = None,
    keep: Names | None = None,
    first_label: int | None = None,
) -> xr.DataTree:
    """Undo label switching, and return a new tree.

    Parameters
    ----------
    tree : xarray.DataTree
        A trace from any sampler, with a `posterior` group. It is not changed.
    dim : str or list of str, optional
        A dimension that runs over the components, or a family of variables such as "sigma*". By
        default it is worked out from the draws, as is which other variables follow it.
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
    variables : list of three str, optional
        The weights, means and scales of a Gaussian mixture, if `data` alone leave that unclear.
    move : str or list of str, optional
        Variables or families that follow the components, whatever the draws suggest.
    keep : str or list of str, optional
        Variables, families or dimensions that do not.
    first_label : {0, 1}, optional
        The label that allocations count from, if the draws leave that unclear.

    Returns
    -------
    tree : xarray.DataTree
        Its new group `relabelling` holds each draw's original label for each component, and
        in its attribute `decisions` what was moved and why. `diagnose_switching` says whether the
        chains now agree.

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
    layout = layout_of(
        tree, dim, data, allocations, memberships, order_by, variables, move, keep, first_label
    )
    method = layout.relabeller.resolved(method)
    return mended(layout, layout.permutations(method), method)


def diagnose_switching(
    tree: xr.DataTree,
    dim: Names | None = None,
    method: str = "auto",
    data: Any = None,
    *,
    allocations: Names | None = None,
    memberships: str | None = None,
    order_by: str | None = None,
    variables: Sequence[str] | None = None,
    move: Names | None = None,
    keep: Names | None = None,
    first_label: int | None = None,
) -> Switching:
    """Diagnose the chains as they were sampled, even if the tree has been relabelled since.

    Parameters
    ----------
    tree : xarray.DataTree
        A trace from any sampler, with a `posterior` group.
    dim : str or list of str, optional
        A dimension that runs over the components, or a family of variables such as "sigma*". By
        default it is worked out from the draws, as is which other variables follow it.
    method : str, default "auto"
        The method to diagnose with. The others that apply are compared with it.
    data : array or data frame of shape (n_rows, n_columns), optional
        As in `relabel`.
    allocations : str or list of str, optional
        As in `relabel`.
    memberships, order_by : str, optional
        As in `relabel`.
    variables, move, keep, first_label : optional
        As in `relabel`.

    Returns
    -------
    diagnosis : Switching
        It prints as a paragraph. Its `verdict` is "no switching", "labels only", "overlap" or
        "different modes", and `before` and `after` hold R-hat and ESS over all variables.
        `disagreeing` names those on which the chains still differ.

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
    layout = layout_of(
        tree, dim, data, allocations, memberships, order_by, variables, move, keep, first_label
    )
    method = layout.relabeller.resolved(method)
    return whole_diagnosis(layout, layout.permutations(method), method)
