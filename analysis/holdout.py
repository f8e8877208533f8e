"""Both fits scored on the same held-out rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..em.climb import Problem
from ..em.errors import InputError
from ..em.fit import maximise_likelihood
from ..em.jit import Array
from ..em.predictor import Predictor
from ..models.sampler import sample, step_costs
from ..models.target import Target
from .subsets import scope, some_rows

_FOLDS = 5
_MOST_ROWS = 20_000


def _score_fold(
    target: Target, train: Array, test: Array, rng: np.random.Generator, threads: int
) -> Array:
    data, form = target.data, target.form
    part = Target.of(
        train,
        target.n_components,
        form.name,
        target.prior,
        data.scaling.resolution,
        None,
        data.names,
    )
    problem = Problem(part.data, form, part.n_components, tol=1e-8, max_iter=500, threads=threads)
    optima = maximise_likelihood(problem, rng, effort=0.2).optima.summits.mixtures
    draws = sample(part, optima[:4], 2, 200, 0.0, rng, threads)
    predictor = Predictor(optima[:1], part.data.scaling, form.diagonal, data.names, threads)
    return np.array(
        [predictor.log_density(test), replace(predictor, mixtures=draws.mixtures).log_density(test)]
    )


def held_out(
    target: Target, rng: np.random.Generator, threads: int
) -> tuple[pd.DataFrame, list[str]]:
    """Cross-validated log density per row. Each fold is fitted afresh, from new starts."""
    rows = rng.permutation(some_rows(target, _MOST_ROWS, rng))
    notes = scope("Held-out prediction", len(rows), target)
    folds = np.arange(len(rows)) % _FOLDS
    slow = step_costs(target)[0] * len(rows) / target.data.total > 3e-4
    try:
        scores = np.hstack(
            [
                _score_fold(target, rows[folds != fold], rows[folds == fold], rng, threads)
                for fold in range(1 if slow and len(rows) > 2000 else min(_FOLDS, len(rows)))
            ]
        )
    except InputError as error:
        return pd.DataFrame(), [f"Held-out prediction was skipped. In one fold: {error}"]
    difference = scores[1] - scores[0]
    summary = {
        "held_out_rows": len(difference),
        "em": scores[0].mean(),
        "posterior": scores[1].mean(),
        "difference": difference.mean(),
        "se": difference.std(ddof=1) / np.sqrt(len(difference)),
    }
    return pd.DataFrame([summary]), notes
