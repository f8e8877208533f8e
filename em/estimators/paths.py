"""Plain EM, one recorded step at a time, for teaching and for studying starts."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.validation import as_values, check_count, default_names
from ..data.observations import Observations
from ..mixture.parameters import Components, Parameters
from ..mixture.predictor import Predictor
from ..mixture.specification import Specification
from ..search.problem import Problem
from ..search.runs import run_em


class Paths(NamedTuple):
    """Each array's first two axes are the start and the step. Step 0 is the start itself."""

    weights: Array
    means: Array
    covariances: Array
    log_likelihood: Array
    labels: Array


def em_paths(
    X: Any,
    weights: Any,
    means: Any,
    covariances: Any,
    steps: int,
    *,
    covariance_type: str = "full",
    resolution: Any = "auto",
) -> Paths:
    """Follow plain EM from many starts, and record every step.

    Parameters
    ----------
    X : array or data frame of shape (n_rows, n_columns)
        NaN marks a missing cell.
    weights : array broadcastable to (n_starts, K)
        The starting weights.
    means : array of shape (n_starts, K, n_columns)
        The starting means.
    covariances : array broadcastable to (n_starts, K, n_columns, n_columns)
        The starting covariances.
    steps : int
        How many steps to take. With 0, the starts are only evaluated.
    covariance_type : str, default "full"
        As in `EMMixture`.
    resolution : "auto", float or array of shape (n_columns,), default "auto"
        As in `EMMixture`.

    Returns
    -------
    paths : named tuple
        `weights`, `means`, `covariances`, `log_likelihood` and `labels` (one for each row). Each
        has the leading shape (n_starts, steps + 1).

    References
    ----------
    .. [1] Dempster, Laird and Rubin (1977). Maximum likelihood from incomplete data via the EM
       algorithm. Journal of the Royal Statistical Society B 39, 1-38.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_iris
    >>> from mixlens.em import em_paths
    >>> petals = load_iris().data[:, 2:]
    >>> paths = em_paths(petals, 1 / 3, petals[[[0, 60, 120]]], np.eye(2), steps=20)
    >>> paths.means.shape
    (1, 21, 3, 2)
    >>> bool((np.diff(paths.log_likelihood[0]) > 0).all())
    True
    """
    values, means = as_values(X), np.asarray(means, float)
    if values.ndim != 2 or means.ndim != 3 or means.shape[2] != values.shape[1]:
        raise InputError(
            f"The data have shape {values.shape} and the means {means.shape}. Give data as "
            "(rows, columns) and means as (starts, components, columns)."
        )
    spec = Specification.of(means.shape[1], covariance_type, values.shape[1])
    data = Observations.prepare(values, None, default_names(spec.n_columns), resolution)
    problem = Problem.of(data, spec, tol=0.0, max_iter=1, accelerate=False)
    data = problem.data
    given = Components(np.asarray(weights, float), means, np.asarray(covariances, float))
    stack = Parameters.from_user_units(spec, data.scaling, given)
    valid = stack.is_valid() & np.isfinite(stack.vector).all(axis=1) & stack.weights.any(axis=1)
    if not valid.all():
        raise InputError(
            f"Start {valid.argmin()} is not a mixture. Give finite means, weights that are not "
            "negative or all zero, and positive definite covariances."
        )
    records = []
    for step in range(check_count("steps", steps, 0) + 1):
        runs = run_em(problem if step else replace(problem, max_iter=0), stack)
        stack = runs.parameters
        chunks = Predictor(stack, data.scaling, data.names).chunks(values)
        labels = np.hstack([chunk.membership.argmax(axis=1).astype(np.uint8) for chunk in chunks])
        log_likelihood = runs.log_likelihood + data.log_jacobian
        records.append((*stack.in_user_units(data.scaling), log_likelihood, labels))
    return Paths(*(np.stack(part, axis=1) for part in zip(*records, strict=True)))
